"""Passes over finished trees. Children come after their parent, so no pass needs a stack."""

import math

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.engine.compiling import kernel


@kernel
def pool_children(
    jumps: Longs,
    is_logarithmic: bool,
    impurity_unit: float,
    n_rows: Longs,
    weights: Floats,
    impurities: Floats,
    values: Floats,
) -> None:
    """Overwrite each split's figures with those that follow from its children's.

    A split's impurity is its children's, plus how far their values diverge from its own.
    """
    for node in range(len(jumps) - 1, -1, -1):
        if jumps[node] == 0:
            continue
        left = node + jumps[node]
        n_rows[node] = n_rows[left] + n_rows[left + 1]
        weights[node] = weights[left] + weights[left + 1]
        left_share, right_share = weights[left] / weights[node], weights[left + 1] / weights[node]
        spread = 0.0
        for at in range(values.shape[1]):
            mean = left_share * values[left, at] + right_share * values[left + 1, at]
            values[node, at] = mean
            for share, value in (
                (left_share, values[left, at]),
                (right_share, values[left + 1, at]),
            ):
                if not is_logarithmic:
                    spread += share * (value - mean) ** 2
                elif value > 0.0:
                    spread += share * value * math.log(value / mean)
        within = left_share * impurities[left] + right_share * impurities[left + 1]
        impurities[node] = within + max(spread, 0.0) * impurity_unit


@kernel
def trace_descent(
    jumps: Longs, parents: Longs, depths: Longs, sizes: Longs, preorder: Longs
) -> None:
    """Overwrite each node's parent, depth, count of nodes in its branch, and place in preorder."""
    for node in range(len(jumps) - 1, -1, -1):
        parents[node], depths[node], preorder[node] = -1, 0, 0  # as it stays for a root
        left = node + jumps[node]
        sizes[node] = 1 + sizes[left] + sizes[left + 1] if jumps[node] else 1
    for node in range(len(jumps)):
        if jumps[node]:
            left = node + jumps[node]
            parents[left] = parents[left + 1] = node
            depths[left] = depths[left + 1] = depths[node] + 1
            preorder[left] = preorder[node] + 1
            preorder[left + 1] = preorder[left] + sizes[left]


@kernel
def mark_worthwhile(jumps: Longs, costs: Floats, is_split: NDArray[np.bool_]) -> None:
    """Mark the splits of the smallest subtree of least cost, given each node's cost as a leaf.

    Overwrites `costs` with the least cost of each node's branch.
    """
    for node in range(len(jumps) - 1, -1, -1):
        left = node + jumps[node]
        # The margin lets an alpha from the pruning path cut its own link, despite rounding.
        is_split[node] = jumps[node] and (costs[left] + costs[left + 1]) * (1 + 1e-12) < costs[node]
        if is_split[node]:
            costs[node] = costs[left] + costs[left + 1]
    for node in range(len(jumps)):
        if jumps[node] and not is_split[node]:
            is_split[node + jumps[node]] = is_split[node + jumps[node] + 1] = False
