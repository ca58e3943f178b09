"""What sets each cluster apart, and a short rule for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.discover.rows import Rows
from hedgerow.discover.scaling import MOST_LEVELS, core_range, known_values
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.engine.problem import EXACT
from hedgerow.engine.resampling import new_bootstrap
from hedgerow.models.branching import Branching, Path
from hedgerow.models.conditions import Condition
from hedgerow.models.level_scores import level_codes
from hedgerow.models.pipeline import Outcome, Pipeline
from hedgerow.report.words import Words, brief_cell, level, percent
from hedgerow.tables.schema import Column
from hedgerow.trees.growing import TreeSettings, grow
from hedgerow.trees.targets import class_labels
from hedgerow.trees.training_table import TrainingTable

_ROWS_SEEN, _CELLS_SEEN, _FEWEST_SEEN = 20_000, 2_000_000, 50
_MOST_TRAITS, _LEAST_TRAIT = 6, 0.25
_DEEPEST, _PRICE_OF_A_CONDITION, _ROUNDED_AWAY = 3, 0.02, 0.001


@dataclass(frozen=True)
class Trait:
    column: str
    label: str  # the column, or its level
    difference: float  # from the mean of all the rows, in standard deviations
    text: str


@dataclass(frozen=True)
class Cluster:
    cluster: int
    size: int
    share: float
    traits: list[Trait]
    rule: str | None
    precision: float | None  # of the rows that meet the rule, the share that are in the cluster
    coverage: float | None  # of the cluster's rows, the share that meet the rule


def describe(rows: Rows, labels: Longs) -> list[Cluster]:
    """Traits and rules are found on a sample. A rule's figures are of all the rows."""
    schema, sizes = rows.schema, np.bincount(labels[labels >= 0])
    seen = rows.sample(max(2000, min(_ROWS_SEEN, _CELLS_SEEN // schema.n_columns)))
    for number in np.flatnonzero(sizes * len(seen) < _FEWEST_SEEN * rows.n_rows).tolist():
        seen = np.union1d(seen, np.flatnonzero(labels == number)[:_FEWEST_SEEN])
    matrix = rows.take(seen)
    by_column = [_traits(own, matrix[:, at], labels[seen]) for at, own in enumerate(schema.columns)]
    # A list of hundreds of levels would be no rule, but the rows learned by heart.
    matrix[:, [len(own.levels) > MOST_LEVELS for own in schema.columns]] = np.nan
    ranked, words = TrainingTable(schema, matrix, 1), Words(Pipeline(schema, Outcome(), ()))
    clusters = []
    for number, size in enumerate(sizes.tolist()):
        traits = [own[number] for own in by_column if number in own]
        traits.sort(key=lambda own: -abs(own.difference))
        rule = _rule(rows, ranked, matrix, labels[seen] == number) if len(sizes) > 1 else ()
        text = " and ".join(words.condition(own, in_brief=True) for own in rule) or None
        precision, coverage = (
            _merits(rule, rows.columns, labels == number) if rule else (None, None)
        )
        share = size / rows.n_rows
        clusters.append(
            Cluster(number, size, share, traits[:_MOST_TRAITS], text, precision, coverage)
        )
    return clusters


def _traits(column: Column, cells: Floats, labels: Longs) -> dict[int, Trait]:
    """For the clusters that this column sets apart."""
    has_levels = column.kind in ("category", "boolean")
    is_known = ~np.isnan(cells) | has_levels  # whose shares are of all the rows
    if not len(ascending := known_values(cells)):
        return {}
    cells, labels, traits = cells[is_known], labels[is_known], {}
    compare = _of_levels if has_levels else _of_numbers
    if not has_levels and (core := core_range(ascending))[0] < core[1]:
        cells = cells.clip(1.5 * core[0] - core[1] / 2, 1.5 * core[1] - core[0] / 2)
    cells = cells.clip(ascending[0], ascending[-1])
    for number in np.unique(labels[labels >= 0]).tolist():
        if not (is_own := labels == number).all():
            traits[number] = compare(column, cells, is_own)
    others = 1 - np.bincount(labels + 1)[1:] / len(labels)  # a large cluster is near the mean
    return {
        at: own for at, own in traits.items() if abs(own.difference) >= _LEAST_TRAIT * others[at]
    }


def _of_numbers(column: Column, cells: Floats, is_own: NDArray[np.bool_]) -> Trait:
    own, others = cells[is_own], cells[~is_own]
    difference = float((own.mean() - cells.mean()) / (cells.std() or 1))
    medians = [float(np.quantile(one, 0.5, method="lower")) for one in (own, others)]
    is_typical = (medians[0] - medians[1]) * difference > 0
    values = medians if is_typical else [float(own.mean()), float(others.mean())]
    ends = ("early", "late") if column.kind in ("date", "datetime") else ("low", "high")
    text = "{} is {}: {} {}, against {}".format(
        column.name,
        ends[difference > 0],
        "typically" if is_typical else "on average",
        *(brief_cell(column, one) for one in values),
    )
    return Trait(column.name, column.name, difference, text)


def _of_levels(column: Column, cells: Floats, is_own: NDArray[np.bool_]) -> Trait:
    gap = len(column.levels) or 2
    codes = level_codes(cells, gap)
    counts = np.bincount(codes)
    own = np.bincount(codes[is_own], minlength=len(counts))
    inside, outside, overall = (one / one.sum() for one in (own, counts - own, counts))
    at = int(np.argmax(inside - outside))
    difference = (inside[at] - overall[at]) / np.sqrt(max(0.05, overall[at] * (1 - overall[at])))
    label = f"{column.name} is {'missing' if at == gap else level(brief_cell(column, at))}"
    text = f"{label}: {percent(inside[at])}, against {percent(outside[at])}"
    return Trait(column.name, label, float(difference), text)


def _rule(rows: Rows, ranked: TrainingTable, matrix: Floats, is_own: NDArray[np.bool_]) -> Path:
    """The best path in a small tree that tells this cluster from all the others."""
    n_rows = len(is_own)
    everyone, labels = np.arange(n_rows, dtype=np.int32), class_labels(is_own[:, None])
    fold = ranked.fold(everyone, labels, np.ones(n_rows), EXACT, False)
    settings, seeds = TreeSettings(max_depth=_DEEPEST), np.array([rows.seed], np.uint64)
    tree = Branching(grow(settings, EXACT, rows.schema, fold, new_bootstrap(0), seeds, 1, n_rows))

    def worth(path: Path) -> float:
        precision, coverage = _merits(path, matrix.T, is_own)
        harmonic = 2 * precision * coverage / (precision + coverage or 1)
        return harmonic - _PRICE_OF_A_CONDITION * len(path)

    paths = [path for *_, path in tree.walk() if path]
    paths += [path[:at] + path[at + 1 :] for path in paths for at in range(len(path) - 1)]
    best = max(paths, key=worth, default=())
    return tuple(
        _rounded(own, rows.schema.column(own.column), matrix[:, own.column]) for own in best
    )


def _merits(rule: Path, columns: Any, is_own: NDArray[np.bool_]) -> tuple[float, float]:
    """Precision and coverage."""
    holds = np.all([own.holds(np.asarray(columns[own.column], float)) for own in rule], axis=0)
    n_right = int((holds & is_own).sum())
    return n_right / max(1, int(holds.sum())), n_right / max(1, int(is_own.sum()))


def _rounded(condition: Condition, column: Column, cells: Floats) -> Condition:
    """With as few digits as move next to no rows."""

    def shortest(bound: float | None) -> float | None:
        if bound is None or column.kind != "number":
            return bound
        options = (float(f"{bound:.{n_digits}g}") for n_digits in range(2, 18))
        return next(
            own for own in options if np.mean((cells <= own) != (cells <= bound)) <= _ROUNDED_AWAY
        )

    return condition._replace(low=shortest(condition.low), high=shortest(condition.high))
