"""A tree as a CASE expression.

A CASE runs along the deeper side of each split, with a WHEN for each shallower side. So the nesting
grows with the logarithm of the leaves, however deep the tree is.
"""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hedgerow.exports.forest import Forest
from hedgerow.exports.sql.query import Part

if TYPE_CHECKING:
    from hedgerow.exports.sql.target import SqlTarget

Possible = dict[int, NDArray[np.bool_]]  # by column, the codes that can still reach a node


class TreeWriter:
    def __init__(self, target: "SqlTarget", forest: Forest) -> None:
        self._target, self._forest, table = target, forest, forest.table
        self._lefts, self._columns = table.lefts.tolist(), table.columns.tolist()
        self._thresholds, self._gaps_right = table.thresholds.tolist(), table.missing_right.tolist()
        self._is_subset, self._words = forest.is_subset.tolist(), forest.words.tolist()
        self._bound = functools.cache(target.dialect.bound)
        self._numbers = functools.cache(lambda column: forest.columns[column].numbers.handle[0])
        self._bits = functools.cache(self._bit_column)
        self._nesting: dict[int, int] = {}
        self._alike: dict[int, str] = {}

    def parts(self, tree: int, results: Sequence[str]) -> list[Part]:
        """`results` has each leaf's SQL, by its place among all the forest's nodes."""
        root, stop = self._forest.starts[tree : tree + 2].tolist()
        self._nesting, self._alike = {}, {}
        nesting, alike = self._nesting, self._alike
        for node in reversed(range(root, stop)):
            left = self._lefts[node]
            if left == node or (left in alike and alike[left] == alike.get(left + 1)):
                nesting[node], alike[node] = 0, results[node] if left == node else alike[left]
            else:
                fewer, more = sorted((nesting[left], nesting[left + 1]))
                nesting[node] = max(fewer + 1, more)
        parts: list[Part] = []
        self._write(root, 1, {}, parts)
        return parts

    def _write(self, node: int, depth: int, possible: Possible, parts: list[Part]) -> None:
        alike, nesting, most = self._alike, self._nesting, self._target.dialect.deepest
        if node in alike:
            parts.append(alike[node])
            return
        if depth > 1 and nesting[node] == most:  # it moves to an earlier step
            own: list[Part] = []
            self._write(node, 1, possible, own)
            parts.append(self._target.query.add(own, is_kept=True))
            return
        space = "\n" + "  " * (depth + 1) if self._target.is_readable else " "
        parts.append("CASE")
        while node not in alike:
            left = self._lefts[node]
            if nesting[left] == nesting[left + 1]:  # gaps then need no test
                side = int(not self._gaps_right[node])
            else:
                side = int(nesting[left] > nesting[left + 1])
            test, taken, possible = self._test(node, side, possible)
            parts += (f"{space}WHEN ", *test, " THEN ")
            self._write(left + side, depth + 1, taken, parts)
            node = left + 1 - side
        parts.append(f"{space}ELSE {alike[node]}{space[:-2] or ' '}END")

    def _test(
        self, node: int, side: int, possible: Possible
    ) -> tuple[Sequence[Part], Possible, Possible]:
        """Whether a row takes this side, and what is possible on this side and on the other."""
        target, column = self._target, self._columns[node]
        _, source, scores = self._forest.columns[column]
        if target.is_readable and source is not None and scores is not None:
            left_over = possible.get(column, np.ones(len(scores), bool))
            takes = self._forest.table.goes_right(node, scores) == side
            return (
                target.level_test(source, takes, left_over),
                possible | {column: left_over & takes},
                possible | {column: left_over & ~takes},
            )
        if self._is_subset[node]:
            cells, all_bits = self._bits(column)
            test = f" & {(self._words[node] if side else ~self._words[node]) & all_bits} > 0"
        else:
            cells, threshold = self._numbers(column), self._thresholds[node]
            test = f" {'>' if side else '<='} {self._bound(threshold)}"
            if target.is_readable and source is not None:
                test += target.remark(source, threshold)
        or_gap = (" OR ", cells, " IS NULL") if self._gaps_right[node] == side else ()
        return (cells, test, *or_gap), possible, possible

    def _bit_column(self, column: int) -> tuple[Part, int]:
        """Each level as one bit of an integer, and all those bits together."""
        tested = self._forest.columns[column]
        bits = [None if math.isnan(own) else 1 << int(own) for own in tested.bits.tolist()]
        texts = ["NULL" if own is None else str(own) for own in bits]
        chosen = self._target.choice(tested.cells.handle[0], texts)
        cells = self._target.query.add(["CAST(", chosen, " AS BIGINT)"], is_kept=True)
        return cells, sum(filter(None, set(bits)))
