"""Conformal prediction intervals, from the errors on held-out rows.

Rows are banded by their prediction, and each band has its own errors, since large values often
have large errors.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError

SHARES = np.linspace(0, 1, 401)

_BAND_ROWS, _MOST_BANDS = 300, 8


class Errors(NamedTuple):
    edges: Floats  # between the bands
    quantiles: Floats  # of truth less prediction, by band and share

    def bounds(self, predictions: Floats, level: float) -> Floats:
        if not 0 < level < 1:
            raise HedgerowError(f"The level must be between 0 and 1, such as 0.9, and is {level}.")
        tails = [(1 - level) / 2, (1 + level) / 2]
        shifts = np.array([np.interp(tails, SHARES, own) for own in self.quantiles])
        shifts = np.column_stack([np.minimum(shifts[:, 0], 0), np.maximum(shifts[:, 1], 0)])
        return np.asarray(predictions[:, None] + shifts[np.searchsorted(self.edges, predictions)])


def fit_errors(predictions: Floats, truth: Floats) -> Errors:
    n_bands = int(np.clip(len(truth) // _BAND_ROWS, 1, _MOST_BANDS))
    edges = np.unique(np.quantile(predictions, np.arange(1, n_bands) / n_bands, method="lower"))
    counts = np.bincount(np.searchsorted(edges, predictions), minlength=len(edges) + 1)
    edges = edges[np.minimum(counts[:-1], counts[1:]) >= _BAND_ROWS // 3]
    bands = np.searchsorted(edges, predictions)
    # Weibull's rule puts the k-th of n errors at k / (n + 1), which is the conformal rank.
    errors = (truth[bands == own] - predictions[bands == own] for own in range(len(edges) + 1))
    return Errors(edges, np.array([np.quantile(own, SHARES, method="weibull") for own in errors]))
