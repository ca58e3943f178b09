"""The stages after the predictors: their answers are combined, and then calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.models.links import softmax

LEAST_PROBABILITY = 1e-15


def logs(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, LEAST_PROBABILITY))


@dataclass(frozen=True)
class Combiner:
    """A weighted mean. The geometric mean is of probabilities, which then add up to 1 again."""

    weights: tuple[float, ...] = (1.0,)
    is_geometric: bool = False

    def apply(self, answers: Sequence[Floats]) -> Floats:
        if len(answers) == 1:
            return answers[0]
        total = np.zeros_like(answers[0])
        for weight, own in zip(self.weights, answers, strict=True):
            total += weight * (logs(own) if self.is_geometric else own)
        return softmax(total) if self.is_geometric else total


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Scales and shifts a number, or the logarithms of two or more probabilities."""

    scale: float
    offsets: Floats

    def apply(self, answers: Floats) -> Floats:
        if len(self.offsets) == 1:
            return self.scale * answers + self.offsets
        return softmax(self.scale * logs(answers) + self.offsets)
