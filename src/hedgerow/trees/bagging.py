"""Which rows each tree of a forest saw, and what the other trees say of them."""

import numbers
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Ints
from hedgerow.engine.ranks import MAX_ROWS
from hedgerow.engine.resampling import drawn_rows, new_bootstrap
from hedgerow.errors import HedgerowError
from hedgerow.models.ensemble import Ensemble
from hedgerow.tables.schema import Matrix
from hedgerow.threads import in_order

MAX_DRAWS = 4 * MAX_ROWS  # a row's count must fit 32 bits


class Bag(NamedTuple):
    """Enough to draw a tree's sample again. A forest's bags share one array of chances."""

    seed: int
    n_rows: int
    n_draws: int  # 0 for every row, once
    chances: Floats | None

    def rows(self) -> Ints:
        if self.chances is None:
            return drawn_rows(new_bootstrap(self.n_draws), self.seed, self.n_rows)
        kept = np.flatnonzero(self.chances).astype(np.int32)
        return kept[
            drawn_rows(new_bootstrap(self.n_draws, self.chances[kept]), self.seed, len(kept))
        ]


def draws_per_tree(max_samples: int | float | None, n_rows: int, weights: Floats | None) -> int:
    """As in scikit-learn, a fraction is of the total weight."""
    if max_samples is None:
        return n_rows
    count = max_samples
    if not isinstance(max_samples, numbers.Integral):
        count = max_samples * (n_rows if weights is None else weights.sum())
        if count < min(max(10, n_rows ** (1 / 3)), n_rows):
            warnings.warn(
                f"max_samples={max_samples} is a fraction of the total weight, which gives each "
                f"tree a low number ({max(int(count), 1)}) of bootstrap samples. Pass an integer.",
                stacklevel=4,
            )
    if count > MAX_DRAWS:
        raise HedgerowError(
            f"max_samples asks for {count:,.0f} draws, and the limit is {MAX_DRAWS:,}."
        )
    return max(int(count), 1)


def out_of_bag_answers(
    ensemble: Ensemble, bags: Sequence[Bag], matrix: Matrix, n_threads: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """Each row's mean answer from the trees that did not draw it, and whether there were any."""
    matrix = np.ascontiguousarray(matrix) if isinstance(matrix, np.ndarray) else matrix.tocsr()
    n_rows = matrix.shape[0]
    if any(bag.n_rows != n_rows for bag in bags):
        raise HedgerowError(
            "Out-of-bag scores need the rows of the earlier fit. Turn off warm_start."
        )

    def answer(index: int) -> tuple[NDArray[np.intp], Floats]:
        unseen = np.flatnonzero(np.bincount(bags[index].rows(), minlength=n_rows) == 0)
        return unseen, ensemble.one(index).predict(matrix[unseen], n_jobs=1)

    sums, n_trees = np.zeros((n_rows, ensemble.width)), np.zeros(n_rows)
    for unseen, answers in in_order(answer, range(len(bags)), n_threads):
        sums[unseen] += answers
        n_trees[unseen] += 1
    return sums / np.maximum(n_trees, 1)[:, None], n_trees > 0
