"""From a verdict to a `Model`: the last fits, the importances, and the record of the run."""

import importlib.metadata
import platform
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import hedgerow
from hedgerow.engine.arrays import Floats
from hedgerow.errors import counted
from hedgerow.model import Model
from hedgerow.models.intervals import fit_errors
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.probing import rises_in_loss, typical_rows
from hedgerow.models.record import Record, fingerprint
from hedgerow.models.reference import summarise
from hedgerow.tables.values import level_text
from hedgerow.trees.training_data import TrainingData
from hedgerow.workflow import cautions
from hedgerow.workflow.examples import Examples
from hedgerow.workflow.judging import interval
from hedgerow.workflow.refitting import of_first_fold, refit
from hedgerow.workflow.search import Search
from hedgerow.workflow.standings import Verdict

_SHUFFLED_ROWS = 16_000  # over all the columns
_ROWS_FOR_A_SCORE = 50
_LIBRARIES = ("numba", "numpy", "polars", "scikit-learn")


def conclude(
    search: Search,
    verdict: Verdict,
    examples: Examples,
    leaks: list[str],
    options: Mapping[str, Any],
) -> Model:
    judge = search.judge
    bench = search.bench(search.n_folds)
    data = examples.data
    kept = verdict.kept
    (pipeline, readable), settings = refit(search, [kept, verdict.readable])
    search.workers.on_progress("weighing the columns")
    has_sound_folds = (
        bench.n_folds > 2 and len(bench.held.rows) >= _ROWS_FOR_A_SCORE * bench.n_folds
    )
    error_by_folds = (
        bench.spread(verdict.results) / np.sqrt(bench.n_folds) if has_sound_folds else 0
    )
    plain = "accuracy" if judge.outcome.classes else "mae"
    bounds = interval(judge, verdict.results, bench.held.units, error_by_folds)
    record = Record(
        model=kept.name,
        metric=judge.metric,
        score_estimate=judge.score(verdict.results),
        score_interval=bounds,
        baseline_score=verdict.baseline.score,
        plain_score=judge.score(verdict.results, plain),
        plain_baseline=_plain_baseline(verdict),
        rows=examples.n_rows,
        folds=search.n_folds,
        validation=_validation(search),
        positive=judge.positive,
        leaderboard=tuple(verdict.standings),
        skipped=search.skipped,
        members=[
            {"model": own.trial.learner.name, "weight": weight, "settings": settings[own]}
            for own, weight in zip(kept.members, pipeline.combiner.weights, strict=True)
        ],
        readable_model=verdict.readable.name,
        readable_score=verdict.readable.score,
        importances=_importances(search, of_first_fold(search, kept)),
        cautions=[
            *leaks,
            *_of_the_run(search, verdict, bounds, pipeline),
            *cautions.of_the_rows(
                judge.outcome,
                examples.class_rows,
                judge.metric in ("log_loss", "accuracy") and judge.costs is None,
            ),
        ],
        columns=examples.treatments,
        options=_given(options, search),
        fingerprint=fingerprint(data.schema, data.matrix, data.targets, data.weights_or_ones),
        versions={
            "hedgerow": hedgerow.__version__,
            "Python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in _LIBRARIES},
        },
    )
    errors = None if judge.outcome.classes else fit_errors(kept.results.chosen, kept.results.truth)
    typical = _made_up_rows(data)
    reference = summarise(pipeline, data.matrix, kept.results.answers, data.targets)
    return Model(pipeline, record, readable, examples.target, typical, errors, reference)


def _made_up_rows(data: TrainingData) -> Floats:
    """They are saved, so each word of a free text comes from another row: no real text is kept."""
    schema, typical = data.schema, typical_rows(data.schema, data.matrix)
    made = range(schema.n_inputs, schema.n_columns)
    words = [at for at in made if schema.column(schema.sources[at]).kind == "text"]
    rows = np.random.default_rng(data.n_rows).integers(data.n_rows, size=(len(typical), len(words)))
    typical[:, words] = data.matrix[rows, words]
    return typical


def _validation(search: Search) -> str:
    n_all, rule = len(search.splits.splits), search.splits.rule
    n_held = len(search.bench(search.n_folds).held.rows)
    if n_all == 1:
        return f"{counted(n_held, 'held-out row')}, {rule}"
    return (
        f"{n_all} folds, {rule}"
        if search.n_folds == n_all
        else f"{search.n_folds} of {n_all} folds ({n_held:,} rows), {rule}"
    )


def _importances(search: Search, pipeline: Pipeline) -> dict[str, float]:
    """Shares of the rise in loss when a column is shuffled, on rows that the model has not seen."""
    data, held = search.fitter.data, search.splits.splits[0].held
    most = max(50, _SHUFFLED_ROWS // data.schema.n_inputs // (4 if search.workers.is_over else 1))
    rows = np.resize(np.random.default_rng(len(held)).permutation(held), min(most, 4 * len(held)))
    truth, weights = data.targets[rows], data.weights_or_ones[rows]
    rises = rises_in_loss(
        pipeline,
        data.matrix[rows],
        lambda answers: float(np.average(search.judge.row_losses(truth, answers), weights=weights)),
        search.fitter.n_threads,
    )
    rises = np.where(rises > 1e-9 * rises.max(), rises, 0).clip(0)
    shares = rises / (rises.sum() or 1)
    return {data.schema.names[at]: float(shares[at]) for at in np.argsort(-shares, kind="stable")}


def _of_the_run(
    search: Search, verdict: Verdict, bounds: tuple[float, float], pipeline: Pipeline
) -> Iterator[str]:
    judge = search.judge
    if np.isnan(bounds).any():
        yield f"The held-out rows leave {judge.metric} undefined. Choose another --metric."
    elif not search.bench(search.n_folds).clearly_beats(verdict.results, verdict.baseline.results):
        yield "The model is not clearly better than the baseline: the columns may say little."
    if search.workers.was_cut_short:
        cause = "Ctrl-C" if search.workers.is_interrupted else "the budget"
        yield (
            f"The run was cut short by {cause}. This is the best model so far, and parts of it may "
            "have been fitted on only some of the rows."
        )
    for name in search.unrefitted:
        yield f"{name} failed on the whole table, and stays as it was fitted without one fold."
    if pipeline.holds_rows:
        yield "The model file holds training rows, for svm or knn. Guard it as you do the data."


def _plain_baseline(verdict: Verdict) -> float:
    """The accuracy of the commonest class, or the baseline's mean absolute error."""
    results = verdict.baseline.results
    if results.answers.shape[1] > 1:
        return results.mean(results.truth == np.bincount(results.truth, results.weights).argmax())
    return results.mean(np.abs(results.chosen - results.truth))


def _given(options: Mapping[str, Any], search: Search) -> dict[str, Any]:
    given = {
        name: own for name, own in options.items() if own not in (None, [], {}) and own is not False
    }
    if "positive" in given:
        given["positive"] = level_text(given["positive"])
    if "set" in given:
        given["set"] = {name: str(own) for name, own in given["set"].items()}
    if (costs := search.judge.costs) is not None:
        labels = list(map(level_text, search.judge.outcome.classes[0]))
        unusual = np.argwhere(costs != 1 - np.eye(len(costs))).tolist() or [[0, 1]]
        given["costs"] = {
            f"{labels[true]}:{labels[chosen]}": float(costs[true, chosen])
            for true, chosen in unusual
        }
    return given
