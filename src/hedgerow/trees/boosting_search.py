"""A whole boosted fit: choose the trees' size and the rounds on held-out rows, then fit."""

import contextlib
import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError
from hedgerow.models.pipeline import Outcome, Predictor
from hedgerow.threads import run_all, usable_cpus
from hedgerow.trees import boosting_defaults as defaults
from hedgerow.trees.boosting_defaults import AUTO, BoostingSettings, Recipe, chosen
from hedgerow.trees.boosting_run import Run, Task
from hedgerow.trees.inner_splits import holders
from hedgerow.trees.losses import Loss
from hedgerow.trees.training_data import TrainingData

Split = tuple[TrainingData, TrainingData | None]

_LEAST_SHARE_OF_MEAN = 0.25  # or a few very light rows would turn the regularisation off
_CLEAR_GAIN = 0.002
_LEAST_PATIENCE, _PATIENCE_DISTANCE, _PATIENCE_SHARE = 10, 2.0, 0.1
_LEAST_PROGRESS, _NEGLIGIBLE_LOSS = 1e-3, 1e-3
_CELLS_BETWEEN_REPORTS = 1 << 28
REFIT_POWER = 0.6  # the best number of rounds grows with about this power of the rows


class Boosted(NamedTuple):
    predictor: Predictor
    outcome: Outcome
    recipe: Recipe
    history: dict[str, Floats]


class _Trial(NamedTuple):
    recipe: Recipe
    runs: list[Run]
    losses: Floats  # the held-out mean after each round
    first_loss: float  # before any

    @property
    def best_round(self) -> int:
        return int(self.losses.argmin()) + 1

    @property
    def good_round(self) -> int:
        """The first that is nearly the best, which may lie far along a plateau."""
        least = self.losses.min()
        margin = _LEAST_PROGRESS * _loss_scale(self.first_loss, least)
        return int(np.argmax(self.losses <= least + margin)) + 1


def boost(
    settings: BoostingSettings,
    task: Task,
    data: TrainingData,
    watched: TrainingData | None,
    n_threads: int,
    kept: Recipe | None = None,
) -> Boosted:
    """A warm start passes the recipe that it `kept`."""
    search, history = _Search(settings, task, data, min(n_threads, usable_cpus()), kept), {}
    if not defaults.stops_early(settings, data.n_rows, watched is not None):
        n_rounds = defaults.unvalidated_rounds(settings, data.n_rows) - task.n_earlier_rounds
        final = search.run(search.recipe(None), [(data, watched)], n_rounds, math.inf)
    elif watched is not None:
        final = search.best_size([(data, watched)], scouts=False)
        n_rounds = final.best_round
    else:
        recipe, n_rounds, history["inner_validation"] = search.by_inner_splits()
        final = search.run(recipe, [(data, None)], n_rounds, math.inf)

    (run,), outcome = final.runs, data.labels.outcome
    history |= dict(zip(("train", "validation"), run.history(), strict=False))
    if not outcome.classes:
        outcome = replace(outcome, n_outputs=search.n_scores)
    return Boosted(run.predictor(n_rounds), outcome, final.recipe, history)


class _Search:
    def __init__(
        self,
        settings: BoostingSettings,
        task: Task,
        data: TrainingData,
        n_threads: int,
        kept: Recipe | None,
    ) -> None:
        self._settings, self._task, self._data = settings, task, data
        self._n_threads, self._kept, self.n_scores = n_threads, kept, len(task.loss.shapes)
        self._most_rounds = (
            chosen(settings.n_estimators, defaults.MOST_ROUNDS) - task.n_earlier_rounds
        )
        self._row_hessian = row_hessian(task.loss, data)

    def recipe(self, size: int | None) -> Recipe:
        if self._kept:
            return defaults.with_settings(self._kept, self._settings)
        return defaults.default_recipe(
            self._settings, self._data.matrix.shape, self._row_hessian, size
        )

    def by_inner_splits(self) -> tuple[Recipe, int, Floats]:
        """The recipe and the rounds for all the rows, and the held-out losses that chose them."""
        if self._kept:
            raise HedgerowError(
                "A warm start has fitted all these rows, so it can stop early only on an eval_set."
            )
        splits, n_rows = self._inner_splits(), self._data.n_rows
        scouts = self._settings.learning_rate == self._settings.n_estimators == AUTO
        best = self.best_size(splits, scouts)
        n_rounds = best.good_round * (n_rows / splits[0][0].n_rows) ** REFIT_POWER
        if scouts:
            return *defaults.retraced(best.recipe, n_rounds, n_rows, self.n_scores), best.losses
        return best.recipe, min(round(n_rounds), self._most_rounds), best.losses

    def best_size(self, splits: Sequence[Split], scouts: bool) -> _Trial:
        """Try two sizes of tree, and go on past the better for as long as that clearly pays."""
        n_rows, patience = self._data.n_rows, chosen(self._settings.n_iter_no_change, None)

        def try_size(size: int) -> _Trial:
            if not scouts:
                return self.run(self.recipe(size), splits, self._most_rounds, patience)
            recipe = defaults.scouting(self.recipe(size), n_rows, self.n_scores)
            trial = self.run(recipe, splits, defaults.usual_most_rounds(self.n_scores), patience)
            return trial._replace(runs=[])  # which frees their memory

        sizes = defaults.first_sizes(self._settings, n_rows)[: 1 if self._kept else 2]
        trials = {size: try_size(size) for size in sizes}
        while len(trials) > 1:
            best, second, *_ = sorted(trials, key=lambda size: trials[size].losses.min())
            beyond, loss = 2 * best - second, trials[best].losses.min()
            margin = _CLEAR_GAIN * _loss_scale(trials[best].first_loss, loss)
            pays = loss < trials[second].losses.min() - margin
            if not pays or beyond in trials or beyond not in range(len(defaults.TREE_SIZES)):
                return trials[best]
            trials[beyond] = try_size(beyond)
        return trials[sizes[0]]

    def run(
        self, recipe: Recipe, splits: Sequence[Split], most_rounds: int, patience: float | None
    ) -> _Trial:
        """Boost on the splits in step, until the held-out loss has stood for `patience` rounds."""
        task, n_threads, fitted = self._task, self._n_threads, splits[0][0]
        n_each = max(1, n_threads // len(splits))
        runs = run_all(lambda split: Run(task, recipe, *split, n_each), splits, n_threads)
        cells = fitted.n_rows * min(fitted.schema.n_columns, 1000) * self.n_scores
        stride, marked = max(1, _CELLS_BETWEEN_REPORTS // cells), 0
        least_patience = max(_LEAST_PATIENCE, _PATIENCE_DISTANCE / recipe.learning_rate)
        losses: list[float] = []  # before each round
        with contextlib.ExitStack() as helpers:
            for run in runs:
                helpers.enter_context(run.helped())
            while True:
                wait = patience or int(least_patience + _PATIENCE_SHARE * marked)
                count = int(min(stride, min(most_rounds, marked + wait + 1) - len(losses)))
                if count <= 0:
                    break
                found = run_all(operator.methodcaller("advance", count), runs, n_threads)
                for loss in np.mean(found, axis=0).tolist():
                    losses.append(loss)
                    if loss < losses[marked] - _LEAST_PROGRESS * _loss_scale(losses[0], loss):
                        marked = len(losses) - 1
                task.report(
                    f"Round {task.n_earlier_rounds + len(losses)}, trees of up to "
                    f"{recipe.max_leaf_nodes} leaves: loss {losses[-1]:.6g}"
                )
        return _Trial(recipe, runs, np.mean([run.history()[-1] for run in runs], axis=0), losses[0])

    def _inner_splits(self) -> list[Split]:
        data = self._data
        share, n_splits = defaults.inner_splits(self._settings, data.n_rows, self.n_scores)
        holder = holders(data, share, self._task.seed)
        are_held = [holder == split for split in range(n_splits)]
        if not any(own.any() for own in are_held):  # too few different rows
            are_held = [np.arange(data.n_rows) % round(1 / share) == round(1 / share) - 1]
        are_held = [own for own in are_held if own.any() and not own.all()]
        if not are_held:
            raise HedgerowError(
                f"Early stopping cannot hold out a share of {share} of these {data.n_rows} "
                "samples. Set early_stopping=False, or pass an eval_set."
            )
        return [
            (data.of_rows(np.flatnonzero(~own)), data.of_rows(np.flatnonzero(own)))
            for own in are_held
        ]


def row_hessian(loss: Loss, data: TrainingData) -> float:
    weight = max(data.light_weight, _LEAST_SHARE_OF_MEAN * data.total_weight / data.n_rows)
    return loss.typical_hessian(data.targets, data.weights) * weight


def _loss_scale(first: float, now: float) -> float:
    """What a gain is judged against: the loss, unless most of that is outliers or noise."""
    return max(min(now, first - now), _NEGLIGIBLE_LOSS * (first - now), 0.0)
