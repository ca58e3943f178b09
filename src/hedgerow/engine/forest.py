"""Growing many trees on threads, and collecting them in seed order."""

import contextlib
import math
import operator
import threading
from collections.abc import Callable, Iterator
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
from hedgerow.threads import in_order, run_all

_LEAST_BATCH_CELLS, _MOST_BATCH_ROWS = 20_000, 100_000  # fewer do not repay a trip through Python
_BRIEF_CELLS, _CELLS_FOR_A_THREAD = 400_000, 40_000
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
    n_cells = len(target.rows) * rules.max_columns  # that a tree reads at each depth
    is_brief = n_cells * len(seeds) <= _BRIEF_CELLS
    parts = list(_tapering(seeds, len(target.rows), n_cells, n_threads))
    if is_brief:
        n_parts = min(n_threads, len(seeds), -(-n_cells * len(seeds) // _CELLS_FOR_A_THREAD))
        parts = np.array_split(seeds, n_parts)
    cancelled = np.zeros(1, np.uint8)
    own = threading.local()
    unloading: list[Callable[[], Batch]] = []

    def grow(own_seeds: Words) -> tuple[Batch, int]:
        if not hasattr(own, "work"):
            own.work = new_workspace(ranks, target, rules)
        try:
            batch = unloading.pop()()
        except IndexError:
            batch = _new_batch(target, rules, len(parts[0]))
        while not grow_batch(
            ranks, target, bootstrap, rules, own_seeds, cancelled, own.work, batch
        ):
            if cancelled[0]:
                break
            batch = batch._replace(values=np.empty((4 * len(batch.values), batch.values.shape[1])))
        return batch, len(own_seeds)

    collector = _Collector(target, rules, len(seeds))
    if is_brief:  # too brief for Ctrl-C to matter, or to repay starting threads
        batches = (own for own in run_all(grow, parts, n_threads))
    else:
        batches = in_order(grow, parts, n_threads, on_exit=lambda: cancelled.fill(1))
    with contextlib.closing(batches):
        for batch, n_trees in batches:
            unloading.append(collector.reserve(batch, n_trees))
            on_progress(collector.n_trees)
    run_all(operator.call, unloading, 1 if is_brief else n_threads)
    return collector.trees()


def _tapering(seeds: Words, n_rows: int, n_cells: int, n_threads: int) -> Iterator[Words]:
    """Batches shrink towards the end, so that the threads finish together."""
    least, most = -(-_LEAST_BATCH_CELLS // n_cells), -(-_MOST_BATCH_ROWS // n_rows)
    while len(seeds):
        size = min(max(len(seeds) // (4 * n_threads), least), most)
        yield seeds[:size]
        seeds = seeds[size:]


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
    """Joins batches as they arrive, so that the forest is never in memory twice.

    It only gives out their places. The thread that next needs a batch copies its trees there.
    """

    def __init__(self, target: Target, rules: Rules, n_expected: int) -> None:
        self.n_trees = 0
        self._n_expected, self._n_shared = n_expected, target.n_classes
        self._has_subsets = rules.search != RANDOM and bool(rules.is_category.any())
        self._n_kept = len(_SUMMARY_TYPES) - (not summarises_splits(rules))  # `lines` comes last
        self._starts = np.zeros(n_expected + 1, np.int64)
        self._nodes = _Growing(np.empty(0, NODE))
        self._values = _Growing(np.eye(target.n_classes, target.n_classes or len(target.channels)))
        self._summaries = [_Growing(np.empty(0, dtype)) for dtype in _SUMMARY_TYPES]

    def reserve(self, batch: Batch, n_trees: int) -> Callable[[], Batch]:
        """Returns the job of copying the trees, which gives the batch back."""
        n_nodes, n_lines, n_summaries = batch.n_used.tolist()
        first, self.n_trees = self.n_trees, self.n_trees + n_trees
        share, n_shared = self.n_trees / self._n_expected, self._n_shared
        n_earlier = self._values.size - n_shared
        self._starts[first + 1 : self.n_trees + 1] = self._nodes.size + batch.stops[:n_trees]
        nodes = self._nodes.extend(n_nodes, share)
        values = self._values.extend(n_lines - n_shared, share)
        summaries = [own.extend(n_summaries, share) for own in self._summaries[: self._n_kept]]

        def unload() -> Batch:
            copy_nodes(batch.nodes[:n_nodes], n_shared, n_earlier, nodes)
            values[:] = batch.values[n_shared:n_lines]
            if self._n_kept == len(batch.summaries):
                batch.summaries.lines[:n_summaries] += n_earlier
            parts: tuple[NDArray[Any], ...] = batch.summaries
            for room, part in zip(summaries, parts, strict=False):
                if part[:n_summaries].any():  # pure leaves' impurities then take no memory
                    room[:] = part[:n_summaries]
            return batch

        return unload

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
    """Zeros that guess their final size. Room that is never written is never paged in.

    Room that was given out never moves, since a thread may be filling it.
    """

    def __init__(self, start: NDArray[Any]) -> None:
        self._start = self._array = start
        self._full: list[NDArray[Any]] = []
        self._n_before = 0  # in the full ones
        self.size = len(start)

    def extend(self, count: int, share_done: float) -> NDArray[Any]:
        first, self.size = self.size, self.size + count
        if self.size - self._n_before > len(self._array):
            initial = self._start
            item_bytes = initial.itemsize * math.prod(initial.shape[1:])
            guess = int(1.5 * (1 / share_done - 1) * (self.size - len(initial)))
            guess = min(guess, max(self.size, _FIRST_GUESS_BYTES // item_bytes))
            if self._array is not initial:
                self._full.append(self._array[: first - self._n_before])
                self._n_before = first
            shape = self.size - self._n_before + guess, *initial.shape[1:]
            self._array = np.zeros(shape, initial.dtype)
            if not self._full:
                self._array[:first] = initial
        return self._array[first - self._n_before : self.size - self._n_before]

    def filled(self) -> NDArray[Any]:
        last = self._array[: self.size - self._n_before]
        if not self._full:
            return last
        whole, parts, at = np.empty((self.size, *last.shape[1:]), last.dtype), self._full, 0
        while parts:  # each is freed as soon as it has been copied
            whole[at : at + len(parts[0])], at = parts[0], at + len(parts[0])
            del parts[0]
        whole[at:] = last
        return whole
