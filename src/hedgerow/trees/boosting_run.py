"""One run of boosting: fixed settings, rows to fit, and perhaps rows that are only watched."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.engine.boosting.crews import crew_count
from hedgerow.engine.boosting.rounds import Booster
from hedgerow.engine.boosting.state import MAX_LEAVES, Rules, new_rows
from hedgerow.engine.boosting.table import bin_table
from hedgerow.engine.boosting.team import MAX_MEMBERS
from hedgerow.engine.nodes import join_trees
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.pipeline import Predictor
from hedgerow.trees.boosting_columns import prepare_columns
from hedgerow.trees.boosting_defaults import Recipe
from hedgerow.trees.growing import columns_per_split, weight_scale
from hedgerow.trees.losses import Loss
from hedgerow.trees.training_data import TrainingData

_LARGEST_MOVE = 2.0  # of a logarithmic score, by one tree
_LEAST_HESSIAN = 1e-3  # in a leaf, as a share of a typical row's
_CELLS_FOR_EACH_THREAD = 4096


class Task(NamedTuple):
    """What all the runs of one fit share."""

    loss: Loss
    directions: NDArray[np.int8]
    seed: int
    earlier: Predictor | None = None  # of a warm start
    report: Callable[[str], None] = lambda progress: None

    @property
    def earlier_form(self) -> BoostedTrees | None:
        form = self.earlier and self.earlier.form
        return form if isinstance(form, BoostedTrees) else None

    @property
    def n_earlier_rounds(self) -> int:
        return self.earlier_form.n_rounds if self.earlier_form else 0


class Run:
    def __init__(
        self,
        task: Task,
        recipe: Recipe,
        fitted: TrainingData,
        watched: TrainingData | None,
        n_threads: int,
    ) -> None:
        loss, parts = task.loss, [fitted] if watched is None else [fitted, watched]
        matrices, roles, self._transforms = prepare_columns(parts, task.directions, task.earlier)
        n_columns = fitted.schema.n_columns
        n_cells = n_columns * fitted.n_rows
        n_threads = min(n_threads, MAX_MEMBERS, max(1, n_cells // _CELLS_FOR_EACH_THREAD))
        n_leaves = min(recipe.max_leaf_nodes or MAX_LEAVES, fitted.n_rows)
        n_crews = crew_count(n_threads, len(loss.shapes), fitted.n_rows, n_columns, n_leaves)
        table = bin_table(
            matrices,
            recipe.max_bins,
            recipe.min_samples_leaf,
            roles,
            n_threads // n_crews,
            n_threads,
        )

        if earlier := task.earlier_form:
            self._baseline = earlier.baseline
            scores = np.concatenate([earlier.scores(own, n_threads) for own in matrices]).T
        else:
            self._baseline = loss.baseline(fitted.targets, fitted.weights)
            scores = self._baseline[:, None]
        weights, self._scale = None, 1.0
        if any(part.weights is not None for part in parts):
            self._scale = weight_scale(fitted.weights_or_ones)
            weights = np.concatenate([part.weights_or_ones for part in parts]) / self._scale
        targets = np.concatenate([part.targets for part in parts])
        rows = new_rows(fitted.n_rows, targets, weights, scores, loss.formula)

        rules = make_rules(task, recipe, fitted, fitted.n_rows, len(table.columns), self._scale)
        self._booster = Booster(
            rules, table, rows, np.array(loss.shapes), task.n_earlier_rounds, n_crews
        )
        self.helped = self._booster.helped
        self._task, self._losses = task, [np.empty((0, len(parts)))]
        self._weights = np.array([part.total_weight / self._scale for part in parts])
        self._constants = np.array([loss.constant(part.targets, part.weights) for part in parts])
        self._last_losses: Floats | None = None

    def advance(self, n_rounds: int) -> Floats:
        """Grow rounds. Returns the loss before each: of the watched rows, if there are any."""
        self._losses.append(self._means(self._booster.advance(n_rounds)))
        self._last_losses = None
        return self._losses[-1][:, -1]

    def history(self) -> Floats:
        """The mean loss after each round: a line for the fitted rows, and one for any watched."""
        if self._last_losses is None:
            self._last_losses = self._means(self._booster.losses()[None])
        return np.concatenate([*self._losses, self._last_losses])[1:].T.copy()

    def predictor(self, n_rounds: int) -> Predictor:
        """The first rounds of this run, after any earlier ones."""
        trees = self._booster.trees(n_rounds)
        trees.summaries.weights[:] *= self._scale
        if earlier := self._task.earlier_form:
            trees = join_trees([earlier.trees, trees])
        form = BoostedTrees(trees, "squared_error", 1, self._baseline, self._task.loss.link)
        return Predictor(self._transforms, form)

    def _means(self, totals: Floats) -> Floats:
        means = totals[:, : len(self._weights)] / self._weights
        return np.asarray(self._task.loss.factor * (means + self._constants))


def make_rules(
    task: Task, recipe: Recipe, fitted: TrainingData, n_rows: int, n_usable: int, scale: float
) -> Rules:
    """`fitted` may be a sample of the `n_rows`.

    `n_usable` counts the columns that can be split, and weights are in units of `scale`.
    """
    loss, max_depth = task.loss, int(min(recipe.max_depth or MAX_LEAVES, MAX_LEAVES))
    most_leaves = min(n_rows // recipe.min_samples_leaf, 2 ** min(max_depth, 16))
    row_hessian = loss.typical_hessian(fitted.targets, fitted.weights) * fitted.light_weight
    return Rules(
        loss=loss.formula,
        reported_width=loss.width,
        learning_rate=float(recipe.learning_rate),
        max_step=_LARGEST_MOVE / float(recipe.learning_rate) if loss.is_exponential else np.inf,
        l2=float(recipe.l2_regularization) / scale,
        min_hessian=_LEAST_HESSIAN * row_hessian / scale if loss.is_exponential else 0.0,
        min_rows=min(int(recipe.min_samples_leaf), n_rows),
        max_leaves=int(max(1, min(recipe.max_leaf_nodes or MAX_LEAVES, most_leaves))),
        max_depth=max_depth,
        max_columns=min(columns_per_split(recipe.max_features, max(1, n_usable)), n_usable),
        subsample=float(recipe.subsample),
        random_cuts=bool(recipe.random_cuts),
        is_monotone=bool(task.directions.any()),
        seed=np.uint64(task.seed),
    )
