"""The `train` verb: cross-validate each learner, and refit the best on every row."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

from hedgerow.engine.arrays import Floats, Ints
from hedgerow.errors import HedgerowError, counted, notify
from hedgerow.files import PathLike, check_writable
from hedgerow.models.model import Model, Standing
from hedgerow.tables.options import Overrides, read_options
from hedgerow.tables.reading import read_cells
from hedgerow.threads import thread_count
from hedgerow.trees.targets import Labels
from hedgerow.trees.training_table import TrainingTable
from hedgerow.workflow.catalogue import choose_learners, for_target
from hedgerow.workflow.examples import load_examples
from hedgerow.workflow.metrics import choose_metric

_FEW_ROWS = 64


def train(
    data: Any,
    target: str,
    *,
    out: PathLike | None = None,
    models: str | Sequence[str] | None = None,
    metric: str | None = None,
    task: str | None = None,
    folds: int = 5,
    ignore: str | Sequence[str] = (),
    seed: int = 0,
    jobs: int | None = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Model:
    """Compare learners on a file or a frame, and return the best, saved to `out` if given."""
    if folds < 2 or seed < 0 or jobs == 0:
        raise HedgerowError("folds must be 2 or more, seed 0 or more, and jobs other than 0.")
    if out is not None:
        check_writable(out, data)
    learners = choose_learners(models)
    schema, matrix, labels = load_examples(
        read_cells(data, read_options(**overrides), on_progress),
        target,
        task,
        [ignore] if isinstance(ignore, str) else ignore,
    )
    learners = for_target(learners, bool(labels.outcome.classes), are_named=models is not None)
    measure = choose_metric(metric, bool(labels.outcome.classes))
    splits = _split(labels, folds, seed)
    table = TrainingTable(schema, matrix, thread_count(jobs))

    # A first fit may have kernels to compile, which must not count as some learner's time.
    for learner in learners:
        learner.fit(table, splits[0][0][:_FEW_ROWS], labels, seed).answers(matrix[:_FEW_ROWS])

    scores, standings = np.empty((len(learners), len(splits))), []
    for learner, own_scores in zip(learners, scores, strict=True):
        started = time.perf_counter()
        for number, (fitted, held_out) in enumerate(splits):
            on_progress(f"{learner.name}: fold {number + 1} of {len(splits)}")
            answers = learner.fit(table, fitted, labels, seed).answers(matrix[held_out], jobs)
            own_scores[number] = measure.score(labels.values[0, held_out], answers)
        seconds = time.perf_counter() - started
        standings.append(
            Standing(learner.name, float(own_scores.mean()), float(own_scores.std(ddof=1)), seconds)
        )

    ranking = np.argsort(measure.loss(scores.mean(axis=1)), kind="stable")
    winner = learners[ranking[0]]
    on_progress(f"{winner.name}: all rows")
    model = Model(
        pipeline=winner.fit(table, np.arange(len(matrix), dtype=np.int32), labels, seed),
        metric=measure.name,
        standings=tuple(standings[index] for index in ranking),
        score_estimate=score_of_choosing(scores, measure.loss(scores)),
        n_rows=len(matrix),
        n_folds=len(splits),
    )
    if out is not None:
        model.save(out)
    return model


def score_of_choosing(scores: Floats, losses: Floats) -> float:
    """Each fold scores the learner that the other folds prefer, so the choice flatters nothing."""
    chosen = (losses.sum(axis=1, keepdims=True) - losses).argmin(axis=0)
    return float(scores[chosen, np.arange(scores.shape[1])].mean())


def _split(labels: Labels, n_folds: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Deal shuffled rows into folds, class by class, so that rare classes are spread evenly."""
    n_rows = labels.values.shape[1]
    if n_rows < 4:
        raise HedgerowError(
            f"There are only {counted(n_rows, 'row')} with a target. At least 4 are needed."
        )
    if 2 * n_folds > n_rows:
        n_folds = n_rows // 2
        notify(f"Using {n_folds} folds, since there are only {n_rows} rows.")
    order = np.random.default_rng([seed, n_rows]).permutation(n_rows)
    if labels.outcome.classes:
        order = order[np.argsort(labels.values[0, order], kind="stable")]
    fold_of = np.empty(n_rows, np.int32)
    fold_of[order] = np.arange(n_rows) % n_folds
    rows = np.arange(n_rows, dtype=np.int32)
    return [(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(n_folds)]
