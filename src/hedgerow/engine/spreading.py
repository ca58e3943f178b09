"""Sending rows down a tree in which a row with a gap takes both sides of a split, by weight."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs, Records, Words, signed
from hedgerow.engine.compiling import kernel
from hedgerow.engine.nodes import COLUMN_SHIFT
from hedgerow.engine.walker import goes_right, is_gap

_BATCH_ENTRIES = 1 << 16


class Spread(NamedTuple):
    """An entry for each leaf that a row reaches, in order of row."""

    rows: Longs
    leaves: Longs
    shares: Floats


def spread(nodes: Records, weights: Floats, cells: Words) -> Iterator[Spread]:
    """In batches of whole rows, since each might reach every leaf."""
    row, size = 0, _BATCH_ENTRIES + len(nodes)
    while row < len(cells):
        batch = Spread(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size))
        row, count = _spread(nodes, weights, cells, row, batch)
        yield Spread._make(part[:count] for part in batch)


@kernel
def _spread(
    nodes: Records, weights: Floats, cells: Words, row: int, out: Spread
) -> tuple[int, int]:
    """A row's entries are also its queue of nodes to visit. Returns the next row, and the count."""
    count = 0
    while row < len(cells) and count < _BATCH_ENTRIES:
        at = count
        out.leaves[at], out.shares[at], count = 0, 1.0, count + 1
        while at < count:
            here = out.leaves[at]
            node, left = nodes[here], here + nodes[here]["jump"]
            cell = cells[row, node["test"] >> COLUMN_SHIFT, -1]
            if not node["jump"]:
                out.rows[at], at = row, at + 1
            elif is_gap(cell):
                share = out.shares[at] / weights[here]
                out.leaves[at], out.shares[at] = left, share * weights[left]
                out.leaves[count], out.shares[count] = left + 1, share * weights[left + 1]
                count += 1
            else:
                out.leaves[at] = left + signed(
                    goes_right(np.uint64(node["test"]), node["word"], cell, True)
                )
        row += 1
    return row, count
