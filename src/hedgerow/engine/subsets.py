"""Candidate splits of a category column into two sets of levels.

With two classes or one output, the best subset is a prefix of the levels in order of their mean
(Breiman et al., 1984, section 9.4). With more, a few levels are searched in full, and many are
ordered by each class in turn.
"""

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Record, signed
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.keys import Keys
from hedgerow.engine.lanes import WIDTH
from hedgerow.engine.tally import tally_lanes
from hedgerow.engine.workspace import Cuts, Node, Sample, Scratch

FULL_SEARCH_LEVELS = 8


@inline
def sum_levels(sample: Sample, node: Node, keys: Keys, trial: Record, scratch: Scratch) -> int:
    """Write each run's sum for each level to `scratch.levels`, and their weight below that.

    Levels count from the trial's lowest. Those present go to `level_order`; returns how many.
    """
    levels, n_levels = scratch.levels, trial["high"] - trial["low"] + 1
    for level in range(0, n_levels, WIDTH):
        cuts = lanes.numbers() + (trial["low"] + level)
        tally_lanes(sample, node.n_runs, keys, cuts, levels, level)
    for run in range(node.n_runs):
        for level in range(n_levels - 1, 0, -1):
            levels[run, level] -= levels[run, level - 1]
    first_weight = 0 if sample.n_classes else node.n_value_runs
    n_present = 0
    for level in range(n_levels):
        weight = 0.0
        for run in range(first_weight, max(node.n_value_runs, first_weight + 1)):
            weight += levels[run, level]
        levels[node.n_runs, level] = weight
        scratch.level_order[n_present] = level
        n_present += weight > 0.0
    return n_present


@helper
def add_ordered_subsets(
    n_runs: int, n_present: int, by_run: int, low: int, owner: int, scratch: Scratch, cuts: Cuts
) -> None:
    """Add every prefix of the present levels, in order of their mean in one run."""
    levels, order, means = scratch.levels, scratch.level_order, scratch.levels[n_runs + 1]
    for at in range(n_present):
        level, to = order[at], at
        mean = levels[by_run, level] / levels[n_runs, level]
        while to > 0 and means[to - 1] > mean:
            means[to], order[to] = means[to - 1], order[to - 1]
            to -= 1
        means[to], order[to] = mean, level
    previous = -1
    for at in range(n_present - 1):
        previous = _add_level(n_runs, previous, order[at], low, owner, scratch, cuts)


@helper
def add_all_subsets(
    n_runs: int, n_present: int, low: int, owner: int, scratch: Scratch, cuts: Cuts
) -> None:
    """Add every subset without the last level, by extending the earlier ones with each level."""
    first = cuts.search[0]["n_cuts"]
    for at in range(n_present - 1):
        level, stop = scratch.level_order[at], cuts.search[0]["n_cuts"]
        for previous in range(first, stop):
            _add_level(n_runs, previous, level, low, owner, scratch, cuts)
        _add_level(n_runs, -1, level, low, owner, scratch, cuts)


@inline
def _add_level(
    n_runs: int, previous: int, level: int, low: int, owner: int, scratch: Scratch, cuts: Cuts
) -> int:
    """Add the subset at place `previous` (none if negative) plus one level. Returns its place."""
    place = signed(cuts.search[0]["n_cuts"])
    cuts.search[0]["n_cuts"] = place + 1
    for run in range(n_runs):
        before = cuts.left[run, previous] if previous >= 0 else 0.0
        cuts.left[run, place] = before + scratch.levels[run, level]
    members = cuts.subsets[previous] if previous >= 0 else np.uint64(0)
    cuts.subsets[place] = members | np.uint64(1) << np.uint64(low + level)
    cuts.ranks[place], cuts.owners[place] = 0, owner
    return place
