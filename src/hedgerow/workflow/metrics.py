"""Metrics, each of which knows its task and which way is better, and the decisions they imply."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

from hedgerow.catalogue.learner import row_losses
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, listed, suggestion
from hedgerow.models.pipeline import Outcome, Pipeline
from hedgerow.report.figures import LOWER_IS_BETTER
from hedgerow.tables.schema import Schema
from hedgerow.tables.spellings import label_key
from hedgerow.tables.values import level_text
from hedgerow.trees.costs import error_costs

_USUAL_NEGATIVES = ("0", "-1", "false", "no", "n", "neg", "negative")
# Precision or recall alone is best served by a useless model, so each only leans the F score.
_F_BETAS = {"f1": 1.0, "precision": 0.5, "recall": 2.0}


class Results(NamedTuple):
    """Rows' true values or class numbers, and what a model made of them."""

    truth: Any
    answers: Floats
    chosen: Any  # the class numbers, or the numbers again
    weights: Floats
    parts: Longs  # rows that one fitted model scored. Only those can be ranked together.

    def of_rows(self, rows: Any) -> "Results":
        return Results(*(own[rows] for own in self))

    def mean(self, values: Any) -> float:
        return float(np.average(values, weights=self.weights))

    def confusion(self) -> Any:
        width = self.answers.shape[1]
        return np.bincount(self.truth * width + self.chosen, self.weights, width**2).reshape(
            width, width
        )


class Decision(NamedTuple):
    threshold: float | None = None
    costs: Floats | None = None


@dataclass(frozen=True, eq=False)
class Judge:
    """The metric, with what else it needs to know of the target."""

    metric: str
    outcome: Outcome
    positive: int | None = None  # of two classes
    costs: Floats | None = None

    @property
    def names(self) -> list[str]:
        return [
            name for name in _formulas(self.outcome) if name != "cost" or self.costs is not None
        ]

    @property
    def bounds(self) -> tuple[float, float]:
        return (
            -np.inf if self.metric == "r2" else 0,
            np.inf if self.metric in LOWER_IS_BETTER else 1,
        )

    def score(self, results: Results, metric: str | None = None) -> float:
        """NaN where the rows cannot tell, as for ROC AUC with one class."""
        return float(_formulas(self.outcome)[metric or self.metric](results, self))

    def loss(self, score: float) -> float:
        return np.inf if np.isnan(score) else score if self.metric in LOWER_IS_BETTER else -score

    @property
    def leans(self) -> bool:
        return self.metric in ("precision", "recall") and self.positive is not None

    @property
    def is_absolute(self) -> bool:
        return self.metric in ("mae", "median_absolute_error")

    def demerit(self, results: Results) -> float:
        """What models are ranked by: the metric's loss, or that of the F score that it leans."""
        if not self.leans:
            return self.loss(self.score(results))
        table, own = results.confusion(), self.positive
        whole = _F_BETAS[self.metric] ** 2 * table[own].sum() + table[:, own].sum()
        return float(-table[own, own] / whole) if whole else 0.0

    def row_losses(self, truth: Any, answers: Floats) -> Floats:
        """What settings and blends are chosen by. Accuracy and its kin are too noisy for that."""
        losses = row_losses(truth, answers)
        return np.sqrt(losses) if self.is_absolute else losses

    def fit_decision(self, truth: Any, answers: Floats, weights: Floats) -> Decision:
        if self.costs is not None or not self.outcome.classes:
            return Decision(costs=self.costs)
        width = self.outcome.width
        if self.metric == "balanced_accuracy" or (self.metric == "recall" and width > 2):
            counts = np.bincount(truth, weights, width) + weights.mean()
            if width == 2:
                return Decision(threshold=float(counts[1] / counts.sum()))
            return Decision(costs=(1 - np.eye(width)) * (counts.mean() / counts)[:, None])
        if self.metric not in _F_BETAS or self.positive is None:
            return Decision()
        cut = _best_cut(
            truth == self.positive, answers[:, self.positive], weights, _F_BETAS[self.metric]
        )
        return Decision(threshold=cut if self.positive else 1 - cut)

    def choose(self, decision: Decision, answers: Floats) -> Longs | Floats:
        if not self.outcome.classes:
            return answers[:, 0]
        return Pipeline(Schema(0), self.outcome, (), **decision._asdict()).choose(answers)[0]


def _by_falling_score(is_positive: Any, scores: Floats, weights: Floats) -> tuple[Floats, ...]:
    """Each distinct score, and the weight of the positives, and of all rows, down to it."""
    distinct, steps = np.unique(-scores, return_inverse=True)
    found, called = (np.bincount(steps, own).cumsum() for own in (weights * is_positive, weights))
    return -distinct, np.asarray(found, float), np.asarray(called, float)


def _area_under_roc(found: Floats, called: Floats) -> float:
    found, false = np.append(0, found), np.append(0, called - found)
    return float(np.trapezoid(found, false) / (found[-1] * false[-1]))


def _average_precision(found: Floats, called: Floats) -> float:
    return float(np.diff(found, prepend=0) @ (found / called) / found[-1])


def _best_cut(is_positive: Any, probabilities: Floats, weights: Floats, beta: float) -> float:
    """Midway between the two probabilities where the F score is highest."""
    distinct, found, called = _by_falling_score(is_positive, probabilities, weights)
    best = int(np.argmax(found / (beta**2 * found[-1] + called)))
    return float((distinct[best] + np.append(distinct, 0)[best + 1]) / 2) if found[-1] else 0.5


def _of_counts(
    formula: Callable[[Floats, Floats, Floats], tuple[Floats, Floats]], of_positive: bool = True
) -> Any:
    """For the positive class, or else the mean over the classes that the rows have."""

    def score(results: Results, judge: Judge) -> float:
        table = results.confusion()
        right, whole = formula(table.diagonal(), table.sum(axis=1), table.sum(axis=0))
        shares = np.where(table.any(axis=1), right / np.where(whole > 0, whole, 1), np.nan)
        return float(
            shares[judge.positive]
            if of_positive and judge.positive is not None
            else np.nanmean(shares)
        )

    return score


def _of_ranking(formula: Callable[[Floats, Floats], float]) -> Any:
    """Part by part, or the models' different offsets would rank the rows.

    A part counts by its pairs of unlike rows, for each row.
    """

    def score(results: Results, judge: Judge) -> float:
        scores, sizes = [], []
        for part in np.unique(results.parts):
            truth, answers, _, weights, _ = results.of_rows(results.parts == part)
            if len(present := np.unique(truth)) > 1:
                classes = present if judge.positive is None else [judge.positive]
                curves = (
                    _by_falling_score(truth == own, answers[:, own], weights) for own in classes
                )
                scores.append(np.mean([formula(found, called) for _, found, called in curves]))
                sizes.append(
                    weights.sum() - np.square(np.bincount(truth, weights)).sum() / weights.sum()
                )
        return float(np.average(scores, weights=sizes)) if scores else np.nan

    return score


def _mse(results: Results, _: Judge) -> float:
    return results.mean(row_losses(results.truth, results.answers))


def _r2(results: Results, judge: Judge) -> float:
    variance = results.mean(np.square(results.truth - results.mean(results.truth)))
    return 1 - _mse(results, judge) / variance if variance else np.nan


RANKINGS = {"roc_auc": _area_under_roc, "average_precision": _average_precision}
# The first for each task is its default.
_OF_CLASSES: dict[str, Callable[[Results, Any], float]] = {
    "log_loss": lambda own, _: own.mean(row_losses(own.truth, own.answers)),
    "accuracy": lambda own, _: own.mean(own.chosen == own.truth),
    "balanced_accuracy": _of_counts(lambda right, true, called: (right, true), of_positive=False),
    "precision": _of_counts(lambda right, true, called: (right, called)),
    "recall": _of_counts(lambda right, true, called: (right, true)),
    "f1": _of_counts(lambda right, true, called: (2 * right, true + called)),
    **{name: _of_ranking(formula) for name, formula in RANKINGS.items()},
    "cost": lambda own, judge: own.mean(judge.costs[own.truth, own.chosen]),
}
_OF_NUMBERS: dict[str, Callable[[Results, Any], float]] = {
    "rmse": lambda own, judge: _mse(own, judge) ** 0.5,
    "mse": _mse,
    "mae": lambda own, _: own.mean(np.abs(own.chosen - own.truth)),
    "median_absolute_error": lambda own, _: metrics.median_absolute_error(
        own.truth, own.chosen, sample_weight=own.weights
    ),
    "r2": _r2,
}
_OTHER_NAMES = {
    "auc": "roc_auc",
    "logloss": "log_loss",
    "r²": "r2",
    "medae": "median_absolute_error",
    "median_ae": "median_absolute_error",
}


def _formulas(outcome: Outcome) -> Mapping[str, Callable[[Results, Any], float]]:
    return _OF_CLASSES if outcome.classes else _OF_NUMBERS


def choose_judge(
    name: str | None, outcome: Outcome, truth: Any, positive: Any, costs: Any
) -> Judge:
    fitting, task = _formulas(outcome), "classification" if outcome.classes else "regression"
    key = next(iter(fitting)) if name is None else "_".join(name.lower().replace("-", " ").split())
    key = _OTHER_NAMES.get(key, key)
    if key not in fitting:
        raise HedgerowError(
            f'There is no metric "{name}" for {task}.{suggestion(key, fitting)} '
            f"Choose from {listed(fitting, 10)}."
        )
    if costs is not None and not outcome.classes:
        raise HedgerowError("Costs of errors are for classes, and the target is a number.")
    if key == "cost" and costs is None:
        raise HedgerowError("The metric cost needs the costs. Give --cost TRUE:PREDICTED=AMOUNT.")
    if isinstance(costs, Mapping):
        costs = {_pair(pair, outcome): cost for pair, cost in costs.items()}
    return Judge(key, outcome, _positive(positive, outcome, truth), error_costs(costs, outcome))


def _pair(given: Any, outcome: Outcome) -> tuple[Any, ...]:
    """Two classes, or text with a colon between them."""
    if isinstance(given, str):
        keys = [label_key(level_text(own)) for own in outcome.classes[0]]
        cuts = [(given[:at], given[at + 1 :]) for at, mark in enumerate(given) if mark == ":"]
        given = next((own for own in cuts if label_key(own[0]) in keys), given.split(":"))
    return tuple(outcome.classes[0].tolist()[_class_number(own, outcome)] for own in given)


def _class_number(label: Any, outcome: Outcome) -> int:
    texts, wanted = list(map(level_text, outcome.classes[0])), level_text(label)
    matches = [
        at
        for at, own in enumerate(texts)
        if own == wanted or (wanted not in texts and label_key(own) == label_key(wanted))
    ]
    if not matches:
        raise HedgerowError(f'There is no class "{label}". Choose from {listed(texts)}.')
    return matches[0]


def _positive(given: Any, outcome: Outcome, truth: Any) -> int | None:
    """1, true or yes, or else the rarer class."""
    if outcome.width != 2 or not outcome.classes:
        if given is not None:
            raise HedgerowError("--positive is for a target of two classes. Leave it out.")
        return None
    if given is not None:
        return _class_number(given, outcome)
    for at, label in enumerate(outcome.classes[0]):
        if level_text(label).lower() in _USUAL_NEGATIVES:
            return 1 - at
    return int(np.mean(truth) <= 0.5)
