"""Handing a node's list down to its children, and reading one column of it."""

import numpy as np

from hedgerow.engine.arrays import Floats, Ints, Record, Records, signed, unsigned
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.lanes import item, read_word
from hedgerow.engine.multiway.state import Items, Lists, Sample
from hedgerow.engine.ranks import DENSE, Ranks
from hedgerow.engine.sorting import sort


@helper
def _read_ranks(ranks: Ranks, index: int, rows: Ints, keys: Ints, scattered: Ints) -> None:
    column = ranks.columns[index]
    cells, shift, mask = ranks.cells[column["first_byte"] :], column["shift"], column["mask"]
    if column["n_entries"] == DENSE:
        for at in range(len(rows)):
            keys[at] = read_word(cells, rows[at] << shift) & mask
        return
    stored = ranks.entry_rows[column["first_entry"] : column["first_entry"] + column["n_entries"]]
    for entry, row in enumerate(stored):
        scattered[row] = (read_word(cells, entry << shift) & mask) + 1
    for at, row in enumerate(rows):
        keys[at] = scattered[row] - 1 if scattered[row] else column["zero_rank"]
    for row in stored:
        scattered[row] = 0


@helper
def divide(ranks: Ranks, nodes: Records, index: int, lists: Lists) -> None:
    """Sort the node's list by child, with gaps last, and give each child its part and share."""
    node = nodes[index]
    children = nodes[node["first_child"] : node["first_child"] + node["n_children"]]
    rows, weights = lists.rows[node["start"] : node["stop"]], lists.weights[node["start"] :]
    keys, cursors, gap = lists.keys, lists.cursors, ranks.columns[node["column"]]["n_values"]
    _read_ranks(ranks, node["column"], rows, keys, lists.scattered)
    for child in range(len(children) + 1):
        cursors[child] = 0
    for at in range(len(rows)):
        keys[at] = len(children) if keys[at] == gap else _child_of(children, keys[at])
        cursors[unsigned(keys[at])] += 1
        lists.spare_rows[at], lists.spare_weights[at] = rows[at], weights[at]

    start = 0
    for child in range(len(children) + 1):
        cursors[child], start = start, start + cursors[child]
    for at in range(len(rows)):
        to = unsigned(cursors[unsigned(keys[at])])
        cursors[unsigned(keys[at])] = to + 1
        rows[to], weights[to] = lists.spare_rows[at], lists.spare_weights[at]

    node["gaps"], start, known = node["start"] + cursors[len(children) - 1], 0, 0.0
    for place, child in enumerate(children):
        child["start"], child["stop"] = node["start"] + start, node["start"] + cursors[place]
        child["share"] = (
            _total(weights[start : cursors[place]]) if node["gaps"] < node["stop"] else 0.0
        )
        start, known = cursors[place], known + child["share"]
    for child in children:
        child["share"] = child["share"] / known if known else 1 / len(children)


@inline
def _child_of(children: Records, rank: int) -> int:
    child = 0
    if children[0]["group"]:
        for place in range(1, len(children)):
            child += place * signed(children[place]["group"] >> np.uint64(rank) & np.uint64(1))
        return child
    n_left = len(children)
    while n_left > 1:
        half = n_left >> 1
        child += half * (children[unsigned(child + half)]["low"] <= rank)
        n_left -= half
    return child


@inline
def _total(weights: Floats) -> float:
    total = 0.0
    for weight in weights:
        total += weight
    return total


@helper
def inherit(nodes: Records, index: int, lists: Lists) -> bool:
    """Complete a child's list with its share of its parent's gaps. False if there is no room."""
    node, parent = nodes[index], nodes[nodes[index]["parent"]]
    node["top"] = at = parent["top"]
    if parent["gaps"] == parent["stop"] or node["share"] == 0:
        return True
    if at + node["stop"] - node["start"] + parent["stop"] - parent["gaps"] > len(lists.rows):
        return False
    own, gaps = (node["start"], node["stop"], 1.0), (parent["gaps"], parent["stop"], node["share"])
    for start, stop, share in (own, gaps):
        for source in range(start, stop):
            lists.rows[at], lists.weights[at] = lists.rows[source], share * lists.weights[source]
            at += 1
    node["start"], node["stop"], node["top"] = parent["top"], at, at
    return True


@helper
def tally(classes: Ints, node: Record, lists: Lists, sums: Floats) -> tuple[float, float]:
    """Overwrite `sums` with each class's cases. Returns all of them, and a leaf's errors."""
    for own in range(len(sums)):
        sums[own] = 0.0
    for at in range(node["start"], node["stop"]):
        sums[unsigned(item(classes, item(lists.rows, at)))] += item(lists.weights, at)
    weight = most = 0.0
    for cases in sums:
        weight, most = weight + cases, max(most, cases)
    return weight, weight - most


@inline
def is_last_child(nodes: Records, index: int) -> bool:
    parent = nodes[nodes[index]["parent"]]
    return bool(index == parent["first_child"] + parent["n_children"] - 1)


@helper
def read_items(
    sample: Sample, node: Record, column: int, n_classes: int, lists: Lists, items: Items
) -> int:
    """Overwrite `items`, and return how many there are: none if the column is constant here."""
    rows, weights = lists.rows[node["start"] : node["stop"]], lists.weights[node["start"] :]
    keys, gap = lists.keys[: len(rows)], sample.ranks.columns[column]["n_values"]
    _read_ranks(sample.ranks, column, rows, keys, lists.scattered)
    low, high = gap, np.int32(0)
    for at in range(len(keys)):
        low, high = min(low, keys[at]), max(high, np.int32(0) if keys[at] == gap else keys[at])
    if low >= high:
        return 0

    n_items, n_cells = 0, (high - low + 1) * n_classes
    if n_cells <= min(4 * len(rows), len(items.cells)):
        for at in range(len(keys)):
            if keys[at] != gap:
                cell = (keys[at] - low) * n_classes + item(sample.classes, rows[at])
                items.cells[unsigned(cell)] += weights[at]
        for rank in range(low, high + 1):
            cells = items.cells[(rank - low) * n_classes :]
            for own in range(n_classes):
                to = unsigned(n_items)
                items.ranks[to], items.classes[to], items.weights[to] = rank, own, cells[own]
                n_items, cells[own] = n_items + (cells[own] > 0), 0.0
        return n_items

    for at in range(len(keys)):
        items.sorter.keys[0, at] = keys[at]
    for at in items.sorter.positions[sort(items.sorter, len(keys)), : len(keys)]:
        to, rank = unsigned(n_items), item(keys, at)
        items.ranks[to], items.weights[to] = rank, item(weights, at)
        items.classes[to] = item(sample.classes, item(rows, at))
        n_items += rank != gap
    return n_items
