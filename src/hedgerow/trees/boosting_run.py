"""One run of boosting: fixed settings, rows to fit, and perhaps rows that are only watched."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.engine.boosting.rounds import Booster
from hedgerow.engine.boosting.state import MAX_LEAVES, Rules, new_rows
from hedgerow.engine.boosting.table import bin_table
from hedgerow.engine.boosting.team import MAX_MEMBERS
from hedgerow.engine.nodes import join_trees
from hedgerow.engine.threads import usable_cpus
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.level_scores import LevelScores
from hedgerow.models.pipeline import Predictor
from hedgerow.tables.schema import Matrix
from hedgerow.trees.categories import LevelOrdering, order_columns
from hedgerow.trees.growing import columns_per_split
from hedgerow.trees.losses import Loss
from hedgerow.trees.training_data import TrainingData

_LARGEST_MOVE = 2.0  # of a logarithmic score, by one tree
_LEAST_HESSIAN = 1e-3  # in a leaf, as a share of a typical row's
_CELLS_FOR_EACH_THREAD = 4096


@dataclass(frozen=True)
class Recipe:
    """Settings with nothing left to choose."""

    learning_rate: float
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    subsample: float
    max_features: int | float | str | None
    max_bins: int
    cut_spacing: int = 1
    subset_rows: int = 50
    level_rows: int = 0
    smoothing: float = 0.0


class Task(NamedTuple):
    """What all the runs of one fit share."""

    loss: Loss
    directions: NDArray[np.int8]
    seed: int
    earlier: Predictor | None = None  # of a warm start


class Run:
    def __init__(
        self,
        task: Task,
        recipe: Recipe,
        fitted: TrainingData,
        watched: TrainingData | None,
        n_threads: int,
    ) -> None:
        self._task, self._parts = task, [fitted] if watched is None else [fitted, watched]
        self._earlier = earlier = _boosted(task.earlier)
        self._totals: list[Floats] = []
        loss, n_fitted = task.loss, fitted.n_rows
        matrices, is_category = self._score_categories(recipe)
        n_threads = min(n_threads, usable_cpus(), MAX_MEMBERS, fitted.schema.n_columns * n_fitted // _CELLS_FOR_EACH_THREAD or 1)
        table = bin_table(
            matrices, recipe.max_bins, recipe.min_samples_leaf, task.directions, is_category, n_threads
        )

        targets = np.concatenate([part.targets for part in self._parts], dtype=np.float64)
        if earlier:
            self._baseline = earlier.baseline
            scores = np.concatenate([earlier.scores(own, n_threads) for own in matrices]).T
        else:
            self._baseline = loss.baseline(targets[:n_fitted], fitted.weights)
            scores = self._baseline[:, None]
        weights, self._scale = None, 1.0
        if any(part.weights is not None for part in self._parts):
            weights = np.concatenate([part.weights_or_ones for part in self._parts])
            self._scale = 2.0 ** (math.frexp(weights.max())[1] - 1)  # exact, and keeps sums in range
            weights /= self._scale
        rows = new_rows(n_fitted, targets, weights, scores, loss.formula)

        typical = loss.typical_hessian(self._baseline) * fitted.light_weight / self._scale
        most_leaves = min(n_fitted // recipe.min_samples_leaf, 2 ** min(recipe.max_depth or 16, 16))
        n_columns = fitted.schema.n_columns
        drawn_share = columns_per_split(recipe.max_features, n_columns) / n_columns
        rules = Rules(
            loss=loss.formula,
            reported_width=loss.width,
            learning_rate=float(recipe.learning_rate),
            max_step=_LARGEST_MOVE / recipe.learning_rate if loss.is_exponential else np.inf,
            l2=recipe.l2_regularization / self._scale,
            min_hessian=_LEAST_HESSIAN * typical if loss.is_exponential else 0.0,
            min_rows=min(int(recipe.min_samples_leaf), n_fitted),
            max_leaves=int(max(1, min(recipe.max_leaf_nodes or MAX_LEAVES, most_leaves, MAX_LEAVES))),
            max_depth=int(min(recipe.max_depth or MAX_LEAVES, MAX_LEAVES)),
            max_columns=max(1, round(drawn_share * len(table.columns))),
            subsample=float(recipe.subsample),
            subset_rows=recipe.subset_rows,
            cut_spacing=recipe.cut_spacing,
            smoothing=recipe.smoothing,
            is_monotone=bool(task.directions.any()),
            seed=np.uint64(task.seed),
        )
        first_round = earlier.n_rounds if earlier else 0
        self._booster = Booster(rules, table, rows, np.array(loss.shapes), first_round)
        self.helped = self._booster.helped

    def advance(self, n_rounds: int) -> Floats:
        """Grow rounds. Returns the watched rows' total loss as it was before each."""
        self._totals.append(self._booster.advance(n_rounds))
        return self._totals[-1][:, 1]

    def history(self) -> list[Floats]:
        """The mean loss of the fitted rows, then of any watched ones, from before the first round."""
        totals = np.vstack([*self._totals, self._booster.losses()]).T
        return [
            self._task.loss.means(own, part.targets, part.weights_or_ones / self._scale)
            for own, part in zip(totals, self._parts, strict=False)
        ]

    def predictor(self, n_rounds: int) -> Predictor:
        """The first rounds of this run, after any earlier ones."""
        trees = self._booster.trees(n_rounds)
        trees.summaries.weights[:] *= self._scale
        if self._earlier:
            trees = join_trees([self._earlier.trees, trees])
        n_outputs = 1 if self._parts[0].labels.outcome.classes else len(self._baseline)
        form = BoostedTrees(trees, "squared_error", n_outputs, self._baseline, self._task.loss.link)
        return Predictor(self._transforms, form)

    def _score_categories(self, recipe: Recipe) -> tuple[list[Matrix], NDArray[np.bool_]]:
        """Each part's matrix as the trees see it, and the columns whose scores are places."""
        fitted, *watched = self._parts
        schema, earlier = fitted.schema, self._task.earlier
        is_category = np.zeros(schema.n_columns, bool)
        self._transforms: tuple[LevelScores, ...] = ()
        if not schema.categories:
            return [_by_rows(part.matrix) for part in self._parts], is_category
        most_places = 63 if not recipe.level_rows else max(4, fitted.n_rows // recipe.level_rows)
        ordering = LevelOrdering(fitted.labels, fitted.weights_or_ones, 63, min(63, most_places))
        kept = earlier.level_scores if earlier else None
        scores, row_scores, is_category[schema.categories] = order_columns(
            ordering, schema, fitted.matrix, slice(None), kept
        )
        matrix = np.array(fitted.matrix, np.float64, order="F")
        matrix[:, schema.categories] = row_scores.T
        self._transforms = (scores,)
        return [matrix, *(scores.apply(part.matrix) for part in watched)], is_category


def _boosted(predictor: Predictor | None) -> BoostedTrees | None:
    return predictor.form if predictor and isinstance(predictor.form, BoostedTrees) else None


def _by_rows(matrix: Matrix) -> Matrix:
    return scipy.sparse.csr_array(matrix) if scipy.sparse.issparse(matrix) else matrix
