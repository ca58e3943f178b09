"""What a careful analyst would warn of: leaks, rare classes, and a model that knows nothing."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy.stats

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import counted, listed
from hedgerow.models.pipeline import Outcome
from hedgerow.tables.schema import Schema
from hedgerow.tables.values import level_text
from hedgerow.trees.training_data import TrainingData
from hedgerow.workflow.examples import Examples, group_numbers

_MOST_ROWS, _FEWEST_ROWS = 20_000, 30
_GIVEN_AWAY, _GIVEN_AWAY_IN_RANK = 0.95, 0.99  # of what there is to know
_FEWEST_GROUPS, _REPEATED_SHARE, _ALIKE_SHARE, _FALSE_ALARMS = 30, 0.05, 0.1, 0.001
_FEW_EXAMPLES, _RARE_SHARE, _SMALL_TABLE = 10, 0.1, 100


def leaks(data: TrainingData, units: Longs) -> Iterator[str]:
    """Columns that alone predict the target almost perfectly, on rows of other units."""
    rows = np.random.default_rng(data.n_rows).permutation(data.n_rows)[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return
    truth, width = data.targets[rows], data.labels.outcome.width
    folds = np.random.default_rng(len(rows)).integers(5, size=units.max() + 1)[units[rows]]
    ranks = scipy.stats.rankdata(truth)
    schema, matrix, named = data.schema, data.matrix[rows], set()
    for index in _suspects(schema, matrix, truth):
        cells, is_label = matrix[:, index], schema.column(index).kind == "category"
        if width > 1:
            is_leak = _share_of_classes(cells, is_label, truth, folds, width) >= _GIVEN_AWAY
        else:
            known = (_share_of_variance(cells, is_label, own, folds) for own in (truth, ranks))
            is_leak = next(known) >= (1 + _GIVEN_AWAY) / 2 or next(known) >= _GIVEN_AWAY_IN_RANK
        if is_leak and (name := schema.names[schema.sources[index]]) not in named:
            named.add(name)
            yield (
                f'Column "{name}" alone predicts the target almost perfectly, and may leak it. If '
                f'it is not known at the time of prediction, train again with --ignore "{name}".'
            )


def ungrouped(examples: Examples, units: Longs) -> Iterator[str]:
    """Identifiers whose rows have like targets, which folds that part them would give away."""
    if not examples.keys or examples.groups is not None or examples.times is not None:
        return
    rows = np.unique(units, return_index=True)[1]  # copies of a row are never parted
    truth = examples.data.targets[rows]
    has_classes = bool(examples.data.labels.outcome.classes)
    scores = truth == np.bincount(truth).argmax() if has_classes else scipy.stats.rankdata(truth)
    for name, cells in examples.keys.items():
        if not (cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Categorical, pl.Enum)):
            continue
        groups = group_numbers(cells.cast(pl.String).replace("", None))[rows]  # a gap is group 0
        if _are_alike_within(groups[groups > 0], scores[groups > 0].astype(float)):
            yield (
                f'Rows that share a "{name}" have like targets, and the folds part them. So the '
                f'score may hold only for a "{name}" that training saw. To score for new ones, '
                f'train again with --group "{name}".'
            )


def _are_alike_within(groups: Longs, scores: Floats) -> bool:
    """By an analysis of variance: beyond chance, and for a fair share of the variance."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    n_spare = len(groups) - len(sizes)
    if min(len(sizes), n_spare) < _FEWEST_GROUPS or n_spare < _REPEATED_SHARE * len(groups):
        return False
    means = np.bincount(groups, scores) / sizes
    within = np.square(scores - means[groups]).sum() / n_spare
    between = sizes @ np.square(means - scores.mean()) / (len(sizes) - 1)
    by_chance = scipy.stats.f.isf(_FALSE_ALARMS, len(sizes) - 1, n_spare)
    return bool(between > by_chance * within and within < (1 - _ALIKE_SHARE) * scores.var())


def _suspects(schema: Schema, matrix: Floats, truth: Floats) -> list[int]:
    """Every column and feature, but of the many words only those that go most with the target."""
    is_word = np.array([schema.column(own).kind == "text" for own in schema.sources])
    words = np.flatnonzero(is_word)
    cells = np.nan_to_num(matrix[:, words])
    merits = np.abs((truth - truth.mean()) @ cells) / np.maximum(cells.std(axis=0), 1e-9)
    return [
        *np.flatnonzero(~is_word).tolist(),
        *words[np.argsort(-merits, kind="stable")[:5]].tolist(),
    ]


def _from_nearest(cells: Floats, is_label: bool, truth: Floats, folds: Longs) -> Floats:
    """Each row's target as guessed from the other folds' rows next to it in this column."""
    keys, guesses = np.nan_to_num(cells, nan=np.inf, posinf=1e308), np.empty_like(truth)
    for fold in np.unique(folds):
        is_own = folds == fold
        others = ~is_own if not is_own.all() else is_own
        values, codes = np.unique(keys[others], return_inverse=True)
        means = (
            np.array([np.bincount(codes, own) for own in truth[others].T]).T
            / np.bincount(codes)[:, None]
        )
        places = np.minimum(np.searchsorted(values, keys[is_own]), len(values) - 1)
        guesses[is_own] = means[places]
        if is_label:
            guesses[np.flatnonzero(is_own)[values[places] != keys[is_own]]] = truth[others].mean(
                axis=0
            )
    return guesses


def _share_of_classes(
    cells: Floats, is_label: bool, truth: Longs, folds: Longs, width: int
) -> float:
    """Balanced accuracy, from 0 at chance to 1, over the commonest classes."""
    counts = np.bincount(truth, minlength=width)
    classes = np.argsort(-counts, kind="stable")[: min(20, max(2, (counts >= 5).sum()))]
    is_class = truth[:, None] == classes
    is_right = _from_nearest(cells, is_label, is_class * 1.0, folds).argmax(axis=1)[
        :, None
    ] == np.arange(len(classes))
    recall = ((is_right & is_class).sum(axis=0) / np.maximum(counts[classes], 1)).mean()
    return float((recall - 1 / len(classes)) / (1 - 1 / len(classes)))


def _share_of_variance(cells: Floats, is_label: bool, truth: Floats, folds: Longs) -> float:
    guesses = _from_nearest(cells, is_label, truth[:, None].astype(float), folds)[:, 0]
    return float(1 - np.mean(np.square(guesses - truth)) / (truth.var() or np.nan))


def of_the_rows(outcome: Outcome, counts: Longs, needs_advice: bool) -> Iterator[str]:
    """`counts` has the rows of each class, or of the table."""
    if (n_rows := int(counts.sum())) < _SMALL_TABLE:
        yield f"With only {counted(n_rows, 'row')}, the scores are rough."
    if not (classes := outcome.classes):
        return
    labels = list(map(level_text, classes[0]))
    if n_rows >= _SMALL_TABLE / 4 and (
        rare := [labels[at] for at in np.flatnonzero(counts < _FEW_EXAMPLES)]
    ):
        yield (
            f"Rare classes have under {_FEW_EXAMPLES} rows each, too few to learn or to score "
            f"well: {listed(rare)}."
        )
    if counts.max() > (1 - _RARE_SHARE) * n_rows:
        share = counts.max() / n_rows
        advice = " To catch more of the rest, give --metric f1 or --cost." * needs_advice
        yield (
            f'The classes are imbalanced: "{labels[counts.argmax()]}" has {share:.1%} of the rows, '
            f"so accuracy says little.{advice}"
        )
