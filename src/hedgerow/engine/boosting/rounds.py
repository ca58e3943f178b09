"""Rounds of boosting: a tree for each output, in batches short enough for Ctrl-C."""

import contextlib
import functools
import math
import time
from collections.abc import Sequence

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.engine.boosting import state, team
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
from hedgerow.threads import beside

_BATCH_SECONDS = 0.1
_BATCH_LEAVES = 1 << 14
_LEAST_UNIT = 2.0**-900


class Booster:
    """One sequence of rounds. `shapes` has the loss's parameter for each output."""

    def __init__(self, rules: Rules, table: Table, rows: Rows, shapes: Floats, first_round: int):
        self._work = state.new_work(rules, table, rows, shapes, rules.max_leaves)
        self._n_outputs, self._first_tree = len(shapes), first_round * len(shapes)
        self._n_trees, self._batch_size = 0, 1
        self._batches: list[Grown] = []

    def helped(self) -> contextlib.AbstractContextManager[None]:
        """Within this, a thread for each further group of columns helps with the rounds."""
        work, nothing = self._work, state.new_grown(0, 1)
        _boost(0, 0, False, work, nothing)  # so that no helper is caught compiling
        helpers = [
            functools.partial(_boost, member, 0, False, work, nothing)
            for member in range(1, len(work.table.groups) - 1)
        ]
        return beside(helpers, functools.partial(team.dismiss, work.board))

    def advance(self, n_rounds: int) -> Floats:
        """Grow rounds. Returns the total fitted and held-out loss as it was before each."""
        losses, n_left = [], n_rounds * self._n_outputs
        most_trees = max(1, _BATCH_LEAVES // self._work.rules.max_leaves)
        while n_left:
            started, n_trees = time.perf_counter(), min(n_left, self._batch_size, most_trees)
            self._batches.append(trimmed(self._batch(n_trees, grows=True)))
            losses.append(self._batches[-1].losses)
            self._n_trees, n_left = self._n_trees + n_trees, n_left - n_trees
            pace = n_trees / (time.perf_counter() - started)
            self._batch_size = max(1, int(_BATCH_SECONDS * pace))
        return np.asarray(np.concatenate(losses).reshape(n_rounds, -1, 2).sum(axis=1))

    def losses(self) -> Floats:
        """The total fitted and held-out loss now."""
        return np.asarray(self._batch(self._n_outputs, grows=False).losses.sum(axis=0))

    def trees(self, n_rounds: int) -> Trees:
        """The trees of the first rounds."""
        return first_trees(self._batches, n_rounds * self._n_outputs)

    def _batch(self, n_trees: int, grows: bool) -> Grown:
        grown = state.new_grown(n_trees, self._work.rules.max_leaves if grows else 1)
        _boost(0, self._first_tree + self._n_trees, grows, self._work, grown)
        return grown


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
def _boost(member: int, first_tree: int, grows: bool, work: Work, grown: Grown) -> None:
    """Member 0 leads, and overwrites `grown`. The others help it."""
    if member:
        assist(member, work)
        return
    rules, rows, tree = work.rules, work.rows, work.tree
    orders = tree.orders[0]
    for line in range(len(grown.sizes)):
        output = begin_tree(work, first_tree + line)
        if rules.loss == HUBER:
            orders["shape"] = huber_width(rows, tree.shapes[output])
        if rules.loss == SOFTMAX and output == 0:
            run(NORMALISE, work)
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
