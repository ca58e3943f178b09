"""Exact SHAP values of either form of trees."""

import numpy as np
import scipy.special

from hedgerow.engine.arrays import Floats, Longs, Records
from hedgerow.engine.nodes import COLUMN_SHIFT
from hedgerow.engine.shapley import BLOCK, MAX_POINTS, PASS, Game, shapley_values
from hedgerow.engine.walker import as_cells
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.multiway_trees import MultiwayTrees
from hedgerow.models.node_table import NodeTable
from hedgerow.tables.schema import Matrix
from hedgerow.threads import run_all, thread_count

_NODE_VISITS_FOR_A_TASK = 1 << 18


class Explainer:
    """Explains a mean of trees' answers, or a sum of boosted trees' scores."""

    def __init__(self, form: Ensemble, sources: Longs, are_shares: bool) -> None:
        """`are_shares` says that the answers are of one set of classes, and so add up to 1.

        Each column is credited to its source. No one tree may use two that share a source.
        """
        trees, table = form.trees, NodeTable(form, None)
        roots = trees.starts[:-1]
        tree_of = np.repeat(np.arange(trees.n_trees), np.diff(trees.starts))
        values = np.ascontiguousarray(table.values.T)
        reach = table.is_leaf * table.weights / table.weights[roots][tree_of]
        self._derives_last = False
        if isinstance(form, BoostedTrees):
            walked, lines = np.arange(trees.n_trees), np.zeros(trees.n_trees, np.int64)
            outputs = walked % len(form.baseline)
            self.expected: Floats = form.baseline + np.bincount(outputs[tree_of], reach * values[0])
        else:
            values /= trees.n_trees
            self.expected = (reach * values).sum(axis=1)
            self._derives_last = are_shares and len(values) > 1
            n_lines = len(values) - self._derives_last
            walked, lines = np.divmod(np.arange(trees.n_trees * n_lines), n_lines)
            outputs = lines
            if are_shares and not trees.summarises_splits:
                values[values == 0] = np.nan

        # A path's polynomial has a factor for each different column on it.
        depths = np.maximum.reduceat(table.descent.depths, roots)
        used = np.unique((tree_of << 32 | trees.nodes["test"] >> COLUMN_SHIFT)[~table.is_leaf])
        n_factors = np.minimum(depths, np.bincount(used >> 32, minlength=trees.n_trees))
        passes, points, point_weights = _passes(n_factors[walked], roots[walked], lines, outputs)
        # A wide table has many columns that no tree uses, and that need no room or time.
        self._used, renumbered = np.unique(table.columns, return_inverse=True)
        self._sources, self._n_sources = sources[self._used], int(sources.max()) + 1
        nodes = trees.nodes.copy()
        nodes["test"] = renumbered << COLUMN_SHIFT | nodes["test"] % (1 << COLUMN_SHIFT)
        quadrature, shares_gaps = (passes, points, point_weights), isinstance(form, MultiwayTrees)
        self._game = Game(nodes, table.weights, values, *quadrature, int(depths.max()), shares_gaps)

    def values(self, matrix: Matrix, n_jobs: int | None) -> Floats:
        """By row, source column and output."""
        n_rows, n_threads = matrix.shape[0], thread_count(n_jobs)
        values = np.zeros((n_rows, self._n_sources, len(self.expected)))
        matrix = (matrix if isinstance(matrix, np.ndarray) else matrix.tocsr())[:, self._used]
        n_blocks = _NODE_VISITS_FOR_A_TASK // max(len(self._game.nodes), len(self._used) * BLOCK)
        height = BLOCK * max(1, min(n_blocks, n_rows // (BLOCK * n_threads)))
        n_own = int(np.searchsorted(self._used, self._n_sources))

        def explain(start: int) -> None:
            part, rows = matrix[start : start + height], slice(start, start + height)
            cells = as_cells(part if isinstance(part, np.ndarray) else part.toarray())
            found = np.empty((*part.shape, len(self.expected)))
            shapley_values(self._game, cells, found)
            if self._derives_last:
                found[..., -1] -= found[..., :-1].sum(axis=-1)
            values[rows, self._used[:n_own]] = found[:, :n_own]
            for place in range(n_own, len(self._used)):
                values[rows, self._sources[place]] += found[:, place]

        run_all(explain, range(0, n_rows, height), n_threads)
        return values


def _passes(
    n_factors: Longs, roots: Longs, lines: Longs, outputs: Longs
) -> tuple[Records, Floats, Floats]:
    """The passes for these walks, and the points and weights of the quadratures that they use."""
    orders, which = np.unique(np.maximum(1, (n_factors + 1) // 2), return_inverse=True)
    points, weights = np.concatenate([scipy.special.roots_sh_legendre(n) for n in orders], axis=1)
    n_passes = -(-orders[which] // MAX_POINTS)
    walk = np.repeat(np.arange(len(roots)), n_passes)
    n_done = MAX_POINTS * (np.arange(len(walk)) - np.searchsorted(walk, walk))
    passes = np.empty(len(walk), PASS)
    passes["root"], passes["line"], passes["output"] = roots[walk], lines[walk], outputs[walk]
    passes["first_point"] = (np.cumsum(orders) - orders)[which][walk] + n_done
    passes["n_points"] = np.minimum(MAX_POINTS, orders[which][walk] - n_done)
    return passes, points, weights
