"""Error-based pruning, with subtree raising (Quinlan, 1993, chapter 4)."""

import math

from hedgerow.engine.arrays import Floats
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.multiway.growing import estimate_below
from hedgerow.engine.multiway.lists import divide, inherit, is_last_child, tally
from hedgerow.engine.multiway.state import FINE, NO_LISTS, SLACK, STOPPED, Work

_WORTH_SIMPLICITY = 0.1  # errors


@helper
def pessimistic_errors(cases: float, errors: float, confidence: float, deviate: float) -> float:
    """The upper confidence limit of a binomial count. Exact for no errors, and normal from one."""
    if cases < SLACK:
        return 0.0
    seen = max(errors, 1.0)
    limit = max(cases, seen)
    if seen + 0.5 < cases:
        rate, square = (seen + 0.5) / cases, deviate * deviate
        spread = deviate * math.sqrt(cases * rate * (1 - rate) + square / 4)
        limit = (cases * rate + square / 2 + spread) / (1 + square / cases)
    if errors >= 1:
        return limit
    flawless = cases * (1 - math.pow(confidence, 1 / cases))
    return flawless + errors * (limit - flawless)


@inline
def prune(work: Work) -> int:
    """From the leaves up, a split gives way to a leaf or its largest branch, if as good."""
    rules, sample, nodes, lists, _, tables = work
    index, is_new = 0, True
    while not sample.stop[0]:
        node = nodes[index]
        if is_new:
            node["weight"], node["errors"] = tally(sample.classes, node, lists, tables.sums[-1])
        if is_new and node["n_children"]:
            divide(sample.ranks, nodes, index, lists)
            index = node["first_child"]
        else:
            as_leaf = pessimistic_errors(
                node["weight"], node["errors"], rules.confidence, rules.deviate
            )
            node["estimate"] = estimate_below(nodes, node) if node["n_children"] else as_leaf
            largest, as_branch = node["first_child"], math.inf
            for child in range(largest, largest + node["n_children"]):
                if nodes[child]["weight"] >= nodes[largest]["weight"] - SLACK:
                    largest = child
            if rules.raises and node["n_children"] and nodes[largest]["n_children"]:
                nodes[largest]["start"], nodes[largest]["stop"] = node["start"], node["stop"]
                nodes[largest]["top"] = node["top"]
                bound = min(as_leaf, node["estimate"] + _WORTH_SIMPLICITY) + SLACK
                as_branch = estimate_subtree(work, largest, bound, tables.sums[-1:])
                if as_branch < 0:
                    return NO_LISTS
            if as_leaf <= min(as_branch, node["estimate"]) + _WORTH_SIMPLICITY + SLACK:
                node["n_children"], node["estimate"] = 0, as_leaf
            elif as_branch <= node["estimate"] + _WORTH_SIMPLICITY + SLACK:
                _raise(work, index, largest)
                is_new = True
                continue
            if not index:
                return FINE
            is_new = not is_last_child(nodes, index)
            index = index + 1 if is_new else node["parent"]
        if is_new and not inherit(nodes, index, lists):
            return NO_LISTS
    return STOPPED


@inline
def _raise(work: Work, index: int, branch: int) -> None:
    node, raised = work.nodes[index], work.nodes[branch]
    node["column"], node["first_child"] = raised["column"], raised["first_child"]
    node["n_children"] = raised["n_children"]
    for child in work.nodes[node["first_child"] : node["first_child"] + node["n_children"]]:
        child["parent"] = index


@helper
def estimate_subtree(work: Work, root: int, bound: float, sums: Floats) -> float:
    """The errors of the leaves on the root's list: infinite once past `bound`, and -1 for no room.

    If `sums` has a line for each node, each is overwritten with its classes' cases.
    """
    rules, sample, nodes, lists, _, _ = work
    index, total, keeps_sums = root, 0.0, len(sums) > 1
    while total <= bound:
        node = nodes[index]
        if keeps_sums or not node["n_children"]:
            cases, errors = tally(sample.classes, node, lists, sums[index * keeps_sums])
        if node["n_children"]:
            divide(sample.ranks, nodes, index, lists)
            index = node["first_child"]
        else:
            total += pessimistic_errors(cases, errors, rules.confidence, rules.deviate)
            while index != root and is_last_child(nodes, index):
                index = nodes[index]["parent"]
            if index == root:
                return total
            index += 1
        if not inherit(nodes, index, lists):
            return -1.0
    return math.inf
