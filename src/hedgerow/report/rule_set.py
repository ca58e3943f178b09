"""A rule list for people: rules to inspect, text to apply by hand, and its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from hedgerow.models.conditions import Condition
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.rule_list import RuleList
from hedgerow.report.words import Words, cases

HOW_TO_APPLY = (
    "The first rule whose conditions all hold decides. A gap or an unknown level meets a "
    'condition only if that says "missing".'
)


@dataclass(frozen=True, repr=False)
class RuleCondition:
    """A value must be above `low`, at most `high` and among `levels`, where those are given."""

    column: str
    low: float | None  # a date is in seconds since 1970
    high: float | None
    levels: tuple[str, ...] | None
    takes_gaps: bool
    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Rule:
    """Its figures count the training rows that it decides, and not those of earlier rules."""

    conditions: tuple[RuleCondition, ...]
    prediction: Any
    coverage: float  # in rows
    confidence: float | None  # the share of them that it gets right. None for a number.
    lift: float | None  # that share, or the mean number, over the whole table's


class RuleSet(Sequence[Rule]):
    """The rules in order. `default` has no conditions, and decides the rows that meet none."""

    def __init__(self, pipeline: Pipeline, feature_names: Sequence[str] | None = None) -> None:
        form = pipeline.predictors[0].form
        assert isinstance(form, RuleList)
        self.pipeline, self._form, self._words = pipeline, form, Words(pipeline, feature_names)
        means, usual = form.means[:, 0], np.average(form.means, axis=0, weights=form.coverages)
        is_number = not pipeline.outcome.classes
        if not is_number:
            (chosen,) = pipeline.choose(form.values)
            means, usual = form.means[np.arange(len(chosen)), chosen], usual[chosen]
        lines = zip(
            (*form.conditions, ()),
            pipeline.decide(form.values).tolist(),
            form.coverages.tolist(),
            means.tolist(),
            np.broadcast_to(usual, len(means)).tolist(),
            strict=True,
        )
        *self._rules, self.default = (
            Rule(
                tuple(map(self._described, conditions)),
                prediction,
                coverage,
                None if is_number or not coverage else mean,
                mean / overall if coverage and overall > 0 else None,
            )
            for conditions, prediction, coverage, mean, overall in lines
        )

    def predict(self, X: Any) -> NDArray[Any]:
        return self.pipeline.decide(self.pipeline.answers(self.pipeline.schema.encode(X)))

    def __len__(self) -> int:
        return len(self._rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> list[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | list[Rule]:
        return self._rules[index]

    def __repr__(self) -> str:
        parts = [HOW_TO_APPLY] * bool(self._rules)
        for number, rule in enumerate([*self._rules, self.default]):
            figures = [
                f"covers {cases(rule.coverage)} ({rule.coverage / self._form.coverages.sum():.1%})"
            ]
            if rule.confidence is not None:
                figures.append(f"confidence {rule.confidence:.1%}")
            if rule.lift is not None:
                figures.append(f"lift {rule.lift:.2f}")
            title = "Default" if rule is self.default else f"Rule {number + 1}"
            lines = [f"{title}: {', '.join(figures)}"]
            lines += [f"  {'and' if at else 'if'} {own}" for at, own in enumerate(rule.conditions)]
            ((answer, _),) = self._words.prediction(self._form.values[number])
            parts.append(
                "\n".join([*lines, f"  {'then' if rule.conditions else 'predict'} {answer}"])
            )
        return "\n\n".join(parts)

    def _described(self, condition: Condition) -> RuleCondition:
        column, low, high, codes, takes_gaps = condition
        names = self.pipeline.schema.column(column).levels
        levels = None if codes is None else tuple(names[code] for code in sorted(codes))
        return RuleCondition(
            self._words.name(column),
            low,
            high,
            levels,
            takes_gaps,
            self._words.condition(condition),
        )
