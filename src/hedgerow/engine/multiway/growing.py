"""Growing a multiway tree, depth first. Each node names its parent, so no walk needs a stack."""

import numpy as np

from hedgerow.engine.arrays import Floats, Record, Records
from hedgerow.engine.bins import between
from hedgerow.engine.compiling import inline
from hedgerow.engine.multiway.lists import divide, inherit, is_last_child, read_items, tally
from hedgerow.engine.multiway.offers import offer_cut, offer_groups, offer_levels
from hedgerow.engine.multiway.state import (
    FINE,
    GROUPS,
    LEVELS,
    NO_LISTS,
    NO_NODES,
    NUMBER,
    SLACK,
    STOPPED,
    UNUSED,
    Items,
    Work,
)

_NEARLY = 1e-3  # of the mean gain, and of a leaf's errors
_MANY_LEVELS = 0.3  # for each row
_MOST_LEVELS_APART = 256  # past this, neighbouring levels that a node lacks share one empty leaf


@inline
def grow(work: Work) -> tuple[int, int]:
    """Start from the root's list. Returns how it ended, and the number of nodes."""
    rules, sample, nodes, lists, _, tables = work
    index, n_nodes = 0, 1
    while not sample.stop[0]:
        node = nodes[index]
        node["weight"], node["errors"] = tally(sample.classes, node, lists, tables.sums[-1])
        node["n_children"], node["estimate"] = 0, node["errors"]
        is_large = node["weight"] >= 2 * rules.min_cases - SLACK
        if is_large and node["errors"] > SLACK and node["depth"] < rules.max_depth:
            node["column"], node["first_child"] = _choose_column(work, index), n_nodes
            if node["column"] >= 0:
                node["n_children"] = _add_children(work, index, nodes[n_nodes:])
                if not node["n_children"]:
                    return NO_NODES, 0
        if node["n_children"]:
            divide(sample.ranks, nodes, index, lists)
            index, n_nodes = n_nodes, n_nodes + node["n_children"]
        else:
            while index and is_last_child(nodes, index):
                index = nodes[index]["parent"]
                _finish_split(nodes, nodes[index], rules.is_cautious)
            if not index:
                return FINE, n_nodes
            index += 1
        if not inherit(nodes, index, lists):
            return NO_LISTS, 0
    return STOPPED, 0


@inline
def estimate_below(nodes: Records, node: Record) -> float:
    total = 0.0
    for child in nodes[node["first_child"] : node["first_child"] + node["n_children"]]:
        total += child["estimate"]
    return total


@inline
def _finish_split(nodes: Records, node: Record, is_cautious: bool) -> None:
    """C4.5 drops a subtree that gets no more of the training cases right than a leaf would."""
    node["estimate"] = estimate_below(nodes, node)
    if is_cautious and node["estimate"] >= node["errors"] - _NEARLY:
        node["n_children"], node["estimate"] = 0, node["errors"]


@inline
def _choose_column(work: Work, index: int) -> int:
    """The best gain, or the best gain ratio among the gains that are at least average. Or -1."""
    rules, sample, nodes, lists, items, tables = work
    node, offers, n_classes = nodes[index], tables.offers, tables.sums.shape[1]
    for column in range(len(offers)):
        tables.is_paid[column] = False
    while index:
        index = nodes[index]["parent"]
        tables.is_paid[nodes[index]["column"]] = True

    usual_total = total = n_usual = n_offers = 0.0
    for column, offer in enumerate(offers):
        kind, offer["gain"] = rules.kinds[column], -1.0
        n_items = 0 if kind == UNUSED else read_items(sample, node, column, n_classes, lists, items)
        if n_items and kind == NUMBER:
            offer_cut(rules, node["weight"], items, n_items, tables, offer)
        elif n_items and kind == LEVELS:
            offer_levels(rules, node["weight"], items, n_items, tables, offer)
        elif n_items:
            offer_groups(rules, node["weight"], items, n_items, tables, offer)
        offer["gain"] -= rules.column_bits / node["weight"]
        if offer["gain"] < 0:
            continue
        total, n_offers = total + offer["gain"], n_offers + 1
        n_levels = sample.ranks.columns[column]["n_values"]
        if kind != LEVELS or n_levels < _MANY_LEVELS * len(sample.classes):
            usual_total, n_usual = usual_total + offer["gain"], n_usual + 1

    mean = usual_total / n_usual if n_usual else total / max(n_offers, 1.0)
    cheapest = 0.0
    for column, offer in enumerate(offers):
        discount = 1.0 if tables.is_paid[column] else rules.discounts[column]
        cheapest = max(cheapest, discount * (offer["gain"] >= mean - _NEARLY))
    best, best_score = -1, 0.0 if rules.is_cautious else -1.0
    for column, offer in enumerate(offers):
        discount = 1.0 if tables.is_paid[column] else rules.discounts[column]
        # A column that is cheaper than all those of good gain may make do with less.
        is_weak = offer["gain"] * max(discount / cheapest, 1.0) < mean - _NEARLY
        if offer["gain"] <= (SLACK if rules.is_cautious else -SLACK) or (
            rules.by_ratio and is_weak
        ):
            continue
        score = (
            discount / cheapest * offer["gain"] / (offer["information"] if rules.by_ratio else 1.0)
        )
        if score > best_score + SLACK * min(abs(best_score), 1.0):
            best, best_score = column, score
    return best


@inline
def _add_children(work: Work, index: int, children: Records) -> int:
    """Write the children of the node's chosen split. Returns how many, or 0 if there is no room."""
    rules, sample, nodes, lists, items, tables = work
    node = nodes[index]
    column, kind = sample.ranks.columns[node["column"]], rules.kinds[node["column"]]
    values = sample.ranks.values[column["first_value"] : column["first_value"] + column["n_values"]]
    offer, n_items = tables.offers[node["column"]], 0
    if kind != NUMBER:
        n_items = read_items(sample, node, node["column"], tables.sums.shape[1], lists, items)
    if len(children) < (
        2 if kind == NUMBER else min(len(values), max(_MOST_LEVELS_APART, 2 * n_items + 1))
    ):
        return 0

    if kind == NUMBER:
        count, children[0]["low"] = 2, 0
        _place_cut(values, offer, rules.is_cautious, children[1])
    elif kind == LEVELS:
        count = _place_levels(values, items, n_items, children)
    else:
        count = offer_groups(rules, node["weight"], items, n_items, tables, offer)
    for child in children[:count]:
        child["parent"], child["depth"], child["group"] = index, node["depth"] + 1, 0
    if kind == GROUPS:
        _place_groups(tables.groups[count], items, n_items, children[:count])
    return count


@inline
def _place_cut(values: Floats, offer: Record, at_a_value: bool, right: Record) -> None:
    """Midway, or as in C4.5 at the table's greatest value that is not past that."""
    middle, low, high = (
        between(values[offer["below"]], values[offer["above"]]),
        offer["below"],
        offer["above"],
    )
    while high - low > 1:
        half = (low + high) // 2
        low, high = (half, high) if values[half] <= middle else (low, half)
    right["low"], right["threshold"] = high, values[low] if at_a_value else middle


@inline
def _place_levels(values: Floats, items: Items, n_items: int, children: Records) -> int:
    count = low = at = 0
    while low < len(values):
        children[count]["low"], children[count]["threshold"] = low, values[max(low - 1, 0)]
        while at < n_items and items.ranks[at] < low:
            at += 1
        next_present = items.ranks[at] if at < n_items else len(values)
        low = max(low + 1, next_present if len(values) > _MOST_LEVELS_APART else 0)
        count += 1
    return count


@inline
def _place_groups(groups: Records, items: Items, n_items: int, children: Records) -> None:
    """The levels that the node lacks join the heaviest group."""
    present, heaviest, most = np.uint64(0), 0, 0.0
    for place, child in enumerate(children):
        child["group"], present, cases = groups[place], present | groups[place], 0.0
        for at in range(n_items):
            cases += items.weights[at] * (
                groups[place] >> np.uint64(items.ranks[at]) & np.uint64(1)
            )
        if cases > most:
            heaviest, most = place, cases
    children[heaviest]["group"] |= ~present
