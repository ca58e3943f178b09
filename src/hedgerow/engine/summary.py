"""What a node predicts, and how impure it is."""

import math

from hedgerow.engine.arrays import Floats
from hedgerow.engine.compiling import inline
from hedgerow.engine.lanes import item
from hedgerow.engine.medians import median_and_cost
from hedgerow.engine.problem import ABSOLUTE, SQUARED, Rules
from hedgerow.engine.sample import origin_of, weights_at
from hedgerow.engine.workspace import Node, Sample, Scratch


@inline
def summarise(rules: Rules, sample: Sample, node: Node, scratch: Scratch, values: Floats) -> float:
    """Overwrite `values` with the node's class shares or outputs, and return its impurity."""
    if sample.n_classes:
        cost = _share_classes(rules, sample, node, values)
    else:
        cost = 0.0
        for channel in range(len(values)):
            if node.is_pure:
                values[channel] = item(sample.channels, (node.side, channel, node.start))
            elif rules.criterion == ABSOLUTE:
                values[channel], own_cost = median_and_cost(sample, node, scratch, channel)
                cost += own_cost
            else:
                mean = sample.runs[channel]["total"] / node.weight
                values[channel] = origin_of(rules, sample, node, channel) + mean
                cost += _spread(rules, sample, node, channel, values[channel])
    if rules.is_monotone:
        last = len(values) - 1
        values[last] = min(max(values[last], node.lower), node.upper)
        if last:
            values[0] = 1.0 - values[last]
    return max(cost, 0.0) / node.weight * rules.impurity_unit


@inline
def _share_classes(rules: Rules, sample: Sample, node: Node, shares: Floats) -> float:
    for label in range(len(shares)):
        shares[label] = 0.0
    cost = 0.0
    for index in range(node.n_value_runs):
        run = sample.runs[index]
        share = run["total"] / node.weight
        shares[run["channel"]] = share
        cost += run["total"] * (1.0 - share if rules.criterion == SQUARED else -math.log(share))
    return cost


@inline
def _spread(rules: Rules, sample: Sample, node: Node, channel: int, mean: float) -> float:
    cost, offset = 0.0, weights_at(sample, node.side, node.start)
    for at in range(node.size):
        value = item(sample.channels, (node.side, channel, node.start + at))
        weight = item(sample.terms, offset + at)
        if rules.criterion == SQUARED:
            cost += weight * (value - mean) ** 2
        elif value > 0.0:
            cost += weight * value * math.log(value / mean)
    return cost
