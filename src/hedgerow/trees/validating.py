"""A tree's errors on rows, node by node, and from them along its cost-complexity path."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError
from hedgerow.models.branching import Branching
from hedgerow.models.pipeline import Pipeline, Predictor
from hedgerow.trees.inner_splits import holders
from hedgerow.trees.pruning import pruning_path
from hedgerow.trees.training_data import TrainingData

Curve = dict[str, Floats]  # an item for each size of tree, the largest first

_N_FOLDS = 10


def error_name(pipeline: Pipeline) -> str:
    if pipeline.outcome.classes:
        return "error rate" if pipeline.costs is None else "mean cost"
    is_absolute = pipeline.predictors[0].ensemble.criterion == "absolute_error"
    return "mean absolute error" if is_absolute else "mean squared error"


def node_errors(pipeline: Pipeline, tree: Branching, data: TrainingData) -> Floats:
    """For each node as a leaf: the weighted sum of its rows' errors, and of their squares."""
    table, truths, weights = tree.table, data.labels.values.T, data.weights_or_ones
    answers = (
        np.column_stack(pipeline.choose(table.values)) if pipeline.outcome.classes else table.values
    )
    power = 1 if error_name(pipeline) == "mean absolute error" else 2

    def errors_at(nodes: Longs, rows: Longs) -> Floats:
        if pipeline.costs is not None:
            return np.asarray(pipeline.costs[truths[rows, 0], answers[nodes, 0]])
        if pipeline.outcome.classes:
            return np.asarray((answers[nodes] != truths[rows]).mean(axis=1))
        return np.asarray((np.abs(answers[nodes] - truths[rows]) ** power).mean(axis=1))

    sums = np.zeros((2, len(table.jumps)))
    for batch in tree.spread(pipeline.predictors[0].transform(data.matrix)):
        rows, nodes, shares = batch.rows, batch.leaves, batch.shares * weights[batch.rows]
        while len(rows):
            errors, goes_on = errors_at(nodes, rows), nodes > 0
            np.add.at(sums[0], nodes, shares * errors)
            np.add.at(sums[1], nodes, shares * errors**2)
            rows, nodes, shares = (
                rows[goes_on],
                table.descent.parents[nodes[goes_on]],
                shares[goes_on],
            )
    return sums


class Path:
    """One tree's subtrees, from the whole tree down to its root."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._tree = pipeline, Branching(pipeline.predictors[0])
        alphas, _, self._cut_at = pruning_path(self._tree)
        alphas = np.unique(alphas)
        # Each subtree stands for a range of alphas, and is tried at its geometric middle.
        self.alphas = np.append(np.sqrt(alphas[:-1] * alphas[1:]), 2 * alphas[-1])

    def n_leaves(self) -> Floats:
        return self._over_leaves(np.ones(len(self._cut_at)), self.alphas)

    def errors(self, data: TrainingData, alphas: Floats) -> Floats:
        """At each alpha: the sum of the rows' errors, and of their squares."""
        sums = node_errors(self._pipeline, self._tree, data)
        return np.array([self._over_leaves(own, alphas) for own in sums])

    def training_error(self) -> Floats:
        """From the figures that the tree keeps."""
        pipeline, table = self._pipeline, self._tree.table
        errors = table.impurities
        if pipeline.costs is not None:
            errors = np.einsum("nt,tc->nc", table.values, pipeline.costs).min(axis=1)
        elif pipeline.outcome.classes:
            outputs = pipeline.outcome.by_output(table.values)
            errors = 1 - np.mean([shares.max(axis=1) for shares in outputs], axis=0)
        elif pipeline.predictors[0].ensemble.criterion == "poisson":  # its impurity is no error
            errors = np.full(len(errors), np.nan)
        return self._over_leaves(errors * table.weights / table.weights[0], self.alphas)

    def _over_leaves(self, figures: Floats, alphas: Floats) -> Floats:
        """A node is a leaf from its own cut until its parent's."""
        parents = self._tree.table.descent.parents
        ends = np.where(parents < 0, np.inf, self._cut_at[parents])
        starts, stops = (np.searchsorted(alphas, own) for own in (self._cut_at, ends))
        is_used = starts < stops
        changes = np.bincount(starts, figures * is_used, len(alphas) + 1)
        changes -= np.bincount(stops, figures * is_used, len(alphas) + 1)
        return np.asarray(np.maximum(np.cumsum(changes)[:-1], 0.0))


def validation_curve(pipeline: Pipeline, data: TrainingData) -> Curve:
    path = Path(pipeline)
    return _curve(path, path.errors(data, path.alphas), data.weights_or_ones)


def cross_validation_curve(
    pipeline: Pipeline, data: TrainingData, grow: Callable[[TrainingData], Predictor], seed: int
) -> Curve:
    """`pipeline` holds what `grow` makes of all the rows."""
    path, holder = Path(pipeline), holders(data, 1 / _N_FOLDS, seed)
    if holder.max() < 0:
        raise HedgerowError(f'ccp_alpha="cv" cannot hold out any of these {data.n_rows} samples.')
    sums = np.zeros((2, len(path.alphas)))
    for fold in np.unique(holder[holder >= 0]):
        grown = grow(data.of_rows(np.flatnonzero(holder != fold)))
        own = Path(replace(pipeline, predictors=(grown,)))
        sums += own.errors(data.of_rows(np.flatnonzero(holder == fold)), path.alphas)
    return _curve(path, sums, data.weights_or_ones[holder >= 0])


def one_standard_error(curve: Curve) -> int:
    """The place of the smallest tree that is within one standard error of the best."""
    errors = curve["validation_error"]
    best = int(errors.argmin())
    limit = errors[best] + curve["standard_error"][best]
    return int(np.flatnonzero(errors <= limit + 1e-12 * errors.max())[-1])


def _curve(path: Path, sums: Floats, weights: Floats) -> Curve:
    mean, mean_square = sums / weights.sum()
    return {
        "alpha": path.alphas,
        "n_leaves": path.n_leaves(),
        "train_error": path.training_error(),
        "validation_error": mean,
        "standard_error": np.sqrt(
            np.maximum(mean_square - mean**2, 0.0) * np.sum((weights / weights.sum()) ** 2)
        ),
    }
