"""Scoring candidate cuts, sixteen at a time, and keeping the best that breaks no rule.

A cut's score is the fall in weighted impurity, plus a constant of the node.
"""

import math

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Floats, signed, unsigned
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.elementary import log
from hedgerow.engine.lanes import WIDTH, Lanes, load, store, where
from hedgerow.engine.problem import ABSOLUTE, EXACT, LOGARITHMIC, SQUARED, Rules
from hedgerow.engine.sample import origin_of
from hedgerow.engine.workspace import ALL_CUTS_IN_TREE, OWNER_SHIFT, Cuts, Node, Sample

_ROUNDING = 1e-13  # of a run's total: a remainder this small is an empty side
_TIE = 1e-12


@inline
def score_cuts(rules: Rules, sample: Sample, node: Node, cuts: Cuts) -> None:
    """Score and clear the waiting cuts. A winner overwrites the best in `cuts.search`."""
    search, left = cuts.search[0], cuts.left
    n_cuts, search["n_cuts"] = search["n_cuts"], 0
    best_scores = lanes.repeat(-np.inf)
    for place in range(0, n_cuts, WIDTH):
        left_weight = _left_weight(sample, node, left, place)
        right_weight = node.weight - left_weight
        allowed = lanes.first(n_cuts - place) & (load(cuts.ranks, place) >= 0)
        allowed &= lanes.minimum(left_weight, right_weight) >= node.min_leaf_weight
        if rules.min_leaf_rows > 1:
            n_left = load(left, (node.n_runs - 1, place))
            allowed &= lanes.minimum(n_left, node.size - n_left) >= rules.min_leaf_rows
        if rules.is_monotone:
            allowed &= _keeps_directions(rules, sample, node, cuts, place)

        if rules.criterion == SQUARED:
            scores = _squared_scores(sample, node, left, place, left_weight, right_weight)
        elif rules.criterion == LOGARITHMIC:
            scores = _logarithmic_scores(sample, node, left, place, left_weight, right_weight)
        else:
            scores = -1.0 * load(left, (node.n_runs, place))
        scores = where(allowed, scores, -np.inf)
        store(cuts.scores, place, scores)
        best_scores = lanes.maximum(scores, best_scores)

    score = lanes.largest(best_scores)
    as_good = score * (1 - _TIE if score > 0 else 1 + _TIE)
    if as_good > search["score"]:
        best = unsigned(_first_as_good(rules, cuts, n_cuts, as_good))
        search["score"], search["cut"] = score, cuts.ranks[best]
        search["owner"], search["subset"] = cuts.owners[best], cuts.subsets[best]
        if rules.is_monotone:
            left_values, right_values = _child_values(rules, sample, node, left, signed(best))
            middles = where(lanes.first(1), left_values + right_values, 0.0)
            search["fence"] = lanes.total(middles) / 2


@inline
def _first_as_good(rules: Rules, cuts: Cuts, n_cuts: int, as_good: float) -> int:
    """Ties go to the column drawn first and, in a single tree, to its lowest cut.

    Rounding never decides, so a weight of 3 gives the same tree as three copies of the row.
    """
    best, lane = 0, WIDTH
    while lane == WIDTH:
        lane = lanes.first_set(load(cuts.scores, best) >= as_good)
        best += lane
    if rules.search == EXACT:
        for place in range(best + 1, min(best + ALL_CUTS_IN_TREE, n_cuts)):
            if cuts.owners[place] != cuts.owners[best]:
                break
            if cuts.scores[place] >= as_good and cuts.ranks[place] < cuts.ranks[best]:
                best = place
    return best


@inline
def _left_weight(sample: Sample, node: Node, left: Floats, place: int) -> Lanes:
    if not sample.n_classes:
        return load(left, (node.n_value_runs, place))
    weight = load(left, (0, place))
    for run in range(1, node.n_value_runs):
        weight += load(left, (run, place))
    return weight


@inline
def _squared_scores(
    sample: Sample, node: Node, left: Floats, place: int, left_weight: Lanes, right_weight: Lanes
) -> Lanes:
    """The fall in squared error, from how far the left sums are from their fair share."""
    squares, per_weight = lanes.repeat(0.0), 1.0 / node.weight
    for run in range(node.n_value_runs):
        excess = load(left, (run, place)) - left_weight * (sample.runs[run]["total"] * per_weight)
        squares += excess * excess
    return squares * node.weight / (left_weight * right_weight)


@helper
def _logarithmic_scores(
    sample: Sample, node: Node, left: Floats, place: int, left_weight: Lanes, right_weight: Lanes
) -> Lanes:
    scores, per_left, per_right = lanes.repeat(0.0), 1.0 / left_weight, 1.0 / right_weight
    empty = -np.inf if sample.needs_mass else 0.0
    for run in range(node.n_value_runs):
        total, sums = sample.runs[run]["total"], load(left, (run, place))
        floor = total * _ROUNDING
        for mass, per_weight in ((sums, per_left), (total - sums, per_right)):
            scores += where(mass > floor, mass * log(mass * per_weight), empty)
    return scores


@helper
def _child_values(
    rules: Rules, sample: Sample, node: Node, left: Floats, place: int
) -> tuple[Lanes, Lanes]:
    """What the two children would predict: the one output, or the share of the second class."""
    if rules.criterion == ABSOLUTE:
        return load(left, (node.n_runs + 1, place)), load(left, (node.n_runs + 2, place))
    run, origin = node.n_value_runs - 1, origin_of(rules, sample, node, 0)
    sums, weight = load(left, (run, place)), _left_weight(sample, node, left, place)
    right_sums = sample.runs[run]["total"] - sums
    return origin + sums / weight, origin + right_sums / (node.weight - weight)


@helper
def _keeps_directions(rules: Rules, sample: Sample, node: Node, cuts: Cuts, place: int) -> Lanes:
    directions = lanes.repeat(0.0)
    for lane in range(WIDTH):
        trial = cuts.trials[cuts.owners[place + lane] >> OWNER_SHIFT]
        directions = where(lanes.numbers() == lane, rules.directions[trial["column"]], directions)
    left, right = _child_values(rules, sample, node, cuts.left, place)
    in_bounds = (lanes.minimum(left, right) >= node.lower) & (
        lanes.maximum(left, right) <= node.upper
    )
    return (directions == 0.0) | (in_bounds & ((right - left) * directions >= 0.0))


@helper
def unsplit_score(rules: Rules, sample: Sample, node: Node, impurity: float) -> float:
    """The score of leaving the node whole: a cut's gain is its own score less this."""
    if rules.criterion == SQUARED:
        return 0.0
    if rules.criterion == ABSOLUTE:
        return -impurity * node.weight / rules.impurity_unit
    score = 0.0
    for run in range(node.n_value_runs):
        total = sample.runs[run]["total"]
        if total > 0.0:
            score += total * math.log(total / node.weight)
    return score
