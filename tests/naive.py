"""Slow, obvious twins of the kernels."""

import itertools

import numpy as np


def ranks(column):
    values = np.unique(column[~np.isnan(column)])
    return np.where(np.isnan(column), len(values), np.searchsorted(values, column)), values


def cost(criterion, y, weights):
    """A node's impurity times its weight, averaged over the outputs."""
    return np.mean([_cost(criterion, own, weights) for own in y.reshape(len(y), -1).T])


def _cost(criterion, y, weights):
    total = weights.sum()
    if criterion in ("gini", "entropy"):
        shares = np.array([weights[y == label].sum() for label in np.unique(y)]) / total
        return total * (
            1 - np.sum(shares**2) if criterion == "gini" else -np.sum(shares * np.log2(shares))
        )
    if criterion == "absolute_error":
        return min(np.sum(weights * np.abs(y - centre)) for centre in y)
    mean = np.average(y, weights=weights)
    if criterion == "squared_error":
        return np.sum(weights * (y - mean) ** 2)
    return np.sum(weights[y > 0] * y[y > 0] * np.log(y[y > 0] / mean)) if mean > 0 else np.inf


def numeric_splits(column):
    is_missing = np.isnan(column)
    for value in np.unique(column[~is_missing]):
        yield column <= value
        if is_missing.any():
            yield (column <= value) | is_missing


def subset_splits(column):
    levels = sorted(set(column))
    for size in range(1, len(levels)):
        for subset in itertools.combinations(levels, size):
            yield np.isin(column, subset)


def least_cost(splits, criterion, y, weights, min_rows=1):
    """The least cost of two children, over every split that leaves enough rows on each side."""
    costs = [
        cost(criterion, y[left], weights[left]) + cost(criterion, y[~left], weights[~left])
        for left in splits
        if min(left.sum(), (~left).sum()) >= min_rows
    ]
    return min(costs, default=np.inf)


def leaf_of(tree, row):
    """Walk a `tree_` with one row of raw values."""
    node = 0
    while tree.children_left[node] >= 0:
        value = row[tree.feature[node]]
        if node in tree.left_levels:
            goes_left = value in tree.left_levels[node]
        elif np.isnan(value):
            goes_left = tree.missing_go_to_left[node]
        else:
            goes_left = value <= tree.threshold[node]
        node = (tree.children_left if goes_left else tree.children_right)[node]
    return node
