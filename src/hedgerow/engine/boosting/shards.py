"""A *shard* is some of a fit's rows, far from the leader, on which it has its steps done.

A request is a list of orders. The reply has sums of integers, which are added up in any order, and
sums of floats, which stay apart for each shard so that the leader can add them in one order.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs, Octets, Records
from hedgerow.engine.bins import Edges
from hedgerow.engine.boosting import state
from hedgerow.engine.boosting.state import Rules, Work
from hedgerow.engine.boosting.steps import GRADIENTS, MOVE, SEARCH, SUM_EXACTLY, TALLY, run
from hedgerow.engine.boosting.table import Roles, table_of_bins
from hedgerow.engine.compiling import inline, kernel


class Layout(NamedTuple):
    """What all the shards of a fit have in common."""

    rules: Rules  # `max_leaves` also counts those that the leader tries and drops
    shapes: Floats
    edges: Edges
    roles: Roles
    firsts: Longs  # where each of the user's columns starts in the leader's histograms, or -1
    n_bins: int  # in one of those
    count_bits: int


class Request(NamedTuple):
    orders: Records
    toggles: Octets  # of all the moves, end to end
    values: Floats  # of the leaves, for an order to add a tree

    def unanswered(self) -> "Request":
        """With the same effect on the rows, and no histograms."""
        orders = self.orders[self.orders["step"] != SUM_EXACTLY]
        orders["lists"] = False
        return self._replace(orders=orders)


class Reply(NamedTuple):
    histograms: Longs  # (move that lists, gradient or mass, bin)
    blocks: Records  # by shard, after an order to find the gradients
    exact: Floats  # (shard, leaf, gradient or hessian or weight), after one to sum exactly


def new_shard(
    layout: Layout, bins: Sequence[Octets], targets: Floats, weights: Floats | None
) -> Work:
    """From batches of rows that have been binned. Its scores are zero."""
    table = table_of_bins(bins, layout.edges, layout.roles, np.flatnonzero(layout.firsts >= 0))
    scores = np.zeros((len(layout.shapes), 1))
    rows = state.new_rows(len(targets), targets, weights, scores, layout.rules.loss, most_blocks=1)
    rows = rows._replace(count_bits=layout.count_bits)
    return state.new_work(layout.rules, table, rows, layout.shapes, n_kept=1)


def answer(layout: Layout, request: Request, shards: Iterable[Work]) -> Reply:
    """One shard takes all the orders before the next does, and so stays in the cache."""
    orders, steps = request.orders, request.orders["step"]
    histograms = np.zeros((np.sum(orders["lists"] & (steps == MOVE)), 2, layout.n_bins), np.int64)
    n_blocks, n_summed = int(GRADIENTS in steps), orders["n_leaves"][steps == SUM_EXACTLY].sum()
    blocks, exact = [], []
    for shard in shards:
        shard.tree.values[: len(request.values)] = request.values
        _follow(shard, orders, request.toggles, layout.firsts, histograms)
        blocks.append(shard.rows.blocks[:n_blocks])
        exact.append(shard.tree.exact[0, :n_summed])
    return Reply(histograms, np.concatenate(blocks, dtype=state.BLOCK), np.array(exact))


def joined(replies: Sequence[Reply]) -> Reply:
    histograms, blocks, exact = zip(*replies, strict=True)
    return Reply(
        functools.reduce(np.add, histograms),
        np.concatenate(blocks, dtype=state.BLOCK),
        np.concatenate(exact),
    )


@kernel
def _follow(work: Work, given: Records, toggles: Octets, firsts: Longs, histograms: Longs) -> None:
    """Carry out the orders, and add to a histogram for each move that lists its rows."""
    tree, n_toggles, n_listed = work.tree, 0, 0
    for at in range(len(given)):
        tree.orders[0] = given[at]
        orders = tree.orders[0]
        if orders["step"] == MOVE:
            for toggle in range(orders["n_toggles"]):
                tree.toggles[toggle] = toggles[n_toggles + toggle]
            n_toggles += orders["n_toggles"]
        run(orders["step"], work)
        if orders["step"] == MOVE and orders["lists"]:
            _add_histogram(work, firsts, histograms[n_listed])
            n_listed += 1


@inline
def _add_histogram(work: Work, firsts: Longs, total: Longs) -> None:
    """Of the listed rows. Each shard bundles its columns in its own way, so each is copied over."""
    orders, runs, tally = work.tree.orders[0], work.listing.runs, work.histograms.tallies[0]
    orders["n_moved"], orders["n_tallies"] = runs[0, 1] - runs[0, 0], 1
    if not orders["n_moved"]:
        return
    run(TALLY, work)
    leaf = work.tree.leaves[orders["moved_to"]]
    leaf["gradient"] = leaf["mass"] = 0
    for code in range(work.table.n_codes[0]):  # each row has one code in the first bundle
        leaf["gradient"] += tally[2 * code]
        leaf["mass"] += tally[2 * code + 1]
    run(SEARCH, work)  # no leaf is open here, so this only sums the tally up
    for column in work.table.columns:
        for line in range(2):
            own = work.histograms.kept[0, line, column["first"] :]
            target = total[line, firsts[column["index"]] :]
            for at in range(np.uint64(column["n_bins"] + 1)):
                target[at] += own[at]
