"""The search of a leaf's histogram for its best split. Figures here are in the tree's units."""

from typing import NamedTuple

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Floats, Ints, Longs, Record, signed
from hedgerow.engine.boosting.state import (
    BY_SUBSET,
    GAPS_LEFT,
    GAPS_RIGHT,
    SORTED_LEVELS,
    Histograms,
    Rules,
    Tree,
    rows_in,
)
from hedgerow.engine.boosting.table import NOT_DERIVED, Table
from hedgerow.engine.compiling import inline
from hedgerow.engine.elementary import as_floats, clip
from hedgerow.engine.lanes import WIDTH, Lanes, item, load, reinterpret, where
from hedgerow.engine.randomness import GOLDEN_RATIO, scrambled

# A gain's lowest bits are rounding. They are replaced by its cut, so the first of equals wins.
_CUT_BITS = (1 << 22) - 1
_OFF_ROUND_NUMBERS = 0.9182736455  # or 2.0 and 1.999... would fall either side of a boundary
_ROUNDING = 1e-12
_LEAST_HESSIAN = 256.0  # units: a sum of fewer is too coarse to divide by
_LEVEL_PRIOR_ROWS = 10.0
_SUBSET_ROWS = 100  # for each level. With fewer, the best subset is mostly noise.


class _Search(NamedTuple):
    gradient: float
    hessian: float
    n_rows: int
    count_bits: int
    l2: float
    min_hessian: float
    min_rows: int
    is_monotone: bool
    low: float
    high: float
    both_hessians: float
    threshold: float  # what a cut must score to do better than the leaf


@inline
def step_of(gradient: float, hessian: float, low: float, high: float) -> float:
    """Newton's step, within bounds."""
    return min(max(-gradient / hessian, low), high) if hessian > 0 else 0.0


@inline
def best_split(
    rules: Rules,
    table: Table,
    tree: Tree,
    histograms: Histograms,
    count_bits: int,
    group: int,
    child: int,
) -> None:
    """Overwrite `tree.found[group, child]`. Child 0 is the leaf moved to, and 1 the leaf left."""
    orders, best = tree.orders[0], tree.found[group, child]
    number = orders["leaf"] if child else orders["moved_to"]
    leaf, best["gain"] = tree.leaves[number], 0.0
    if not leaf["is_open"]:
        return
    histogram = histograms.kept[min(number, len(histograms.kept) - 1)]
    search = _new_search(rules, orders, leaf, count_bits)
    # One round in four tries every cut, and so finds those where the target jumps.
    skips_cuts = rules.random_cuts and orders["salt"] & np.uint64(3) != 0
    ratios, levels = histograms.ratios[group], histograms.levels[group]
    for position in range(table.groups[group]["column"], table.groups[group + 1]["column"]):
        if not tree.is_drawn[child, position]:
            continue
        column = table.columns[position]
        last = column["first"] + column["n_bins"] - 1
        gap_gradient = leaf["gradient"] - item(histogram, (0, last))
        gap_mass = leaf["mass"] - item(histogram, (1, last))
        if _is_nearly_constant(search, column, histogram[1], gap_mass):
            continue
        has_subsets = (
            column["is_category"] and 2 < column["n_bins"] <= search.n_rows // _SUBSET_ROWS
        )
        tried = _tried_cuts(leaf, column) if skips_cuts else lanes.first(WIDTH)
        for way in range(BY_SUBSET + 1 if has_subsets else GAPS_LEFT + (gap_mass != 0)):
            first, n_cuts, gradient, mass = column["first"], signed(column["n_bins"]), 0, 0
            if way == GAPS_LEFT:
                if not gap_mass:
                    continue
                gradient, mass = gap_gradient, gap_mass
            elif way == BY_SUBSET:
                first = table.groups[-1]["first"] + group * SORTED_LEVELS
                n_cuts = _sort_levels(search, column, histogram, first, ratios, levels)
                tried = lanes.first(WIDTH)
            gain, cut = _best_cut(
                search, histogram, first, n_cuts, gradient, mass, column["direction"], tried
            )
            if beats(table, gain, position, best):
                best["gain"], best["column"], best["way"] = gain, position, way
                best["gradient"] = histogram[0, first + cut] + gradient
                best["mass"] = histogram[1, first + cut] + mass
                best["cut"], best["saw_gaps"] = cut, gap_mass != 0
                if way == BY_SUBSET:
                    best["subset"] = _subset(search, best, levels[:n_cuts])
    if best["gain"] > 0 and best["way"] != BY_SUBSET:
        _settle_cut(search, table.columns[best["column"]], histogram[1], best)


@inline
def _is_nearly_constant(search: _Search, column: Record, masses: Longs, gap_mass: int) -> bool:
    """Whether too few rows lie outside one bin to fill a leaf, as with most sparse columns."""
    own, bits = masses[column["first"] :], search.count_bits
    if column["n_bins"] == 2 and not gap_mass:
        n_first = rows_in(item(own, 0), bits)
        return bool(min(n_first, search.n_rows - n_first) < search.min_rows)
    if column["derived"] == NOT_DERIVED:
        return False
    return bool(search.n_rows - rows_in(_of_bin(own, column["derived"]), bits) < search.min_rows)


@inline
def beats(table: Table, gain: float, position: int, best: Record) -> bool:
    """Of equals, the first column in the user's table wins, however the columns are grouped."""
    if gain != best["gain"] or gain == 0:
        return bool(gain > best["gain"])
    return bool(table.columns[position]["index"] < table.columns[best["column"]]["index"])


@inline
def _new_search(rules: Rules, orders: Record, leaf: Record, count_bits: int) -> _Search:
    gradient, hessian = float(leaf["gradient"]), float(leaf["mass"] >> count_bits)
    l2 = rules.l2 / orders["hessian_unit"]
    step = step_of(gradient, hessian + l2, leaf["low"], leaf["high"])
    unsplit = -step * (2 * gradient + (hessian + l2) * step)
    threshold = unsplit * (l2 / (hessian + 2 * l2) + _ROUNDING**2)
    if rules.is_monotone:
        threshold = unsplit + abs(unsplit) * _ROUNDING
    return _Search(
        gradient,
        hessian,
        rows_in(leaf["mass"], count_bits),
        count_bits,
        l2,
        max(rules.min_hessian / orders["hessian_unit"], _LEAST_HESSIAN),
        rules.min_rows,
        rules.is_monotone,
        leaf["low"],
        leaf["high"],
        hessian + 2 * l2,
        threshold,
    )


@inline
def _tried_cuts(leaf: Record, column: Record) -> Lanes:
    """Evenly spaced cuts from a random start, about as many as the square root of the bins."""
    n_bins = column["n_bins"]
    spacing = 1 << ((n_bins > 4) + (n_bins >= 16) + (n_bins >= 64))
    start = scrambled(~leaf["key"] + np.uint64(column["index"]) * GOLDEN_RATIO)
    return (lanes.numbers() + start) & (spacing - 1) == 0


@inline
def _best_cut(
    search: _Search,
    histogram: Longs,
    first: int,
    n_cuts: int,
    extra_gradient: int,
    extra_mass: int,
    direction: int,
    tried: Lanes,
) -> tuple[float, int]:
    """The greatest gain, or 0, and its cut. The extras go left of every cut."""
    best, countdown = lanes.repeat(0.0), _CUT_BITS - lanes.convert(lanes.numbers(), np.int64)
    for at in range(0, n_cuts, WIDTH):
        mass = load(histogram, (1, first + at)) + extra_mass
        left = as_floats(load(histogram, (0, first + at)) + extra_gradient)
        n_left, left_hessian = (
            rows_in(mass, search.count_bits),
            as_floats(mass >> search.count_bits),
        )
        right, right_hessian = search.gradient - left, search.hessian - left_hessian
        allowed = tried & lanes.first(n_cuts - at)
        allowed &= (n_left >= search.min_rows) & (n_left <= search.n_rows - search.min_rows)
        allowed &= lanes.minimum(left_hessian, right_hessian) >= search.min_hessian
        left_hessian, right_hessian = left_hessian + search.l2, right_hessian + search.l2
        if search.is_monotone:
            left_step = clip(-1.0 * left / left_hessian, search.low, search.high)
            right_step = clip(-1.0 * right / right_hessian, search.low, search.high)
            allowed &= (right_step - left_step) * direction >= 0.0
            gain = -1.0 * (
                left_step * (2.0 * left + left_hessian * left_step)
                + right_step * (2.0 * right + right_hessian * right_step)
            )
        else:
            # By the difference of the steps: what they have in common would swamp it if squared.
            contrast = left * right_hessian - right * left_hessian
            gain = contrast * contrast / (left_hessian * right_hessian * search.both_hessians)
        gain = (gain - search.threshold) * _OFF_ROUND_NUMBERS
        marked = reinterpret(gain, np.int64) & ~_CUT_BITS | (countdown - at)
        best = lanes.maximum(where(allowed, reinterpret(marked, np.float64), 0.0), best)
    marked = reinterpret(lanes.largest(best), np.int64)
    return reinterpret(marked & ~_CUT_BITS, np.float64), _CUT_BITS - (marked & _CUT_BITS)


@inline
def _sort_levels(
    search: _Search, column: Record, histogram: Longs, target: int, ratios: Floats, levels: Ints
) -> int:
    """Write from `target` the running sums of the levels present, in order of their steps."""
    gradients, masses = histogram[0, column["first"] :], histogram[1, column["first"] :]
    mean = search.gradient / search.hessian
    prior = _LEVEL_PRIOR_ROWS * search.hessian / search.n_rows
    n_levels = 0
    for level in range(column["n_bins"] + 1):
        mass = _of_bin(masses, level)
        if mass:
            hessian = mass >> search.count_bits
            ratio, to = (_of_bin(gradients, level) - mean * hessian) / (hessian + prior), n_levels
            while to > 0 and item(ratios, to - 1) > ratio:
                ratios[np.uint64(to)], levels[np.uint64(to)] = (
                    item(ratios, to - 1),
                    item(levels, to - 1),
                )
                to -= 1
            ratios[np.uint64(to)], levels[np.uint64(to)] = ratio, level
            n_levels += 1
    gradient = mass = 0
    for place in range(n_levels):
        gradient += _of_bin(gradients, levels[place])
        mass += _of_bin(masses, levels[place])
        histogram[0, target + place], histogram[1, target + place] = gradient, mass
    return n_levels


@inline
def _of_bin(running: Longs, at: int) -> int:
    return int(item(running, at) - (item(running, at - 1) if at else 0))


@inline
def _left_is_larger(search: _Search, split: Record) -> bool:
    return bool(2 * (split["mass"] >> search.count_bits) >= search.hessian)


@inline
def _subset(search: _Search, split: Record, levels: Ints) -> np.uint64:
    """The bins that go right. Those that the leaf lacks join the larger side."""
    left_is_larger, smaller = _left_is_larger(search, split), np.uint64(0)
    for place in range(len(levels)):
        smaller |= np.uint64((place > split["cut"]) == left_is_larger) << np.uint64(levels[place])
    return smaller if left_is_larger else ~smaller


@inline
def _settle_cut(search: _Search, column: Record, masses: Longs, split: Record) -> None:
    """Centre the cut among empty bins, and send gaps to the larger side if the leaf has none."""
    own, cut = masses[column["first"] : column["first"] + column["n_bins"]], split["cut"]
    low = high = cut
    while low > 0 and own[low - 1] == own[cut]:
        low -= 1
    while high + 1 < len(own) and own[high + 1] == own[cut]:
        high += 1
    split["cut"] = high if high + 1 == len(own) else (low + high) // 2
    if not split["saw_gaps"]:
        split["way"] = GAPS_LEFT if _left_is_larger(search, split) else GAPS_RIGHT
