"""Boosting as a learner. Folds take long strides, and the last fit retraces them in short ones."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from typing import Protocol

import numpy as np

from hedgerow.catalogue.learner import (
    Fit,
    Settings,
    Shape,
    Variant,
    row_losses,
    stages,
    uncached_columns,
)
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.links import LINKS
from hedgerow.models.pipeline import Predictor
from hedgerow.threads import usable_cpus
from hedgerow.trees.boosting_defaults import BoostingSettings, Recipe, default_recipe
from hedgerow.trees.boosting_run import Run, Task
from hedgerow.trees.boosting_search import REFIT_POWER, row_hessian
from hedgerow.trees.losses import choose_loss

_RECIPE = {own.name for own in fields(Recipe)}
_STAGE_RATIO, _FIRST_DISTANCE = 1.3, 0.3  # a distance is rounds times the rate
_MOST_ROUNDS, _MOST_ROUNDS_FOR_MANY, _FEW_SCORES = 1500, 350, 3
_LEAST_PROGRESS, _LEAST_DISTANCE = 1.5e-3, 2.0
_LEAST_RATE, _MOST_SLOWING = 0.015, 4.0
_CELLS_BETWEEN_CHECKS = 1 << 26


def portfolio(shape: Shape) -> list[Settings]:
    """The likeliest first. Each differs from those before it, so that they blend well."""
    is_large, is_many = shape.n_rows >= 8000, shape.n_scores > _FEW_SCORES
    rate = 0.2 if is_many else 0.1 if is_large else 0.06
    plain = {"random_cuts": False, "max_features": 0.5}
    deep, middling, shallow = (_size(*own) for own in ((10, 64), (6, 32), (4, 16)))
    if is_large:
        entries = [deep, shallow, _size(14, 200), middling | plain, _size(2, 4) | plain]
    else:
        sparse = {"max_features": 0.2, "subsample": 0.7, "min_samples_leaf": 10}
        entries = [shallow, _size(2, 4), deep, middling | plain, deep | sparse, _size(1, 2)]
    if shape.is_skewed:
        entries[1:1] = [entries[0] | {"loss": "tweedie"}]
        entries[4:4] = [entries[2] | {"loss": "poisson"}]
    if shape.is_absolute:
        entries[:0] = [entries[0] | {"loss": "absolute_error"}, deep | {"loss": "huber"}]
    return [{"learning_rate": rate, **own} for own in entries]


def _size(depth: int, n_leaves: int) -> Settings:
    return {"max_depth": depth, "max_leaf_nodes": n_leaves}


def cost(shape: Shape, settings: Settings, n_leaves: float | None = None) -> float:
    """Before a fit, the rounds and the leaves are guesses."""
    most_leaves = min(settings.get("max_leaf_nodes") or 64, shape.n_rows / 10 + 1)
    n_leaves = n_leaves or most_leaves / (2 if shape.n_scores > 1 else 1)
    distance = (4 + 2.5 * math.log2(1 + shape.n_rows / 500)) * (64 / most_leaves) ** 0.3
    n_rounds = settings.get("n_estimators", distance / settings["learning_rate"])
    depth, n_columns = math.log2(1 + n_leaves), shape.n_columns + 4 * shape.n_uncached
    of_rows = shape.n_rows * (4e-9 + depth * (1.5e-9 + 0.05e-9 * n_columns))
    of_leaves = n_leaves * (2.5e-6 + 0.13e-6 * n_columns)
    return float(0.01 + n_rounds * shape.n_scores * (of_rows + of_leaves))


def for_refit(settings: Settings, growth: float, spare: float) -> Settings:
    rate = settings["learning_rate"]
    slowing = max(1.0, min(spare, _MOST_SLOWING, rate / _LEAST_RATE))
    n_rounds = round(settings["n_estimators"] * growth**REFIT_POWER * slowing)
    return settings | {"learning_rate": round(rate / slowing, 5), "n_estimators": n_rounds}


class Rounds(Protocol):
    def advance(self, n_rounds: int, /) -> object: ...

    def predictor(self, n_rounds: int, /) -> Predictor: ...


Start = Callable[[Task, Recipe], contextlib.AbstractContextManager[Rounds]]


def fit(job: Fit) -> Iterator[Variant]:
    @contextlib.contextmanager
    def start(task: Task, recipe: Recipe) -> Iterator[Run]:
        run = Run(task, recipe, job.data, None, min(job.n_threads, usable_cpus()))
        with run.helped():
            yield run

    return fit_rounds(job, job.data.n_rows, start)


def fit_rounds(job: Fit, n_rows: int, start: Start) -> Iterator[Variant]:
    """The job's data may be a sample of the `n_rows` that the rounds are fitted to."""
    data, settings, watched = job.data, job.settings, job.watched
    shape = Shape(n_rows, data.schema.n_columns, 0, 0, False)
    loss = choose_loss(settings.get("loss", "squared_error"), data.labels.outcome)
    task = Task(
        loss.fitted_to(data.targets, data.weights),
        np.zeros(data.schema.n_columns, np.int8),
        job.seed,
    )
    given = BoostingSettings(**{name: own for name, own in settings.items() if name in _RECIPE})
    recipe = default_recipe(given, shape[:2], row_hessian(task.loss, data), 0)
    if "random_cuts" not in settings:
        recipe = replace(recipe, random_cuts=n_rows >= 40)
    n_scores, smoothing = len(loss.shapes), job.smoothing(n_rows=n_rows) / 4
    stride = max(1, _CELLS_BETWEEN_CHECKS // (n_rows * shape.n_columns * n_scores))

    def advance(n_rounds: int) -> None:
        for done in range(0, n_rounds, stride):
            job.check()
            run.advance(min(stride, n_rounds - done))

    def predictor(n_rounds: int) -> Predictor:
        return replace(run.predictor(n_rounds), smoothing=smoothing)

    with start(task, recipe) as run:
        if "n_estimators" in settings or watched is None:
            advance(n_rounds := settings["n_estimators"])
            yield Variant({}, functools.partial(predictor, n_rounds))
            return
        rate = recipe.learning_rate
        most = _MOST_ROUNDS if n_scores <= _FEW_SCORES else _MOST_ROUNDS_FOR_MANY
        shape = shape._replace(n_classes=n_scores, n_uncached=uncached_columns(data.matrix))
        n_done, losses, scores, matrix = 0, [], np.zeros((watched.n_rows, n_scores)), None
        for n_rounds in stages(math.ceil(_FIRST_DISTANCE / rate), most, _STAGE_RATIO):
            advance(n_rounds - n_done)
            whole = predictor(n_rounds)
            assert isinstance(whole.form, BoostedTrees)
            matrix = whole.transform(watched.matrix) if matrix is None else matrix
            new = replace(
                whole.form, trees=whole.form.trees.part(n_done * n_scores, n_rounds * n_scores)
            )
            scores = scores + new.scores(matrix, 1) - (whole.form.baseline if n_done else 0)
            answers = whole.smoothed(LINKS[loss.link](scores))
            n_leaves = len(whole.form.trees.nodes) / whole.form.trees.n_trees / 2
            seconds = cost(shape, settings | {"n_estimators": n_rounds}, n_leaves)
            yield Variant(
                {"n_estimators": n_rounds}, functools.partial(predictor, n_rounds), answers, seconds
            )
            n_done, errors = n_rounds, row_losses(watched.targets, answers)
            errors = (
                np.sqrt(errors) if settings.get("loss") in ("absolute_error", "huber") else errors
            )
            losses.append(np.average(errors, weights=watched.weights))
            if n_rounds * rate > _LEAST_DISTANCE and _has_stalled(losses, watched.n_rows):
                return


def _has_stalled(losses: Sequence[float], n_rows: int) -> bool:
    """Few rows give a ragged curve, and so get longer to turn down again."""
    patience = 1 if n_rows > 3000 else 2 if n_rows > 500 else 3
    return len(losses) > patience and min(losses[-patience:]) > (1 - _LEAST_PROGRESS) * min(
        losses[:-patience]
    )
