"""Scores and figures as they are printed."""

import math
from collections.abc import Sequence

LOWER_IS_BETTER = ("log_loss", "cost", "rmse", "mse", "mae", "median_absolute_error")

_METRIC_WORDS = {
    **{"rmse": "RMSE", "mse": "MSE", "mae": "MAE", "r2": "R²"},
    **{"f1": "F1", "roc_auc": "ROC AUC", "cost": "mean cost"},
}


def metric_words(metric: str) -> str:
    return _METRIC_WORDS.get(metric, metric.replace("_", " "))


def figure(value: float, beside: float | None = None) -> str:
    """About four significant digits of `beside`, so that a column of figures lines up."""
    size = abs(value if beside is None else beside)
    if not math.isfinite(value):
        return "undefined"
    if math.isfinite(size) and size and not 1e-6 < size < 1e15:
        return f"{value:.4g}"
    decimals = 4
    if 0 < size < math.inf:
        decimals = min(3 - math.floor(math.log10(size)), 9)
    return f"{value:,.{max(0, decimals)}f}"


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
