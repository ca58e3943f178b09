"""The node format, and the trees that are made of it.

A node takes 16 bytes. Its children lie side by side, `jump` nodes further on; a leaf's jump is 0.
`test` holds the column and three flags. `word` holds one of three things:

- a threshold, as a key that sorts like the float64 it stands for: greater values go right;
- a subset: a value `FIRST_LEVEL + k` goes right if bit `k` is set, and a gap if the last bit is;
- in a leaf, a tag whose low bits name a line of `Trees.values`. No value's key is greater than
  the tag, so a walker may take spare steps at a leaf and stay there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Ints, Longs, Records

NODE = np.dtype([("word", np.uint64), ("jump", np.uint32), ("test", np.uint32)], align=True)

SUBSET = 1
SAW_MISSING = 2  # the side for missing values was learned, and is not just the larger one
MISSING_RIGHT = 4
COLUMN_SHIFT = 3
MAX_COLUMNS = 2**28

MAX_LEVELS = MISSING_LEVEL = 63
FIRST_LEVEL = 2.0**52  # from here, a float's lowest bits count the whole numbers

LEAF_TAG = np.uint64(0xFFFF << 48)
LINE_BITS = np.uint64((1 << 48) - 1)


class Summaries(NamedTuple):
    """What training saw at each leaf, in node order.

    A split's figures normally follow from its children's. Where they do not (medians, and values
    clipped by a monotone constraint) every node has a summary, and `lines` names its values.
    """

    n_rows: Ints
    weights: Floats
    impurities: Floats
    lines: Longs


class Trees(NamedTuple):
    """Tree `t` is `nodes[starts[t] : starts[t + 1]]`, root first."""

    starts: Longs
    nodes: Records
    values: Floats  # one line of class shares or of outputs for each distinct answer
    summaries: Summaries
    has_subsets: bool
    n_pure: int = 0  # line `k` below this is all class `k`, and is shared by every such leaf

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def summarises_splits(self) -> bool:
        return len(self.summaries.lines) > 0

    def one(self, index: int) -> "Trees":
        return self.part(index, index + 1)

    def part(self, first: int, end: int) -> "Trees":
        """Trees `first` to `end - 1`, as views of these arrays."""
        start, stop = self.starts[first], self.starts[end]
        own = slice(start, stop)
        if not self.summarises_splits:
            own = slice((start + first) // 2, (stop + end) // 2)
        summaries = Summaries._make(part[own] for part in self.summaries)
        starts = self.starts[first : end + 1] - start
        return self._replace(starts=starts, nodes=self.nodes[start:stop], summaries=summaries)


def join_trees(parts: Sequence[Trees]) -> Trees:
    """All the parts' trees, in order, with only the lines of values that they use."""
    nodes, values, summaries, n_lines = [], [], [], 0
    for part in parts:
        is_leaf = part.nodes["jump"] == 0
        leaf_lines = (part.nodes["word"][is_leaf] & LINE_BITS).astype(np.int64)
        is_used = np.zeros(len(part.values), bool)
        is_used[leaf_lines] = is_used[part.summaries.lines] = True
        moved_to = np.cumsum(is_used) + (n_lines - 1)
        nodes.append(part.nodes.copy())
        nodes[-1]["word"][is_leaf] = LEAF_TAG | moved_to[leaf_lines].astype(np.uint64)
        values.append(part.values[is_used])
        summaries.append(part.summaries._replace(lines=moved_to[part.summaries.lines]))
        n_lines += len(values[-1])
    sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    return Trees(
        np.cumsum(sizes),
        np.concatenate(nodes, dtype=NODE),
        np.concatenate(values),
        Summaries(*map(np.concatenate, zip(*summaries, strict=True))),
        any(part.has_subsets for part in parts),
    )
