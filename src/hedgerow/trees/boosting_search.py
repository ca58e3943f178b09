"""A whole boosted fit: choose the trees' size and the rounds on held-out rows, then fit."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.engine.threads import run_all, usable_cpus
from hedgerow.errors import HedgerowError
from hedgerow.models.pipeline import Outcome, Predictor
from hedgerow.trees import boosting_defaults as defaults
from hedgerow.trees.boosting_defaults import AUTO, BoostingSettings, Recipe, chosen
from hedgerow.trees.boosting_run import Run, Task
from hedgerow.trees.training_data import TrainingData

Split = tuple[TrainingData, TrainingData | None]

_LEAST_SHARE_OF_MEAN = 0.25  # or a few very light rows would turn the regularisation off
_CLEAR_GAIN = 0.002
_LEAST_PATIENCE, _PATIENCE_DISTANCE, _PATIENCE_SHARE = 10, 2.0, 0.1
_LEAST_PROGRESS, _NEGLIGIBLE_LOSS = 1e-4, 1e-3  # as shares of the best loss, and of the first
_CELLS_BETWEEN_REPORTS = 1 << 28
_REFIT_POWER = 0.6  # the best number of rounds grows with about this power of the rows


class Boosted(NamedTuple):
    predictor: Predictor
    outcome: Outcome
    recipe: Recipe
    history: dict[str, Floats]


class _Trial(NamedTuple):
    recipe: Recipe
    runs: list[Run]
    losses: Floats  # the held-out mean after each round

    @property
    def best_round(self) -> int:
        return int(self.losses.argmin()) + 1


def boost(
    settings: BoostingSettings,
    task: Task,
    data: TrainingData,
    watched: TrainingData | None,
    n_threads: int,
    kept: Recipe | None = None,
) -> Boosted:
    """A warm start passes the recipe that it `kept`."""
    n_threads, n_rows, n_scores = min(n_threads, usable_cpus()), data.n_rows, len(task.loss.shapes)
    row_weight = max(data.light_weight, _LEAST_SHARE_OF_MEAN * data.total_weight / n_rows)
    row_hessian = task.loss.typical_hessian(data.targets, data.weights) * row_weight

    def recipe_for(size: int | None) -> Recipe:
        if kept:
            return defaults.with_settings(kept, settings)
        return defaults.default_recipe(settings, n_rows, row_hessian, size)

    can_validate = watched is not None or n_rows >= defaults.FEWEST_ROWS_TO_VALIDATE
    sizes = defaults.first_sizes(settings, n_rows)[: 1 if kept else 2]
    most_rounds = chosen(settings.n_estimators, defaults.MOST_ROUNDS) - task.n_earlier_rounds
    patience, history = chosen(settings.n_iter_no_change, None), {}
    if not chosen(settings.early_stopping, settings.n_estimators == AUTO and can_validate):
        n_rounds = defaults.unvalidated_rounds(settings, n_rows) - task.n_earlier_rounds
        trial = _try(task, recipe_for(None), [(data, watched)], n_rounds, math.inf, n_threads)
    elif watched is not None:
        trial = _best_size(
            sizes,
            lambda size: _try(
                task, recipe_for(size), [(data, watched)], most_rounds, patience, n_threads
            ),
        )
        n_rounds = trial.best_round
    elif kept:
        raise HedgerowError(
            "A warm start has fitted all these rows, so it can stop early only on an eval_set."
        )
    else:
        splits = _inner_splits(settings, data, task)
        scouts = settings.learning_rate == settings.n_estimators == AUTO

        def try_size(size: int) -> _Trial:
            recipe = (
                defaults.scouting(recipe_for(size), n_rows, n_scores)
                if scouts
                else recipe_for(size)
            )
            limit = defaults.MOST_SCOUTING_ROUNDS if scouts else most_rounds
            return _try(task, recipe, splits, limit, patience, n_threads)._replace(runs=[])

        trial = _best_size(sizes, try_size)
        history["inner_validation"], recipe = trial.losses, trial.recipe
        on_all_rows = trial.best_round * (n_rows / splits[0][0].n_rows) ** _REFIT_POWER
        n_rounds = min(round(on_all_rows), most_rounds)
        if scouts:
            recipe, n_rounds = defaults.retraced(recipe, on_all_rows, n_rows, n_scores)
        splits.clear()
        trial = _try(task, recipe, [(data, None)], n_rounds, math.inf, n_threads)

    (run,), outcome = trial.runs, data.labels.outcome
    history |= dict(zip(("train", "validation"), run.history(), strict=False))
    if not outcome.classes:
        outcome = replace(outcome, n_outputs=n_scores)
    return Boosted(run.predictor(n_rounds), outcome, trial.recipe, history)


def _best_size(sizes: list[int], try_size: Callable[[int], _Trial]) -> _Trial:
    """Try these sizes of tree. Of two, go on past the better for as long as that clearly pays."""
    trials = {size: try_size(size) for size in sizes}
    while len(trials) > 1:
        best, second, *_ = sorted(trials, key=lambda size: trials[size].losses.min())
        beyond = 2 * best - second
        pays = trials[best].losses.min() < (1 - _CLEAR_GAIN) * trials[second].losses.min()
        if not pays or beyond in trials or beyond not in range(len(defaults.TREE_SIZES)):
            return trials[best]
        trials[beyond] = try_size(beyond)
    return trials[sizes[0]]


def _try(
    task: Task,
    recipe: Recipe,
    splits: Sequence[Split],
    most_rounds: int,
    patience: float | None,
    n_threads: int,
) -> _Trial:
    """Boost on all the splits in step, until the held-out loss has stood for `patience` rounds."""
    n_each, fitted = max(1, n_threads // len(splits)), splits[0][0]
    runs = run_all(lambda split: Run(task, recipe, *split, n_each), splits, n_threads)
    cells = fitted.n_rows * min(fitted.schema.n_columns, 1000) * len(task.loss.shapes)
    stride, n_rounds, marked = max(1, _CELLS_BETWEEN_REPORTS // cells), 0, 0
    least_patience = max(_LEAST_PATIENCE, _PATIENCE_DISTANCE / recipe.learning_rate)
    losses: list[float] = []  # before each round
    with contextlib.ExitStack() as helpers:
        for run in runs:
            helpers.enter_context(run.helped())
        while True:
            wait = patience or int(least_patience + _PATIENCE_SHARE * marked)
            count = int(min(stride, most_rounds - n_rounds, marked + wait + 1 - n_rounds))
            if count <= 0:
                break
            found = run_all(lambda run, count=count: run.advance(count), runs, n_threads)  # type: ignore[misc]
            for loss in np.mean(found, axis=0).tolist():
                losses.append(loss)
                margin = _LEAST_PROGRESS * max(losses[marked], _NEGLIGIBLE_LOSS * losses[0])
                marked = len(losses) - 1 if loss < losses[marked] - margin else marked
            n_rounds += count
            task.report(_progress(recipe, task.n_earlier_rounds + n_rounds, losses[-1]))
    return _Trial(recipe, runs, np.mean([run.history()[-1] for run in runs], axis=0))


def _progress(recipe: Recipe, n_rounds: int, loss: float) -> str:
    return f"Round {n_rounds}, trees of up to {recipe.max_leaf_nodes} leaves: loss {loss:.6g}"


def _inner_splits(settings: BoostingSettings, data: TrainingData, task: Task) -> list[Split]:
    """Each split holds out its own shuffled rows, and the same share of every class."""
    share, n_splits = defaults.inner_splits(settings, data.n_rows, len(task.loss.shapes))
    order = np.random.default_rng([task.seed, data.n_rows]).permutation(data.n_rows)
    groups = data.targets if data.labels.outcome.classes else np.zeros(data.n_rows, np.uint8)
    order = order[np.argsort(groups[order], kind="stable")]
    counts = np.bincount(groups)
    sizes, places = counts[groups], np.empty(data.n_rows)
    places[order] = np.arange(data.n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
    # The only row of a class stays in every fit.
    holder = np.where(sizes > 1, (places + 0.5) / sizes // share, -1)
    are_held = [own for split in range(n_splits) if 0 < (own := holder == split).sum() < len(own)]
    if not are_held:
        raise HedgerowError(
            f"Early stopping cannot hold out a share of {share} of these {data.n_rows} samples. "
            "Set early_stopping=False, or pass an eval_set."
        )
    return [
        (data.of_rows(np.flatnonzero(~own)), data.of_rows(np.flatnonzero(own))) for own in are_held
    ]
