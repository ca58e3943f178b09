"""The tree form: the mean answer of one or more trees."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from hedgerow.engine.arrays import Floats, Longs, for_kernel
from hedgerow.engine.nodes import NODE, Trees
from hedgerow.engine.problem import ABSOLUTE, LOGARITHMIC, SQUARED
from hedgerow.engine.skipping import MAX_CHAINED_NODES, find_chains, pays, sum_sparse_values
from hedgerow.engine.walker import as_cells, find_leaves, sum_values
from hedgerow.tables.schema import Matrix
from hedgerow.threads import run_all, thread_count

# A criterion's formula, and its unit: entropy is reported in bits.
CRITERIA = {
    "gini": (SQUARED, 1.0),
    "entropy": (LOGARITHMIC, 1 / math.log(2)),
    "log_loss": (LOGARITHMIC, 1 / math.log(2)),
    "squared_error": (SQUARED, 1.0),
    "friedman_mse": (SQUARED, 1.0),
    "absolute_error": (ABSOLUTE, 1.0),
    "poisson": (LOGARITHMIC, 1.0),
}

_WALKS_FOR_THREADS = 10_000  # fewer rows times trees do not repay starting a thread
_LEAST_BLOCK_BYTES, _MOST_BLOCK_BYTES = 1 << 19, 1 << 23
_SPARSE_ROWS, _FEWEST_SPARSE_ROWS = 4096, 16
_NODES_FOR_A_WALK = 4  # fewer walks do not repay finding the nodes' chains


@dataclass(frozen=True, eq=False)
class Ensemble:
    trees: Trees
    criterion: str
    n_outputs: int

    def __getstate__(self) -> dict[str, Any]:
        """Without what was worked out from the trees."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib unpickles large arrays as read-only maps, for which Numba would compile afresh.
        trees = state["trees"]
        writable = {
            name: for_kernel(getattr(trees, name), dtype)
            for name, dtype in (("starts", np.int64), ("nodes", NODE), ("values", np.float64))
        }
        vars(self).update(state, trees=trees._replace(**writable))

    @property
    def width(self) -> int:
        return int(self.trees.values.shape[1])

    def one(self, index: int) -> "Ensemble":
        return replace(self, trees=self.trees.one(index))

    def predict(self, matrix: Matrix, n_jobs: int | None = None) -> Floats:
        sums = np.zeros((matrix.shape[0], self.width))
        self._add_values(matrix, sums, n_jobs)
        sums /= self.trees.n_trees
        return sums

    def leaves(self, matrix: Matrix, n_jobs: int | None = None) -> Longs:
        """For each row and tree, the leaf reached, as an index into that tree's nodes."""
        leaves = np.empty((matrix.shape[0], self.trees.n_trees), np.int64)
        self._walk(find_leaves, matrix, leaves, n_jobs)
        return leaves

    def _add_values(self, matrix: Matrix, sums: Floats, n_jobs: int | None) -> None:
        if isinstance(matrix, np.ndarray) or not self._skip_zeros(matrix, sums, n_jobs):
            self._walk(sum_values, matrix, sums, n_jobs)

    def _skip_zeros(self, matrix: Matrix, sums: Floats, n_jobs: int | None) -> bool:
        """Add the values of sparse rows. Returns False, at once, if walking is quicker."""
        n_rows, trees = matrix.shape[0], self.trees
        if len(trees.nodes) > min(
            n_rows * trees.n_trees * _NODES_FOR_A_WALK, int(MAX_CHAINED_NODES)
        ):
            return False
        matrix = _canonical_rows(matrix)
        chains = vars(self).get("_chains") or find_chains(trees, matrix.shape[1])
        if not pays(chains, matrix):
            return False
        vars(self)["_chains"] = chains  # every matrix has the schema's width
        n_threads = self._thread_count(n_rows, n_jobs)
        height = math.ceil(n_rows / n_threads)
        blocks = [slice(start, start + height) for start in range(0, n_rows, height)]
        run_all(
            lambda own: sum_sparse_values(trees, chains, matrix[own], sums[own]), blocks, n_threads
        )
        return True

    def _thread_count(self, n_rows: int, n_jobs: int | None) -> int:
        return thread_count(n_jobs) if n_rows * self.trees.n_trees >= _WALKS_FOR_THREADS else 1

    def _walk(
        self, walk: Callable[..., None], matrix: Matrix, out: Any, n_jobs: int | None
    ) -> None:
        """Rows go in blocks that stay in cache, unless fetching the trees again would cost more."""
        n_rows, n_columns = matrix.shape
        n_trees = self.trees.n_trees
        is_dense = isinstance(matrix, np.ndarray)
        if is_dense and n_rows == 1:
            walk(self.trees, as_cells(matrix), out)
            return
        matrix = matrix if is_dense else _canonical_rows(matrix)
        n_threads = self._thread_count(n_rows, n_jobs)
        tree_bytes = self.trees.nodes.nbytes // n_trees
        block_bytes = min(max(16 * tree_bytes, _LEAST_BLOCK_BYTES), _MOST_BLOCK_BYTES)
        most_rows = max(1, block_bytes // (8 * n_columns)) if is_dense else _SPARSE_ROWS
        n_blocks = min(n_rows, n_threads * math.ceil(n_rows / (most_rows * n_threads)))

        def walk_block(rows: slice) -> None:
            if is_dense:
                walk(self.trees, as_cells(matrix[rows]), out[rows])
            else:
                _walk_sparse(walk, self.trees, matrix[rows], out[rows])

        bounds = [n_rows * block // max(n_blocks, 1) for block in range(n_blocks + 1)]
        run_all(walk_block, list(itertools.starmap(slice, itertools.pairwise(bounds))), n_threads)


def _canonical_rows(matrix: Matrix) -> Matrix:
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _walk_sparse(walk: Callable[..., None], trees: Trees, matrix: Matrix, out: Any) -> None:
    """Lay a few rows at a time into one dense buffer, and wipe only the cells that were set."""
    n_rows, n_columns = matrix.shape
    # Most rows take the same path, each through a cache line of its own.
    fewest = min(_FEWEST_SPARSE_ROWS, max(1, _MOST_BLOCK_BYTES // (8 * n_columns)))
    height = min(n_rows, max(fewest, _LEAST_BLOCK_BYTES // (8 * n_columns)))
    keys = as_cells(np.append(matrix.data, 0.0)[None])[0]
    cells = np.full((height, n_columns, keys.shape[1]), keys[-1, 0])
    lines = np.repeat(np.arange(n_rows) % height, np.diff(matrix.indptr))
    for start in range(0, n_rows, height):
        stop = min(start + height, n_rows)
        entries = slice(matrix.indptr[start], matrix.indptr[stop])
        where = lines[entries], matrix.indices[entries]
        cells[where] = keys[entries]
        walk(trees, cells[: stop - start], out[start:stop])
        cells[where] = keys[-1]
