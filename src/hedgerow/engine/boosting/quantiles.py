"""Leaf values for the losses that Newton's method cannot fit: quantiles and Huber's.

They work on *pairs*: a flat array of a residual and a weight for each row.
"""

import numpy as np

from hedgerow.engine.arrays import Floats, Records, signed
from hedgerow.engine.boosting.state import Rows, rows_in
from hedgerow.engine.boosting.table import WORD
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.lanes import item, load_pair, store
from hedgerow.engine.randomness import GOLDEN_RATIO, scrambled

_TIE = 1e-12


@inline
def is_in_bag(rows: Rows, row: int) -> bool:
    return bool(item(rows.bag, row // WORD) >> np.uint64(row % WORD) & np.uint64(1))


@inline
def weight_of(rows: Rows, row: int) -> float:
    return float(item(rows.weights, row)) if len(rows.weights) else 1.0


@inline
def gather_residuals(rows: Rows, output: int, leaves: Records) -> None:
    """Write the pairs of the bag leaf by leaf, and where each leaf's start."""
    stop = 0
    for leaf in leaves:
        leaf["first"] = stop = stop + rows_in(leaf["mass"], rows.count_bits)
    for row in range(rows.n_fitted):
        if is_in_bag(rows, row):
            leaf = leaves[rows.leaf_of[row]]
            leaf["first"] -= 1
            at = np.uint64(2 * leaf["first"])
            rows.pairs[at] = rows.targets[row] - rows.scores[output, row]
            rows.pairs[at + np.uint64(1)] = weight_of(rows, row)


@inline
def huber_width(rows: Rows, share: float) -> float:
    """The size that this share of the residuals stay within. If that is 0, their mean size."""
    total = weight = 0.0
    for row in range(rows.n_fitted):
        size, own_weight = abs(rows.targets[row] - rows.scores[0, row]), weight_of(rows, row)
        rows.pairs[2 * row], rows.pairs[2 * row + 1] = size, own_weight
        total, weight = total + size * own_weight, weight + own_weight
    return quantile(rows.pairs[: 2 * rows.n_fitted], share) or total / weight


@inline
def huber_centre(pairs: Floats, width: float) -> float:
    """One step from the median towards Huber's estimate (Friedman, 2001)."""
    median, total, weight = quantile(pairs, 0.5), 0.0, 0.0
    for at in range(0, len(pairs), 2):
        total += item(pairs, at + 1) * min(max(item(pairs, at) - median, -width), width)
        weight += item(pairs, at + 1)
    return median + total / weight


@helper
def quantile(pairs: Floats, share: float) -> float:
    """By quickselect, which reorders the pairs. A share that falls between two takes the middle."""
    total = 0.0
    for at in range(1, len(pairs), 2):
        total += item(pairs, at)
    wanted, slack, above = share * total, _TIE * total, np.inf
    while True:
        draw = scrambled(np.uint64(len(pairs)) * GOLDEN_RATIO) % np.uint64(len(pairs) // 2)
        pivot = pairs[2 * signed(draw)]
        stop, weight = _bring_forward(pairs, pivot, False)
        if stop and weight >= wanted - slack:
            pairs, above = pairs[:stop], pivot
            continue
        pairs, wanted = pairs[stop:], wanted - weight
        stop, weight = _bring_forward(pairs, pivot, True)
        pairs, wanted = pairs[stop:], wanted - weight
        if wanted <= slack or not len(pairs):
            break
    if wanted < -slack:
        return float(pivot)
    for at in range(0, len(pairs), 2):
        above = min(above, item(pairs, at))
    return float(pivot if above == np.inf else pivot / 2 + above / 2)


@inline
def _bring_forward(pairs: Floats, pivot: float, with_equals: bool) -> tuple[int, float]:
    """Put the pairs below the pivot first, with no branch. Returns their end and their weight."""
    stop, weight = 0, 0.0
    for at in range(0, len(pairs), 2):
        residual, pair = item(pairs, at), load_pair(pairs, at)
        is_below = not residual > pivot if with_equals else residual < pivot
        weight += item(pairs, at + 1) * is_below
        store(pairs, at, load_pair(pairs, stop))
        store(pairs, stop, pair)
        stop += 2 * is_below
    return stop, weight
