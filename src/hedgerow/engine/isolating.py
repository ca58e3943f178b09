"""Isolation trees (Liu, Ting and Zhou, 2008): random cuts, until each row of a sample is alone."""

import numpy as np

from hedgerow.engine.arrays import Floats, Ints, Records, Words
from hedgerow.engine.compiling import inline, kernel
from hedgerow.engine.nodes import COLUMN_SHIFT, MISSING_RIGHT
from hedgerow.engine.randomness import below, uniform
from hedgerow.engine.sorting import float_key

SPAN = np.dtype([(name, np.int32) for name in ("start", "stop", "depth")])


@kernel
def grow_isolating(
    sample: Floats,
    deepest: int,
    state: Words,
    rows: Ints,
    order: Ints,
    nodes: Records,
    spans: Records,
) -> int:
    """Write the splits to `nodes`, which are zeros, and each node's part of `rows` to `spans`.

    `sample` has a line for each column, and `order` the columns' numbers. Both it and `rows` are
    shuffled. Returns the number of nodes.
    """
    spans[0]["start"], spans[0]["stop"], spans[0]["depth"] = 0, len(rows), 0
    at, n_nodes = 0, 1
    while at < n_nodes:
        start, stop, depth = spans[at]["start"], spans[at]["stop"], spans[at]["depth"]
        own = rows[start:stop]
        for n_tried in range(len(order) if depth < deepest and len(own) > 1 else 0):
            drawn = n_tried + below(state, len(order) - n_tried)
            order[n_tried], order[drawn] = order[drawn], order[n_tried]
            cells = sample[order[n_tried]]
            low, high = _finite_range(cells, own)
            if low < high:
                share = uniform(state)
                cut = max(low, min((1 - share) * low + share * high, np.nextafter(high, low)))
                gaps_right = _are_most_above(cells, own, cut)
                middle = start + _partition(cells, own, cut, gaps_right)
                nodes[at]["word"], nodes[at]["jump"] = float_key(cut), n_nodes - at
                nodes[at]["test"] = order[n_tried] << COLUMN_SHIFT | MISSING_RIGHT * gaps_right
                left, right = spans[n_nodes], spans[n_nodes + 1]
                left["start"], left["stop"], left["depth"] = start, middle, depth + 1
                right["start"], right["stop"], right["depth"] = middle, stop, depth + 1
                n_nodes += 2
                break
        at += 1
    return n_nodes


@inline
def _finite_range(cells: Floats, rows: Ints) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for row in rows:
        if abs(cells[row]) < np.inf:
            low, high = min(low, cells[row]), max(high, cells[row])
    return low, high


@inline
def _are_most_above(cells: Floats, rows: Ints, cut: float) -> bool:
    """Gaps go with the crowd, since a gap is no evidence of an odd value."""
    balance = 0
    for row in rows:
        balance += (cells[row] > cut) - (cells[row] <= cut)
    return balance > 0


@inline
def _partition(cells: Floats, rows: Ints, cut: float, gaps_right: bool) -> int:
    n_left = 0
    for at in range(len(rows)):
        cell = cells[rows[at]]
        if cell <= cut or (np.isnan(cell) and not gaps_right):
            rows[n_left], rows[at] = rows[at], rows[n_left]
            n_left += 1
    return n_left
