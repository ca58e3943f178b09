"""The best split that each column offers a node (Quinlan, 1986, 1993 and 1996).

Impurities here are multiplied by their cases. They follow from the sum of a *term* for each class.
"""

import math

import numpy as np

from hedgerow.engine.arrays import Floats, Record, signed, unsigned
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.lanes import item
from hedgerow.engine.multiway.state import SLACK, Items, Rules, Tables

_SIDE_SHARE, _MOST_SIDE_CASES = 0.1, 25.0  # of a class's mean cases, needed on each side of a cut


@inline
def _x_log_x(x: float, terms: Floats) -> float:
    if x < len(terms) and x == signed(x) and x >= 0:
        return float(item(terms, signed(x)))
    return x * math.log2(x) if x > 0 else 0.0


@inline
def _term(cases: float, is_gini: bool, terms: Floats) -> float:
    return cases * cases if is_gini else _x_log_x(cases, terms)


@inline
def _impurity(cases: float, sum_of_terms: float, is_gini: bool, terms: Floats) -> float:
    return cases - sum_of_terms / cases if is_gini else _x_log_x(cases, terms) - sum_of_terms


@inline
def _sum_items(
    items: Items, n_items: int, sums: Floats, is_gini: bool, terms: Floats
) -> tuple[float, float]:
    """Overwrite `sums` with each class's cases. Returns all the cases, and the sum of terms."""
    for own in range(len(sums)):
        sums[own] = 0.0
    for at in range(n_items):
        sums[unsigned(items.classes[at])] += items.weights[at]
    known = sum_of_terms = 0.0
    for cases in sums:
        known, sum_of_terms = known + cases, sum_of_terms + _term(cases, is_gini, terms)
    return known, sum_of_terms


@inline
def _information(weight: float, known: float, branch_terms: float, terms: Floats) -> float:
    """Of the split itself, in which the gaps count as one more branch."""
    return (_x_log_x(weight, terms) - branch_terms - _x_log_x(weight - known, terms)) / weight


@helper
def offer_cut(
    rules: Rules, weight: float, items: Items, n_items: int, tables: Tables, offer: Record
) -> None:
    is_gini, terms, lefts, rights = rules.is_gini, tables.terms, tables.sums[-2], tables.sums[-1]
    known, right_terms = _sum_items(items, n_items, rights, is_gini, terms)
    before, least = _impurity(known, right_terms, is_gini, terms), rules.min_cases
    if rules.is_cautious:
        least = max(least, min(_SIDE_SHARE * known / len(rights), _MOST_SIDE_CASES))
    for own in range(len(lefts)):
        lefts[own] = 0.0
    left = left_terms = best_left = 0.0
    n_cuts, best = 0, np.inf
    for at in range(n_items - 1):
        own, cases = unsigned(items.classes[at]), items.weights[at]
        left_terms += _term(lefts[own] + cases, is_gini, terms) - _term(lefts[own], is_gini, terms)
        right_terms += _term(rights[own] - cases, is_gini, terms) - _term(
            rights[own], is_gini, terms
        )
        lefts[own], rights[own], left = lefts[own] + cases, rights[own] - cases, left + cases
        if items.ranks[at] != items.ranks[at + 1] and min(left, known - left) >= least - SLACK:
            after = _impurity(left, left_terms, is_gini, terms)
            after += _impurity(known - left, right_terms, is_gini, terms)
            n_cuts += 1
            if after < best - SLACK * weight:
                best, best_left = after, left
                offer["below"], offer["above"] = items.ranks[at], items.ranks[at + 1]
    if not n_cuts:
        return
    gain = (before - best) / weight
    if rules.is_cautious:  # release 8 charges for naming the cut
        gain -= math.log2(n_cuts) / weight
        if gain <= SLACK:
            return
    sides = _x_log_x(best_left, terms) + _x_log_x(known - best_left, terms)
    offer["gain"], offer["information"] = max(gain, 0.0), _information(weight, known, sides, terms)


@helper
def offer_levels(
    rules: Rules, weight: float, items: Items, n_items: int, tables: Tables, offer: Record
) -> None:
    """A branch for each level. Two of them must have enough cases."""
    is_gini, terms, sums = rules.is_gini, tables.terms, tables.sums[-1]
    known, sum_of_terms = _sum_items(items, n_items, sums, is_gini, terms)
    gain, branch_terms = _impurity(known, sum_of_terms, is_gini, terms), 0.0
    for own in range(len(sums)):
        sums[own] = 0.0
    start = n_large = 0
    for stop in range(1, n_items + 1):
        sums[items.classes[stop - 1]] += items.weights[stop - 1]
        if stop < n_items and items.ranks[stop] == items.ranks[start]:
            continue
        cases = sum_of_terms = 0.0
        for own in items.classes[start:stop]:
            cases, sum_of_terms = cases + sums[own], sum_of_terms + _term(sums[own], is_gini, terms)
            sums[own] = 0.0
        gain -= _impurity(cases, sum_of_terms, is_gini, terms)
        branch_terms += _x_log_x(cases, terms)
        start, n_large = stop, n_large + (cases >= rules.min_cases - SLACK)
    if n_large >= 2:
        offer["gain"] = max(gain / weight, 0.0)
        offer["information"] = _information(weight, known, branch_terms, terms)


@helper
def offer_groups(
    rules: Rules, weight: float, items: Items, n_items: int, tables: Tables, offer: Record
) -> int:
    """Merge the two most alike groups of levels, again and again, and keep the best stage.

    A stage is charged for naming its partition. Returns its line of `tables.groups`.
    """
    terms, sums, masses, impurities = tables.terms, tables.sums, tables.masses, tables.impurities
    known, sum_of_terms = _sum_items(items, n_items, sums[-1], False, terms)
    n_levels, groups = 0, tables.groups[0]
    for at in range(n_items):
        if at == 0 or items.ranks[at] != items.ranks[at - 1]:
            groups[n_levels], masses[n_levels] = np.uint64(1) << np.uint64(items.ranks[at]), 0.0
            for own in range(sums.shape[1]):
                sums[n_levels, own] = 0.0
            n_levels += 1
        sums[n_levels - 1, items.classes[at]] += items.weights[at]
        masses[n_levels - 1] += items.weights[at]
    for group in range(n_levels):
        impurities[group] = _merged_impurity(tables, group, group) / 2
        _price_merges(tables, group, group)

    best_count, best_ratio = 0, -1.0
    for count in range(n_levels, 1, -1):
        gain, branch_terms, n_large = _impurity(known, sum_of_terms, False, terms), 0.0, 0
        for group in range(count):
            gain, branch_terms = (
                gain - impurities[group],
                branch_terms + _x_log_x(masses[group], terms),
            )
            n_large += masses[group] >= rules.min_cases - SLACK
            tables.groups[count, group] = groups[group]
        gain = (gain - tables.partition_bits[n_levels, count]) / weight
        information = _information(weight, known, branch_terms, terms)
        if n_large >= 2 and gain >= 0 and gain / information >= best_ratio - SLACK:
            best_count, best_ratio = count, gain / information
            offer["gain"], offer["information"] = gain, information
        _merge_closest(tables, count)
    return best_count


@inline
def _merged_impurity(tables: Tables, one: int, other: int) -> float:
    sum_of_terms = 0.0
    for own in range(tables.sums.shape[1]):
        sum_of_terms += _x_log_x(tables.sums[one, own] + tables.sums[other, own], tables.terms)
    return _impurity(tables.masses[one] + tables.masses[other], sum_of_terms, False, tables.terms)


@inline
def _price_merges(tables: Tables, group: int, count: int) -> None:
    """With each of the first `count` groups."""
    for other in range(count):
        loss = (
            _merged_impurity(tables, group, other)
            - tables.impurities[group]
            - tables.impurities[other]
        )
        tables.losses[group, other] = tables.losses[other, group] = loss


@inline
def _merge_closest(tables: Tables, count: int) -> None:
    """The last group fills the place that this frees."""
    sums, masses, losses, groups = tables.sums, tables.masses, tables.losses, tables.groups[0]
    kept, gone, last, least = 0, 1, count - 1, np.inf
    for one in range(count):
        for other in range(one):
            if losses[one, other] < least:
                kept, gone, least = other, one, losses[one, other]
    tables.impurities[kept] += tables.impurities[gone] + least
    tables.impurities[gone] = tables.impurities[last]
    masses[kept], groups[kept] = masses[kept] + masses[gone], groups[kept] | groups[gone]
    masses[gone], groups[gone] = masses[last], groups[last]
    for own in range(sums.shape[1]):
        sums[kept, own] += sums[gone, own]
        sums[gone, own] = sums[last, own]
    for other in range(last):
        losses[gone, other] = losses[other, gone] = losses[last, other]
    _price_merges(tables, kept, last)
