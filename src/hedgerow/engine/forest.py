"""Growing many trees on threads, and collecting them in seed order."""

import contextlib
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Words
from hedgerow.engine.grower import Batch, copy_nodes, grow_batch, summarises_splits
from hedgerow.engine.nodes import NODE, Summaries, Trees
from hedgerow.engine.problem import RANDOM, Rules, Target
from hedgerow.engine.ranks import Ranks
from hedgerow.engine.resampling import Bootstrap
from hedgerow.engine.workspace import new_workspace
from hedgerow.threads import in_order

_BATCH_ROWS = 30_000  # enough work to repay a trip through Python
_FIRST_VALUES = 1 << 24
_FIRST_GUESS_BYTES = 1 << 32
_SUMMARY_TYPES = (np.int32, np.float64, np.float64, np.int64)


def grow_trees(
    ranks: Ranks,
    target: Target,
    bootstrap: Bootstrap,
    rules: Rules,
    seeds: Words,
    n_threads: int,
    on_progress: Callable[[int], None] = lambda n_grown: None,
) -> Trees:
    """Grow one tree for each seed. The result does not depend on `n_threads`."""
    n_per_batch = max(1, min(_BATCH_ROWS // len(target.rows), len(seeds) // (8 * n_threads)))
    cancelled = np.zeros(1, np.uint8)
    own = threading.local()
    spare_batches: list[Batch] = []

    def grow(first: int) -> tuple[Batch, int]:
        if not hasattr(own, "work"):
            own.work = new_workspace(ranks, target, rules)
        try:
            batch = spare_batches.pop()
        except IndexError:
            batch = _new_batch(target, rules, n_per_batch)
        own_seeds = seeds[first : first + n_per_batch]
        while not grow_batch(
            ranks, target, bootstrap, rules, own_seeds, cancelled, own.work, batch
        ):
            if cancelled[0]:
                break
            batch = batch._replace(values=np.empty((4 * len(batch.values), batch.values.shape[1])))
        return batch, len(own_seeds)

    collector = _Collector(target, rules, len(seeds))
    firsts = range(0, len(seeds), n_per_batch)
    batches = in_order(grow, firsts, n_threads, on_exit=lambda: cancelled.fill(1))
    with contextlib.closing(batches):
        for batch, n_trees in batches:
            collector.add(batch, n_trees)
            spare_batches.append(batch)
            on_progress(collector.n_trees)
    return collector.trees()


def _new_batch(target: Target, rules: Rules, n_trees: int) -> Batch:
    most_leaves = min(
        max(1, len(target.rows) // rules.min_leaf_rows),
        rules.max_leaves or len(target.rows),
        2 ** min(rules.max_depth, 40),
    )
    n_nodes, width = 2 * most_leaves * n_trees, target.n_classes or len(target.channels)
    n_lines = target.n_classes + min(n_nodes, _FIRST_VALUES // width) + 1
    return Batch(
        np.empty(n_trees, np.int64),
        np.empty(n_nodes, NODE),
        np.empty((n_lines, width)),
        Summaries._make(np.empty(n_nodes, dtype) for dtype in _SUMMARY_TYPES),
        np.zeros(3, np.int64),
    )


class _Collector:
    """Joins batches as they arrive, so that the forest is never in memory twice."""

    def __init__(self, target: Target, rules: Rules, n_expected: int) -> None:
        self.n_trees = 0
        self._n_expected, self._n_shared = n_expected, target.n_classes
        self._has_subsets = rules.search != RANDOM and bool(rules.is_category.any())
        self._keeps_lines = summarises_splits(rules)
        self._starts = np.zeros(n_expected + 1, np.int64)
        self._nodes = _Growing(np.empty(0, NODE))
        self._values = _Growing(np.eye(target.n_classes, target.n_classes or len(target.channels)))
        self._summaries = [_Growing(np.empty(0, dtype)) for dtype in _SUMMARY_TYPES]

    def add(self, batch: Batch, n_trees: int) -> None:
        n_nodes, n_lines, n_summaries = batch.n_used.tolist()
        first, self.n_trees = self.n_trees, self.n_trees + n_trees
        share, n_shared = self.n_trees / self._n_expected, self._n_shared
        n_earlier = self._values.size - n_shared
        self._starts[first + 1 : self.n_trees + 1] = self._nodes.size + batch.stops[:n_trees]
        copy_nodes(batch.nodes[:n_nodes], n_shared, n_earlier, self._nodes.extend(n_nodes, share))
        self._values.extend(n_lines - n_shared, share)[:] = batch.values[n_shared:n_lines]
        *figures, lines = (part[:n_summaries] for part in batch.summaries)
        if self._keeps_lines:
            figures.append(lines + n_earlier)
        for growing, part in zip(self._summaries, figures, strict=False):
            room = growing.extend(n_summaries, share)
            if part.any():  # pure leaves' impurities then take no memory
                room[:] = part

    def trees(self) -> Trees:
        summaries = Summaries(*(growing.filled() for growing in self._summaries))
        return Trees(
            self._starts,
            self._nodes.filled(),
            self._values.filled(),
            summaries,
            self._has_subsets,
            self._n_shared,
        )


class _Growing:
    """Zeros that guess their final size. Room that is never written is never paged in."""

    def __init__(self, start: NDArray[Any]) -> None:
        self._array = start
        self.size = self._n_initial = len(start)
        self._item_bytes = start.itemsize * math.prod(start.shape[1:])

    def extend(self, count: int, share_done: float) -> NDArray[Any]:
        start, self.size = self.size, self.size + count
        if self.size > len(self._array):
            guess = self.size + int(1.5 * (1 / share_done - 1) * (self.size - self._n_initial))
            guess = min(guess, max(2 * self.size, _FIRST_GUESS_BYTES // self._item_bytes))
            larger = np.zeros((guess, *self._array.shape[1:]), self._array.dtype)
            larger[:start] = self._array[:start]
            self._array = larger
        return self._array[start : self.size]

    def filled(self) -> NDArray[Any]:
        return self._array[: self.size]
