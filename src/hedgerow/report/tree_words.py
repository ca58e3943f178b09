"""A tree's nodes in words, for the text, the plot and Graphviz alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError
from hedgerow.models.branching import Branching
from hedgerow.models.pipeline import Pipeline
from hedgerow.report.words import Words, cases

GAP_NOTE = (
    "A row with a gap, or a level that no branch names, takes every branch of that split, in "
    "proportion to their rows, and gets the weighted mean of the leaves' class shares."
)
# Tableau's ten colours, as red, green and blue.
_TABLEAU = "1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 7f7f7f bcbd22 17becf"
_HUES = np.frombuffer(bytes.fromhex(_TABLEAU), np.uint8).reshape(-1, 3) / 255


class Box(NamedTuple):
    node: int
    parent: int
    depth: int
    condition: str  # empty at the root
    figures: str
    hidden: str  # what is left out, if the tree is cut short here
    is_end: bool


class TreeWords(Words):
    def __init__(
        self, pipeline: Pipeline, feature_names: Sequence[str] | None = None, index: int = 0
    ) -> None:
        super().__init__(pipeline, feature_names)
        self.tree = Branching(pipeline.predictors[0], index)
        self._values = self.outcome.by_output(self.tree.table.values)[0]
        self._least, self._range = self._values.min(), np.ptp(self._values) or 1.0

    def boxes(self, max_depth: int | None, in_brief: bool = False) -> Iterator[Box]:
        """In reading order."""
        if max_depth is not None and max_depth < 0:
            raise HedgerowError("max_depth must be 0 or more.")
        tree, table = self.tree, self.tree.table
        sizes = table.weights if tree.shares_gaps else table.n_rows
        for node, parent, condition, _ in tree.walk(max_depth):
            depth, is_leaf = int(tree.depths[node]), bool(table.is_leaf[node])
            is_cut = depth == max_depth and not is_leaf
            yield Box(
                node,
                parent,
                depth,
                self.condition(condition, in_brief) if condition else "",
                f"{self.answer(table.values[node])}, {cases(sizes[node])}",
                f"{(int(table.descent.sizes[node]) + 1) // 2:,} leaves below" if is_cut else "",
                is_leaf or is_cut,
            )

    def depth_for(self, most_ends: int) -> int | None:
        """The greatest depth at which no more than this many branches end. None if all fit."""
        tree = self.tree
        if tree.n_leaves <= most_ends:
            return None
        leaves = np.bincount(tree.depths[tree.table.is_leaf])
        splits = np.bincount(
            tree.depths[~tree.table.is_leaf & ~tree.is_inner], minlength=len(leaves)
        )
        return max(1, int(np.argmax(np.cumsum(leaves) + splits > most_ends)) - 1)

    def colour(self, node: int) -> Floats:
        """A hue for the class, stronger as the node is purer. For numbers, stronger is higher."""
        values = self._values[node]
        hue, strength = _HUES[0], (values[0] - self._least) / self._range
        if self.outcome.classes:
            chosen, even = (
                self.pipeline.choose(self.tree.table.values[[node]])[0][0],
                1 / len(values),
            )
            hue, strength = _HUES[chosen % len(_HUES)], (values[chosen] - even) / (1 - even or 1)
        return np.asarray(1 - np.clip(0.55 * strength, 0, 1) * (1 - hue))
