"""The losses of boosting: what each asks of the target, where it starts, and how it is read."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.special

from hedgerow.engine.arrays import Floats
from hedgerow.engine.boosting.state import HUBER, LOGISTIC, QUANTILE, SOFTMAX, SQUARED, TWEEDIE
from hedgerow.errors import HedgerowError
from hedgerow.models.pipeline import Outcome

REGRESSION_LOSSES = (
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
)
_HUBER_SHARE = 0.9  # of the rows, whose errors are squared
_LEAST_SHARE = 1e-15


@dataclass(frozen=True)
class Loss:
    formula: int
    link: str
    shapes: tuple[float, ...]  # for each score: the quantile, the power, or Huber's share
    factor: float = 1.0  # from the engine's figure to the usual one
    width: float = 0.0  # of Huber's loss at the baseline

    @property
    def is_exponential(self) -> bool:
        """Whether the hessian can vanish, and a Newton step overshoot without bound."""
        return self.formula in (LOGISTIC, SOFTMAX, TWEEDIE)

    def check(self, targets: Floats) -> None:
        if self.formula == TWEEDIE and self.shapes[0] == 2 and targets.min() <= 0:
            raise HedgerowError('The gamma loss needs y above 0. For zeros, use loss="tweedie".')
        if self.formula == TWEEDIE and targets.min() < 0:
            raise HedgerowError(
                'The Poisson and Tweedie losses need y of 0 or more. Use loss="squared_error".'
            )

    def fitted_to(self, targets: Floats, weights: Floats | None) -> "Loss":
        self.check(targets)
        if self.formula == TWEEDIE and not targets.any():
            raise HedgerowError("The Poisson and Tweedie losses need some y above 0.")
        if self.formula != HUBER:
            return self
        sizes = np.abs(targets - self.baseline(targets, weights))
        width = _quantile(sizes, _HUBER_SHARE, weights) or np.average(sizes, weights=weights)
        return replace(self, width=float(width))

    def baseline(self, targets: Floats, weights: Floats | None) -> Floats:
        """The best constant scores. Huber's loss starts from the median."""
        if self.formula in (LOGISTIC, SOFTMAX):
            totals = np.bincount(targets.astype(np.intp), weights, max(2, len(self.shapes)))
            logs = _log(np.maximum(totals / totals.sum(), _LEAST_SHARE))
            return logs - logs.mean() if self.formula == SOFTMAX else np.diff(logs)
        if self.formula in (QUANTILE, HUBER):
            return _quantile(targets, self.shapes if self.formula == QUANTILE else (0.5,), weights)
        # Measured from one of them, the mean of equal targets is exact.
        mean = targets[:1] + np.average(targets - targets[0], weights=weights)
        if self.formula == TWEEDIE:
            return _log(np.maximum(mean, np.finfo(float).tiny))
        return np.asarray(mean)

    def typical_hessian(self, targets: Floats, weights: Floats | None) -> float:
        """Of a row, for sizing the settings that are in units of the hessian."""
        if self.formula != TWEEDIE:
            return 1.0
        return math.exp((2 - self.shapes[0]) * self.baseline(targets, weights)[0])

    def constant(self, targets: Floats, weights: Floats | None) -> float:
        """The mean of the terms that no score changes, which the engine leaves out."""
        if self.formula != TWEEDIE:
            return 0.0
        power = self.shapes[0]
        if power == 1:
            terms = scipy.special.xlogy(targets, targets) - targets
        elif power == 2:
            terms = -np.log(targets) - 1
        else:
            terms = targets ** (2 - power) / ((1 - power) * (2 - power))
        return float(np.average(terms, weights=weights))


def choose_loss(name: str, outcome: Outcome, quantile: Any = 0.5, power: float = 1.5) -> Loss:
    if outcome.width == 2 and outcome.classes:
        return Loss(LOGISTIC, "logistic", (0.0,))
    if outcome.width == 1 and outcome.classes:  # there is nothing to learn
        return Loss(SQUARED, "softmax", (0.0,))
    if outcome.classes:
        return Loss(SOFTMAX, "softmax", (0.0,) * outcome.width)
    if name == "quantile":
        levels = np.atleast_1d(np.asarray(quantile, float))
        if levels.ndim > 1 or not len(levels) or not (np.diff([0, *levels, 1]) > 0).all():
            raise HedgerowError(
                f"quantile must be a number between 0 and 1, or a rising list of them: {quantile}."
            )
        link = "sorted" if len(levels) > 1 else "identity"
        return Loss(QUANTILE, link, tuple(levels.tolist()), 1 / len(levels))
    return {
        "squared_error": Loss(SQUARED, "identity", (0.0,), 2.0),
        "absolute_error": Loss(QUANTILE, "identity", (0.5,), 2.0),
        "huber": Loss(HUBER, "identity", (_HUBER_SHARE,)),
        "poisson": Loss(TWEEDIE, "exp", (1.0,), 2.0),
        "gamma": Loss(TWEEDIE, "exp", (2.0,), 2.0),
        "tweedie": Loss(TWEEDIE, "exp", (float(power),), 2.0),
    }[name]


def _quantile(values: Floats, shares: Any, weights: Floats | None) -> Floats:
    return np.asarray(np.quantile(values, shares, method="inverted_cdf", weights=weights))


def _log(values: Floats) -> Floats:
    """NumPy's last bit depends on the CPU's vectors, and a model's must not."""
    return np.array(list(map(math.log, values)))
