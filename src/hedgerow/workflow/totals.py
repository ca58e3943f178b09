"""Sums over scored rows, from which every metric follows. Those of several parts can be added."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.special

from hedgerow.catalogue.learner import row_losses
from hedgerow.engine.arrays import Floats
from hedgerow.workflow.metrics import RANKINGS, Judge, Results

_BAND_CELLS, _BANDS = 1 << 16, (1024, 1 << 15)
_FINE_LOG_ODDS = 4.0  # bands widen beyond this
_DROPPED_BITS = 38  # of an error's 52, which leaves it right to 1 part in 16,000


class Tally(NamedTuple):
    """The weight of each distinct key."""

    keys: np.ndarray
    weights: Floats

    @classmethod
    def of(cls, keys: np.ndarray, weights: Floats) -> "Tally":
        distinct, codes = np.unique(keys, return_inverse=True)
        return cls(distinct, np.asarray(np.bincount(codes, weights), float))

    def plus(self, other: "Tally") -> "Tally":
        return Tally.of(*map(np.concatenate, zip(self, other, strict=True)))


class Totals(NamedTuple):
    n_rows: int
    weight: float
    losses: float
    errors: float  # their sizes, for a number
    mean: float  # of the truth
    squares: float  # about that mean
    outcomes: Tally  # the true and chosen class, or else the size of the error, rounded
    bands: Floats  # (class, whether it is the true one, band of its probability)

    @classmethod
    def of(cls, results: Results) -> "Totals":
        truth, answers, chosen, weights, _ = results
        weight, width, sizes = float(weights.sum()), answers.shape[1], np.abs(chosen - truth) * 1.0
        mean = float(truth @ weights) / (weight or 1)
        keys = truth * width + chosen if width > 1 else sizes.view(np.int64) >> _DROPPED_BITS
        return cls(
            len(truth),
            weight,
            float(row_losses(truth, answers) @ weights),
            float(sizes @ weights),
            mean,
            float(np.square(truth - mean) @ weights),
            Tally.of(keys, weights),
            _bands(results) if width > 1 else np.empty(0),
        )

    def plus(self, other: "Totals") -> "Totals":
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1)
        return Totals(
            self.n_rows + other.n_rows,
            weight,
            self.losses + other.losses,
            self.errors + other.errors,
            self.mean + share * step,
            self.squares + other.squares + self.weight * share * step**2,
            self.outcomes.plus(other.outcomes),
            self.bands + other.bands,
        )

    def outcome_rows(self, width: int) -> Results:
        """One weighted row for each outcome."""
        keys, weights = self.outcomes
        truth, chosen = (keys << _DROPPED_BITS).view(np.float64), np.zeros(len(keys))
        if width > 1:
            truth, chosen = np.divmod(keys, width)
        return Results(
            truth, np.empty((0, width)), chosen, weights * self.n_rows / self.weight, keys * 0
        )

    def scores(self, judge: Judge, names: Sequence[str]) -> dict[str, float]:
        loss, rows = self.losses / self.weight, self.outcome_rows(judge.outcome.width)
        r2 = 1 - self.losses / self.squares if self.squares else np.nan
        sums = {"log_loss": loss, "mse": loss, "rmse": loss**0.5, "mae": self.errors / self.weight}
        sums |= {"r2": r2} | {own: self._ranking(judge, own) for own in RANKINGS if own in names}
        return {name: sums[name] if name in sums else judge.score(rows, name) for name in names}

    def _ranking(self, judge: Judge, name: str) -> float:
        present = np.flatnonzero(self.bands[:, 1].any(axis=1))
        if len(present) < 2:
            return np.nan
        scores = []
        for own in self.bands[present if judge.positive is None else [judge.positive]]:
            others, cases = own[:, own.any(axis=0)][:, ::-1].cumsum(axis=1)
            scores.append(RANKINGS[name](cases, cases + others))
        return float(np.mean(scores))


def _bands(results: Results) -> Floats:
    """By the log odds, so that very sure answers are told apart too."""
    width = results.answers.shape[1]
    n_bands = int(np.clip(_BAND_CELLS // width, *_BANDS))
    bands = np.empty((width, 2 * n_bands))
    for own, probabilities in enumerate(results.answers.T):
        log_odds = scipy.special.logit(probabilities.clip(0, 1))
        places = ((np.arctan(log_odds / _FINE_LOG_ODDS) / np.pi + 0.5) * (n_bands - 1)).astype(int)
        bands[own] = np.bincount(
            places + n_bands * (results.truth == own), results.weights, 2 * n_bands
        )
    return bands.reshape(width, 2, n_bands)
