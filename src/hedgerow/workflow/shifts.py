"""How far two sets of counts lie apart, and how likely that is by chance.

A *shift* is twice the angle between the square roots of the two sets of shares (the Fisher-Rao
distance). For a bell curve that moves, it is close to the move in standard deviations.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from hedgerow.engine.arrays import Floats

_LEAST_EXPECTED = 6  # in each cell, for the chi-squared distribution to hold


class Shift(NamedTuple):
    size: float = 0.0  # less what chance alone would add
    chance: float = 1.0


def pooled(table: Floats, is_ordered: bool) -> Floats:
    """Two lines of counts, with sparse cells joined: to their neighbours, or else at random."""
    totals = table.sum(axis=1)
    # A cell is full by what the smaller line would expect there, or by far more that it has.
    fills = np.maximum(table.sum(axis=0) * totals.min() / totals.sum(), table[totals.argmin()] / 4)
    if not is_ordered:
        order = np.random.default_rng(0).permutation(len(fills))
        order = order[np.argsort(fills[order] < _LEAST_EXPECTED, kind="stable")]
        table, fills = table[:, order], fills[order]
    starts, filled = [0], 0.0
    for at, fill in enumerate(fills.tolist(), 1):
        if (filled := filled + fill) >= _LEAST_EXPECTED:
            starts.append(at)
            filled = 0.0
    return np.add.reduceat(table, starts[:-1] or [0], axis=1)


def of_counts(table: Floats) -> Shift:
    if (n_free := table.shape[1] - 1) == 0:
        return Shift()
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = (np.square(table - expected) / expected).sum()
    return Shift(_size(table), float(special.chdtrc(n_free, statistic)))


def of_rates(before: tuple[float, float], after: tuple[float, float]) -> Shift:
    """Each is a count and the rows that it is among. The test is exact, as counts may be small."""
    table = np.array([(count, n_rows - count) for count, n_rows in (before, after)], float)
    n_in_all, share = table[:, 0].sum(), after[1] / table.sum()
    if n_in_all == 0 or table[:, 1].sum() == 0:
        return Shift()
    if 2 * n_in_all > table.sum():
        return of_rates(*((n_rows - count, n_rows) for count, n_rows in (before, after)))
    above = special.betainc(after[0], before[0] + 1, share) if after[0] else 1.0
    below = special.betainc(before[0], after[0] + 1, 1 - share) if before[0] else 1.0
    return Shift(_size(table), float(min(1.0, 2 * above, 2 * below)))


def of_means(means: Floats, errors: Floats, size: float) -> Shift:
    """`means` has a line for each set of rows, and `errors` the error of their difference."""
    scores = np.abs(means[1] - means[0]) / np.maximum(errors, 1e-300)
    return Shift(size, float(min(1.0, 2 * len(errors) * special.ndtr(-scores.max()))))


def angle(table: Floats) -> float:
    shares = table / table.sum(axis=1, keepdims=True)
    return float(2 * np.arccos(min(1.0, np.sqrt(shares[0] * shares[1]).sum())))


def stability_index(table: Floats) -> float:
    """The population stability index. An empty cell counts as half a row."""
    before, after = np.maximum(table, 0.5) / table.sum(axis=1, keepdims=True)
    return float((after - before) @ np.log(after / before))


def _size(table: Floats) -> float:
    by_chance = (table.shape[1] - 1) * (1 / table.sum(axis=1)).sum()
    return float(np.sqrt(max(0.0, angle(table) ** 2 - by_chance)))
