"""The steps of a tree that threads share. Each is cut into tasks by rows, columns or leaves."""

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.engine.boosting import team
from hedgerow.engine.boosting.cuts import best_split
from hedgerow.engine.boosting.gradients import add_tree, find_gradients, normalise
from hedgerow.engine.boosting.histograms import subtract, sum_up, tally_rows
from hedgerow.engine.boosting.moving import move_rows
from hedgerow.engine.boosting.quantiles import huber_centre, is_in_bag, quantile, weight_of
from hedgerow.engine.boosting.state import HUBER, Rows, Tree, Work, rows_in
from hedgerow.engine.boosting.table import Table
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.lanes import item

NORMALISE, GRADIENTS, SUM_EXACTLY, ADD_TREE, MOVE, TALLY, SEARCH, CENTRE_LEAVES = range(8)

_PIECE_ROWS = 8192  # so that a quicker core can take more of a large leaf


@inline
def run(step: int, work: Work) -> None:
    """As the leader: have the step done, and return when it is."""
    by_columns = step in (TALLY, SEARCH)
    n_tasks = work.table.n_members if by_columns else len(work.listing.runs)
    ticket = team.post(work.board, step, n_tasks)
    _do_tasks(ticket, 0, n_tasks, work)
    team.await_tasks(work.board, n_tasks, ticket)


@inline
def assist(member: int, work: Work) -> None:
    """As a helper: take part in steps until dismissed."""
    ticket = team.next_ticket(work.board, 0)
    while ticket != team.DISMISSED:
        if member < team.step_and_tasks(ticket)[1]:
            _do_tasks(ticket, member, member + 1, work)
        ticket = team.next_ticket(work.board, ticket)


@helper
def _do_tasks(ticket: int, first_task: int, stop_task: int, work: Work) -> None:
    rules, table, rows, listing, _, tree, board = work
    (step, n_tasks), orders = team.step_and_tasks(ticket), tree.orders[0]
    for task in range(first_task, stop_task):
        if not team.claim(board, task, ticket):
            continue
        if step == MOVE:
            move_rows(table.by_column[orders["line"]], tree.toggles, orders, rows, listing, task)
        elif step in (TALLY, SEARCH):
            n_turns = len(tree.found) // n_tasks
            for group in range(task * n_turns, (task + 1) * n_turns):
                _measure(step, work, task, group)
        elif step == CENTRE_LEAVES:
            _centre_leaves(rules.loss, rows, tree, task, n_tasks)
        else:
            first_block, stop_block = team.share(task, n_tasks, len(rows.blocks))
            if step == NORMALISE:
                place, n_crews = orders["piece"] * n_tasks + task, 1 + orders["n_other_crews"]
                first_block, stop_block = team.share(place, n_crews * n_tasks, len(rows.blocks))
            for block in range(first_block, stop_block):
                if step == NORMALISE:
                    normalise(rows, block)
                elif step == ADD_TREE:
                    add_tree(rows, orders, tree.values, block)
                else:
                    find_gradients(rules, rows, orders, block, step == SUM_EXACTLY)
                if step == GRADIENTS:
                    _bring_stand_ins(table, rows, orders["output"], block)
                if step == SUM_EXACTLY:
                    _sum_by_leaf(rows, block, tree.exact[block, : orders["n_leaves"]])
        team.finish(board, task, ticket)


@inline
def _measure(step: int, work: Work, task: int, group: int) -> None:
    """A large leaf is tallied by rows, in a step of its own, and a small one by columns."""
    rules, table, rows, listing, histograms, tree, board = work
    orders, n_tasks = tree.orders[0], table.n_members
    leaf, n_listed = tree.leaves[orders["moved_to"]], orders["n_moved"]
    piece, n_pieces, groups = 0, 0 if orders["n_tallies"] else 1, (group, group + 1)
    if step == TALLY:
        piece, n_pieces, groups = task, max(n_tasks, n_listed // _PIECE_ROWS), (0, n_tasks)
    while piece < n_pieces:
        part = team.share(piece, n_pieces, n_listed)
        tally_rows(table, rows.sums, listing, part, groups, histograms, task)
        piece = team.next_piece(board) if n_pieces > n_tasks else n_pieces
    if step == SEARCH:
        kept = histograms.kept[min(orders["moved_to"], len(histograms.kept) - 1)]
        sum_up(table, group, task, orders["n_tallies"], leaf, histograms.tallies, kept)
        if orders["subtracts"]:
            subtract(table, group, kept, histograms.kept[orders["leaf"]])
        for child in range(1 + orders["subtracts"]):
            best_split(rules, table, tree, histograms, rows.count_bits, group, child)


@inline
def _bring_stand_ins(table: Table, rows: Rows, output: int, block: int) -> None:
    """Put this output's stand-ins in their columns' places. The first block moves the records."""
    for at, (place, bundle) in enumerate(table.stand_in_places):
        bins, codes = table.by_column[table.stand_ins[output, at]["line"]], table.by_row[bundle:]
        for row in range(rows.bounds[block], min(rows.bounds[block + 1], rows.n_fitted)):
            codes[np.uint64(row * len(table.n_codes))] = item(bins, row)
        if block == 0:
            table.columns[place] = table.stand_ins[output, at]


@inline
def _sum_by_leaf(rows: Rows, block: int, sums: Floats) -> None:
    for leaf in range(len(sums)):
        sums[leaf, 0] = sums[leaf, 1] = sums[leaf, 2] = 0.0
    for row in range(rows.bounds[block], rows.bounds[block + 1]):
        leaf = rows.leaf_of[row]
        sums[leaf, 0] += rows.pairs[2 * row]
        sums[leaf, 1] += rows.pairs[2 * row + 1]
        sums[leaf, 2] += weight_of(rows, row) * is_in_bag(rows, row)


@inline
def _centre_leaves(loss: int, rows: Rows, tree: Tree, task: int, n_tasks: int) -> None:
    orders = tree.orders[0]
    for number in range(task, orders["n_leaves"], n_tasks):
        leaf = tree.leaves[number]
        stop = leaf["first"] + rows_in(leaf["mass"], rows.count_bits)
        pairs = rows.pairs[2 * leaf["first"] : 2 * stop]
        if not len(pairs):
            tree.values[number] = 0.0
        elif loss == HUBER:
            tree.values[number] = huber_centre(pairs, orders["shape"])
        else:
            tree.values[number] = quantile(pairs, orders["shape"])
