"""Metrics, each of which knows its task and which way is better."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, listed, suggestion


@dataclass(frozen=True)
class Metric:
    name: str
    for_classes: bool
    higher_is_better: bool
    score: Callable[[NDArray[Any], Floats], float]  # of class numbers or values, and the answers

    def loss(self, score: Any) -> Any:
        return -score if self.higher_is_better else score


def _log_loss(truth: NDArray[Any], probabilities: Floats) -> float:
    """A fold may lack some classes, so all of them are named."""
    return float(metrics.log_loss(truth, probabilities, labels=np.arange(probabilities.shape[1])))


def _accuracy(truth: NDArray[Any], probabilities: Floats) -> float:
    return float(metrics.accuracy_score(truth, probabilities.argmax(axis=1)))


# The first for each task is its default.
METRICS = (
    Metric("log_loss", True, False, _log_loss),
    Metric("accuracy", True, True, _accuracy),
    Metric("rmse", False, False, metrics.root_mean_squared_error),
    Metric("mae", False, False, metrics.mean_absolute_error),
    Metric("r2", False, True, metrics.r2_score),
)


def choose_metric(name: str | None, has_classes: bool) -> Metric:
    fitting = {metric.name: metric for metric in METRICS if metric.for_classes == has_classes}
    key = next(iter(fitting)) if name is None else name.lower().replace("-", "_")
    if key not in fitting:
        task = "classification" if has_classes else "regression"
        raise HedgerowError(
            f'There is no metric "{name}" for {task}.{suggestion(key, fitting)} '
            f"Choose from {listed(fitting)}."
        )
    return fitting[key]
