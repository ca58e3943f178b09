"""Rounds of boosting: a tree for each output, in batches short enough for Ctrl-C."""

import contextlib
import functools
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.engine.boosting import crews, state, team
from hedgerow.engine.boosting.growing import grow_tree
from hedgerow.engine.boosting.leaves import value_leaves
from hedgerow.engine.boosting.quantiles import huber_width
from hedgerow.engine.boosting.state import HUBER, SOFTMAX, Grown, Rows, Rules, Work
from hedgerow.engine.boosting.steps import ADD_TREE, GRADIENTS, NORMALISE, assist, run
from hedgerow.engine.boosting.table import Table
from hedgerow.engine.compiling import inline, kernel
from hedgerow.engine.elementary import WHOLE_BITS
from hedgerow.engine.nodes import LEAF_TAG, NODE, SUBSET, Summaries, Trees
from hedgerow.engine.randomness import GOLDEN_RATIO, scrambled
from hedgerow.threads import beside, run_all

_BATCH_SECONDS = 0.1
_BATCH_LEAVES = 1 << 14
_LEAST_UNIT = 2.0**-900


class _Jobs(NamedTuple):
    """Of one batch of trees."""

    queue: Longs
    stop: int
    n_pieces: int
    first_tree: int
    grows: bool  # or else it only measures the loss


class Booster:
    """One sequence of rounds. `shapes` has the loss's parameter for each output."""

    def __init__(
        self,
        rules: Rules,
        table: Table,
        rows: Rows,
        shapes: Floats,
        first_round: int,
        n_crews: int = 1,
    ) -> None:
        first = state.new_work(rules, table, rows, shapes, rules.max_leaves)
        self._crews = [first, *(state.new_crew(first) for _ in range(n_crews - 1))]
        for work in self._crews:
            work.tree.orders["n_other_crews"] = n_crews - 1
        self._max_leaves, self._n_pieces = rules.max_leaves, n_crews * (rules.loss == SOFTMAX)
        self._n_outputs, self._first_tree = len(shapes), first_round * len(shapes)
        self._n_trees, self._batch_size = 0, n_crews
        self._batches: list[Grown] = []

    def helped(self) -> contextlib.AbstractContextManager[None]:
        """Within this, a thread for each further group of columns helps each crew."""
        nothing = self._jobs(0, grows=False), state.new_grown(0, 1)
        boost_trees(0, self._crews[0], *nothing)  # so that no helper is caught compiling
        helpers = [
            functools.partial(boost_trees, member, work, *nothing)
            for work in self._crews
            for member in range(1, work.table.n_members)
        ]
        return beside(helpers, lambda: team.dismiss(*(work.board for work in self._crews)))

    def advance(self, n_rounds: int) -> Floats:
        """Grow rounds. Returns the total fitted and held-out loss as it was before each."""
        losses, n_left = [], n_rounds * self._n_outputs
        most_trees = max(len(self._crews), _BATCH_LEAVES // self._max_leaves)
        while n_left:
            started, n_trees = (
                time.perf_counter(),
                min(n_left, self._even(min(self._batch_size, most_trees))),
            )
            self._batches.append(trimmed(self._batch(n_trees, grows=True)))
            losses.append(self._batches[-1].losses)
            self._n_trees, n_left = self._n_trees + n_trees, n_left - n_trees
            pace = n_trees / (time.perf_counter() - started)
            self._batch_size = max(len(self._crews), int(_BATCH_SECONDS * pace))
        return np.asarray(np.concatenate(losses).reshape(n_rounds, -1, 2).sum(axis=1))

    def losses(self) -> Floats:
        """The total fitted and held-out loss now."""
        return np.asarray(self._batch(self._n_outputs, grows=False).losses.sum(axis=0))

    def trees(self, n_rounds: int) -> Trees:
        """The trees of the first rounds."""
        return first_trees(self._batches, n_rounds * self._n_outputs)

    def _even(self, n_trees: int) -> int:
        """As many or fewer, so that no crew is left idle: up to a round's end, or whole turns."""
        n_past_round = (self._n_trees + n_trees) % self._n_outputs
        return n_trees - (n_past_round if n_past_round < n_trees else n_trees % len(self._crews))

    def _batch(self, n_trees: int, grows: bool) -> Grown:
        jobs = self._jobs(n_trees, grows)
        grown = state.new_grown(n_trees, self._max_leaves if grows else 1)

        def lead(work: Work) -> None:
            try:
                boost_trees(0, work, jobs, grown)
            except IndexError:  # under bounds checks. The other crews would wait for ever.
                crews.abandon(jobs.queue, jobs.stop)
                raise

        run_all(lead, self._crews, len(self._crews))
        return grown

    def _jobs(self, n_trees: int, grows: bool) -> _Jobs:
        tree = self._first_tree + self._n_trees
        first, stop = (
            crews.first_job_of(own, self._n_outputs, self._n_pieces)
            for own in (tree, tree + n_trees)
        )
        return _Jobs(crews.new_queue(first), stop, self._n_pieces, tree, grows)


def trimmed(grown: Grown) -> Grown:
    """Only the nodes in use, and the figures of the leaves, end to end."""
    is_used = np.arange(grown.nodes.shape[1]) < grown.sizes[:, None]
    is_leaf = is_used & (grown.nodes["jump"] == 0)
    return grown._replace(nodes=grown.nodes[is_used], figures=grown.figures[is_leaf])


def first_trees(batches: Sequence[Grown], n_trees: int) -> Trees:
    """Of batches that have been trimmed."""
    all_nodes, all_figures, all_sizes, _ = zip(*batches, strict=True)
    sizes = np.concatenate(all_sizes)[:n_trees]
    starts = np.concatenate([[0], np.cumsum(sizes)])
    nodes = np.concatenate(all_nodes, dtype=NODE)[: starts[-1]]
    n_leaves = (len(nodes) + len(sizes)) // 2
    n_rows, weights, values = (
        np.concatenate([figures[name] for figures in all_figures])[:n_leaves]
        for name in ("n_rows", "weight", "value")
    )
    nodes["word"][nodes["jump"] == 0] = LEAF_TAG | np.arange(n_leaves, dtype=np.uint64)
    no_lines = np.empty(0, np.int64)
    summaries = Summaries(n_rows.astype(np.int32), weights, np.zeros(n_leaves), no_lines)
    has_subsets = bool((nodes["test"] & SUBSET).any())
    return Trees(starts, nodes, values[:, None].copy(), summaries, has_subsets)


@kernel
def boost_trees(member: int, work: Work, jobs: _Jobs, grown: Grown) -> None:
    """Member 0 leads its crew, and overwrites its trees' lines of `grown`. The others help it."""
    if member:
        assist(member, work)
        return
    job = crews.take_job(jobs.queue)
    while job < jobs.stop:
        piece, number = crews.begin_job(jobs.queue, job, len(work.tree.shapes), jobs.n_pieces)
        if piece >= 0:
            work.tree.orders[0]["piece"] = piece
            run(NORMALISE, work)
        else:
            _make_tree(work, number, jobs.grows, grown, number - jobs.first_tree)
        crews.finish_job(jobs.queue)
        job = crews.take_job(jobs.queue)


@inline
def _make_tree(work: Work, number: int, grows: bool, grown: Grown, line: int) -> None:
    output = begin_tree(work, number)
    if work.rules.loss == HUBER:
        work.tree.orders[0]["shape"] = huber_width(work.rows, work.tree.shapes[output])
    while True:  # once, unless the last round's units no longer suit
        run(GRADIENTS, work)
        if add_blocks(work, grown.losses[line]):
            break
    if grows:
        nodes, figures = grown.nodes[line], grown.figures[line]
        n_leaves = grow_tree(work, nodes, figures)
        value_leaves(work, n_leaves, nodes, figures)
        grown.sizes[line] = 2 * n_leaves - 1
        run(ADD_TREE, work)


@inline
def begin_tree(work: Work, number: int) -> int:
    """Overwrite the orders that hold for the whole tree. Returns its output."""
    tree, n_outputs = work.tree, len(work.tree.shapes)
    orders, output = tree.orders[0], number % n_outputs
    salt = np.uint64(number // n_outputs + 1) * GOLDEN_RATIO
    orders["output"], orders["salt"] = output, scrambled(work.rules.seed + salt)
    orders["shape"] = tree.shapes[output]
    orders["gradient_unit"], orders["hessian_unit"] = tree.units[output, 0], tree.units[output, 1]
    return output


@inline
def add_blocks(work: Work, losses: Floats) -> bool:
    """Overwrite the root's sums and the losses. Returns False if it had to change the units."""
    rows, root, orders = work.rows, work.tree.leaves[0], work.tree.orders[0]
    units = work.tree.units[orders["output"]]
    magnitudes = hessians = losses[0] = losses[1] = 0.0
    root["gradient"] = root["mass"] = 0
    for block in rows.blocks:
        root["gradient"] += block["gradient"]
        root["mass"] += block["mass"]
        magnitudes, hessians = magnitudes + block["magnitudes"], hessians + block["hessians"]
        losses[0] += block["fitted_loss"]
        losses[1] += block["held_loss"]
    gradient_unit = _unit(magnitudes, WHOLE_BITS, units[0])
    hessian_unit = _unit(hessians, min(WHOLE_BITS, 63 - rows.count_bits), units[1])
    is_kept = gradient_unit == units[0] and hessian_unit == units[1]
    units[0] = orders["gradient_unit"] = gradient_unit
    units[1] = orders["hessian_unit"] = hessian_unit
    return bool(is_kept)


@inline
def _unit(total: float, n_bits: int, unit: float) -> float:
    """A power of two in which the total nearly fills the bits: the present one, if that does."""
    if not 0 < total < np.inf or 0.125 <= total / unit / (1 << n_bits) < 0.9:
        return unit
    return max(math.ldexp(1.0, math.frexp(total)[1] + 1 - n_bits), _LEAST_UNIT)
