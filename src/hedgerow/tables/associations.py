"""How strongly each two columns go together, from 0 for not at all to 1 for wholly."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MOST_ROWS, _MOST_LEVELS = 20_000, 50


def associations(columns: Sequence[pl.Series]) -> NDArray[np.float64]:
    """Spearman's correlation between numbers, Cramér's V between labels, and the correlation ratio
    of ranks between one of each. The last two are corrected for the number of levels."""
    strengths = np.eye(len(columns))
    if not columns:
        return strengths
    n_rows = len(columns[0])
    rows = np.sort(np.random.default_rng(1).choice(n_rows, min(n_rows, _MOST_ROWS), replace=False))
    coded = [_coded(column.gather(rows)) for column in columns]
    for first, second in itertools.combinations(range(len(columns)), 2):
        strengths[first, second] = strengths[second, first] = _strength(coded[first], coded[second])
    return strengths


def _coded(column: pl.Series) -> NDArray[Any]:
    """Floats with NaN for gaps, or integer codes with a gap as a level and rare levels as one."""
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return column.to_physical().cast(pl.Float64).to_numpy()
    ranks = column.cast(pl.String).rank("dense").fill_null(0).to_numpy()
    by_count = np.argsort(-np.bincount(ranks), kind="stable").argsort()
    return np.minimum(by_count[ranks], _MOST_LEVELS)


def _strength(first: NDArray[Any], second: NDArray[Any]) -> float:
    is_known = ~(np.isnan(first) | np.isnan(second))
    first, second = sorted((first[is_known], second[is_known]), key=lambda own: own.dtype.kind)
    if len(first) < 3 or first.min() == first.max() or second.min() == second.max():
        return 0.0
    if first.dtype.kind != "f":
        return _cramers_v(first, second)
    if second.dtype.kind != "f":
        return _correlation_ratio(_ranks(first), second)
    return float(abs(np.corrcoef(_ranks(first), _ranks(second))[0, 1]))


def _ranks(numbers: NDArray[Any]) -> NDArray[Any]:
    return pl.Series(numbers).rank().to_numpy()


def _correlation_ratio(numbers: NDArray[Any], codes: NDArray[Any]) -> float:
    counts = np.bincount(codes)
    means = np.bincount(codes, numbers) / np.maximum(counts, 1)
    n_spare = len(codes) - np.count_nonzero(counts)
    within = np.square(numbers - means[codes]).sum() / n_spare if n_spare else np.inf
    return float(np.sqrt(max(0, 1 - within / numbers.var(ddof=1))))


def _cramers_v(first: NDArray[Any], second: NDArray[Any]) -> float:
    """With Bergsma's correction."""
    size, n_rows = _MOST_LEVELS + 1, len(first)
    counts = np.bincount(first * size + second, minlength=size**2).reshape(size, size)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    phi_squared = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    free = np.array(counts.shape) - 1
    room = (free - free**2 / (n_rows - 1)).min()
    excess = phi_squared - free.prod() / (n_rows - 1)
    return float(np.sqrt(np.clip(excess / room, 0, 1))) if room > 0 else 0.0
