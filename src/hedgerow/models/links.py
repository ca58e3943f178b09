"""From a form's scores to its answers."""

from collections.abc import Callable

import numpy as np

from hedgerow.engine.arrays import Floats

LARGEST_EXPONENT = 700.0
_AGAINST = np.array([[1.0], [-1.0]])  # turns the log odds into those against each class


def _exp(scores: Floats) -> Floats:
    return np.exp(np.minimum(scores, LARGEST_EXPONENT))


def _logistic(scores: Floats) -> Floats:
    return np.asarray(1.0 / (1.0 + _exp(_AGAINST * scores.T))).T


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def _one_against_rest(scores: Floats) -> Floats:
    return softmax(-np.logaddexp(0, -scores))


LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.copy,
    "sorted": np.sort,  # quantiles that cross are put in order, which can only lessen their loss
    "exp": _exp,
    "logistic": _logistic,
    "softmax": softmax,
    "one_against_rest": _one_against_rest,
}
CLASS_LINKS = ("logistic", "softmax", "one_against_rest")
