"""Boosting on shards, with few questions to them for each tree.

In memory, a tree grows by one split at a time. Here that would be a round trip for each, so the
leader *explores* in waves: it has the shards make all the splits that the tree would take on what
is known so far. A later find may crowd some of those out. The result is the same tree.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hedgerow.engine.arrays import Floats, Longs, Octets, Records
from hedgerow.engine.bins import Edges
from hedgerow.engine.boosting import growing, leaves, rounds, state
from hedgerow.engine.boosting.cuts import best_split
from hedgerow.engine.boosting.shards import Layout, Reply, Request
from hedgerow.engine.boosting.state import SOFTMAX, Grown, Rules, Work, rows_in
from hedgerow.engine.boosting.steps import ADD_TREE, GRADIENTS, MOVE, NORMALISE, SUM_EXACTLY
from hedgerow.engine.boosting.table import Roles, Table
from hedgerow.engine.compiling import kernel
from hedgerow.engine.nodes import Trees

MAX_ROWS = 2**31 - 1
_EXPLORED_FOR_EACH_LEAF = 3
MAX_LEAVES = state.MAX_LEAVES // _EXPLORED_FOR_EACH_LEAF
_LIKELY = 0.6  # of the least gain in the last tree. A split that gains less waits.

_begin_tree, _add_blocks = kernel(rounds.begin_tree), kernel(rounds.add_blocks)
_plant_root, _split_leaf = kernel(growing.plant_root), kernel(growing.split_leaf)
_needs_floats, _write_values = kernel(leaves.needs_floats), kernel(leaves.write_values)


@dataclass(eq=False)
class _Node:
    leaf: Records
    number: int  # that its rows carry on the shards
    split: Records | None = None
    gain: float = 0.0
    histogram: Longs | None = None
    children: tuple["_Node", ...] = ()  # the one that keeps the number, and the one that moves


class Leader:
    """`table` has only the columns and their edges. There are at most `n_rows` in the shards."""

    def __init__(
        self,
        rules: Rules,
        table: Table,
        shapes: Floats,
        n_rows: int,
        is_weighted: bool,
        ask: Callable[[Request], Reply],
        most_histograms: Callable[[], int],
    ) -> None:
        weights = np.ones(1) if is_weighted else None
        rows = state.new_rows(1, np.zeros(1), weights, np.zeros((len(shapes), 1)), rules.loss)
        rows = rows._replace(count_bits=n_rows.bit_length())
        self._work = state.new_work(rules, table, rows, shapes, n_kept=2)
        self._ask, self._most_histograms, self._n_rows = ask, most_histograms, n_rows
        self._n_numbers = _EXPLORED_FOR_EACH_LEAF * rules.max_leaves
        self._bars = np.zeros(len(shapes))
        self._orders: list[Records] = []
        self._toggles: list[Octets] = []
        self._values = np.empty(0)
        self._grown: list[Grown] = []

    def layout(self, edges: Edges, roles: Roles) -> Layout:
        rules, table, rows, _, _, tree, _ = self._work
        firsts = np.full(len(roles.directions), -1)
        firsts[table.columns["index"]] = table.columns["first"]
        n_bins, rules = int(table.groups[-1]["first"]), rules._replace(max_leaves=self._n_numbers)
        return Layout(rules, tree.shapes, edges, roles, firsts, n_bins, rows.count_bits)

    def start_from(self, baseline: Floats) -> None:
        """As a tree of one leaf for each output."""
        for output in range(len(baseline)):
            self._work.tree.orders[["output", "n_leaves"]] = output, 1
            self._values = baseline[output : output + 1]
            self._order(ADD_TREE)
            self._send()

    def advance(self, n_rounds: int) -> None:
        for _ in range(n_rounds * len(self._bars)):
            grown = state.new_grown(1, self._work.rules.max_leaves)
            root = self._measure_root(grown.losses[0])
            n_explored = self._explore(root, grown)
            self._finish(root, n_explored, grown)
            self._grown.append(rounds.trimmed(grown))

    def trees(self, n_rounds: int) -> Trees:
        return rounds.first_trees(self._grown, n_rounds * len(self._bars))

    def _measure_root(self, losses: Floats) -> _Node:
        """The same trip takes the last tree's values to the rows."""
        work, tree = self._work, self._work.tree
        if _begin_tree(work, len(self._grown)) == 0 and work.rules.loss == SOFTMAX:
            self._order(NORMALISE)
        while True:
            self._order(GRADIENTS)
            tree.orders[["line", "n_toggles"]], tree.toggles[0] = (0, 1), 0
            self._order_move(0, 0, 1.0, lists=len(work.table.columns) > 0)
            reply = self._send()
            if _add_blocks(work._replace(rows=work.rows._replace(blocks=reply.blocks)), losses):
                break
        _plant_root(work)
        root = _Node(tree.leaves[:1].copy(), 0)
        for histogram in reply.histograms:
            self._search(root, histogram)
        return root

    def _explore(self, root: _Node, grown: Grown) -> int:
        """Until every split of the tree has been made. Returns how many leaves the shards have."""
        n_leaves, n_explored = self._work.rules.max_leaves, 1
        bar = self._bars[self._output] / self._gain_unit
        while waiting := [own for own in self._best_first(root) if not own[0].children]:
            # The first of them is sure to stay, so room is kept for taking those one at a time.
            room = min(self._most_histograms(), self._n_numbers - n_leaves - n_explored)
            wave = ([own for own in waiting if own[0].gain >= bar] or waiting)[: max(1, room)]
            measured = []
            for node, _, new in wave:
                # Nothing below the tree's last split can be wanted.
                if self._split(node, n_explored, new + 1 < n_leaves, grown):
                    measured.append(node)
                n_explored += 1
            for node, moved in zip(
                measured, self._send().histograms if measured else (), strict=True
            ):
                self._search(node.children[0], node.histogram - moved)
                self._search(node.children[1], moved)
                node.histogram = None
        return n_explored

    def _best_first(self, root: _Node) -> Iterator[tuple[_Node, int, int]]:
        """The splits that growth in memory would make, each with its leaf and its new leaf."""
        queue = [(-root.gain, 0, root)]
        for new in range(1, self._work.rules.max_leaves):
            if not queue or not queue[0][0] < 0:
                return
            _, number, node = heapq.heappop(queue)
            yield node, number, new
            for child, own in zip(node.children, (number, new), strict=False):
                heapq.heappush(queue, (-child.gain, own, child))

    def _split(self, node: _Node, new: int, may_go_on: bool, grown: Grown) -> bool:
        """Order the move. Returns whether a histogram will come of it."""
        work, tree = self._work, self._work.tree
        tree.leaves[:1], tree.splits[:1] = node.leaf, node.split
        tree.leaves["node"][0] = 0
        _split_leaf(work, 0, 1, grown.nodes[0], grown.figures[0])
        kept, moved = tree.leaves[:1].copy(), tree.leaves[1:2].copy()
        node.children = _Node(kept, node.number), _Node(moved, new)
        lists = may_go_on and bool(tree.leaves["is_open"][:2].any())
        n_moved = rows_in(int(moved["mass"][0]), work.rows.count_bits)
        self._order_move(node.number, new, n_moved / self._n_rows, lists)
        return lists

    def _search(self, node: _Node, histogram: Longs) -> None:
        work, tree = self._work, self._work.tree
        tree.leaves[:1], work.histograms.kept[0, :, : histogram.shape[1]] = node.leaf, histogram
        _search_first_leaf(work)
        node.split, node.gain = tree.found[0, :1].copy(), float(tree.found["gain"][0, 0])
        node.histogram = histogram if node.gain > 0 else None

    def _finish(self, root: _Node, n_explored: int, grown: Grown) -> None:
        """Write the tree, and order its values added to the scores."""
        work, tree = self._work, self._work.tree
        nodes, figures, tips = grown.nodes[0], grown.figures[0], [root]
        tree.leaves[:1], least_gain = root.leaf, np.inf
        for node, number, new in self._best_first(root):
            tree.splits[number : number + 1], least_gain = node.split, min(least_gain, node.gain)
            _split_leaf(work, number, new, nodes, figures)
            tips[number] = node.children[0]
            tips.append(node.children[1])
        is_full = len(tips) == work.rules.max_leaves
        self._bars[self._output] = _LIKELY * least_gain * self._gain_unit if is_full else 0.0
        leaf_of = _owners(tips, n_explored)

        tree.orders["n_leaves"], grown.sizes[0] = n_explored, 2 * len(tips) - 1
        if sums_floats := _needs_floats(work, len(tips)):
            self._order(SUM_EXACTLY)
            tree.exact[:] = 0.0
            np.add.at(tree.exact[0], leaf_of, self._send().exact.sum(axis=0))
        _write_values(work, len(tips), sums_floats, nodes, figures)
        self._values = tree.values[leaf_of]
        self._order(ADD_TREE)

    @property
    def _output(self) -> int:
        return int(self._work.tree.orders["output"][0])

    @property
    def _gain_unit(self) -> float:
        gradient_unit, hessian_unit = self._work.tree.units[self._output].tolist()
        return float(gradient_unit / hessian_unit * gradient_unit) or 1.0

    def _order(self, step: int) -> None:
        self._work.tree.orders["step"] = step
        self._orders.append(self._work.tree.orders.copy())

    def _order_move(self, leaf: int, moved_to: int, share: float, lists: bool) -> None:
        orders, toggles = self._work.tree.orders, self._work.tree.toggles
        orders[["leaf", "moved_to", "share_moved", "lists"]] = leaf, moved_to, share, lists
        self._toggles.append(toggles[: orders["n_toggles"][0]].copy())
        self._order(MOVE)

    def _send(self) -> Reply:
        orders = np.concatenate(self._orders, dtype=state.ORDERS)
        request = Request(
            orders, np.concatenate([*self._toggles, np.empty(0, np.uint8)]), self._values
        )
        self._orders, self._toggles, self._values = [], [], np.empty(0)
        return self._ask(request)


def _owners(tips: Sequence[_Node], n_explored: int) -> Longs:
    """For each leaf on the shards, the tree's leaf that it is a part of."""
    owners = np.empty(n_explored, np.int64)
    for number, tip in enumerate(tips):
        below = [tip]
        for node in below:
            owners[node.number] = number
            below += node.children
    return owners


@kernel
def _search_first_leaf(work: Work) -> None:
    """Overwrite `tree.found[0, 0]`, from leaf 0 and its histogram."""
    rules, table, rows, _, histograms, tree, _ = work
    tree.orders[0]["leaf"] = tree.orders[0]["moved_to"] = 0
    growing.draw_columns(tree, rules.max_columns)
    best_split(rules, table, tree, histograms, rows.count_bits, 0, 0)
