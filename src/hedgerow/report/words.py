"""Conditions and answers in the user's own column names, levels and dates."""

import contextlib
import datetime as dt
import json
import math
import re
from collections.abc import Sequence

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError
from hedgerow.models.conditions import Condition
from hedgerow.models.pipeline import Pipeline
from hedgerow.tables.frames import Kind
from hedgerow.tables.schema import Column
from hedgerow.tables.values import EPOCH

_BRIEF_LEVELS, _MANY_LEVELS = 4, 25
_PLAIN_LEVEL = re.compile(r"[^\s,:{}\"]+( [^\s,:{}\"]+)*")


class Words:
    def __init__(self, pipeline: Pipeline, feature_names: Sequence[str] | None = None) -> None:
        self.pipeline, self.outcome, self._schema = pipeline, pipeline.outcome, pipeline.schema
        self._names = None if feature_names is None else list(map(str, feature_names))
        if self._names is not None and len(self._names) != self._schema.n_columns:
            raise HedgerowError(
                f"feature_names needs {self._schema.n_columns} names, not {len(self._names)}."
            )

    def name(self, index: int) -> str:
        if self._names is not None:
            return self._names[index]
        column = self._schema.column(index)
        return f"length of {column.name}" if column.kind == "text" else column.name

    def column(self, index: int) -> str:
        name = self.name(index)
        return name if name.isprintable() and name else _quoted(name)

    def condition(self, condition: Condition, in_brief: bool = False) -> str:
        """Exact, unless in brief. A gap meets it only if it says so."""
        name, column = self.column(condition.column), self._schema.column(condition.column)
        if condition.levels is None:
            text = _comparison(name, column.kind, condition, in_brief)
        else:
            is_most = len(condition.levels) > max(_MANY_LEVELS, len(column.levels) / 2)
            codes = (
                set(range(len(column.levels))) - condition.levels if is_most else condition.levels
            )
            levels = [column.levels[code] for code in sorted(codes)]
            text = _membership(name, levels, _BRIEF_LEVELS if in_brief else None)
            if is_most:
                text = f"{name} is any known level" + (
                    f" but {text.removeprefix(name).split(maxsplit=1)[1]}" if text else ""
                )
        if condition.takes_gaps:
            return f"{text} or missing" if text else f"{name} is missing"
        return text or f"{name} in {{}}"

    def prediction(self, values: Floats) -> list[tuple[str, float | None]]:
        """For each output: the number, or else the class and its share."""
        if not self.outcome.classes:
            return [(rounded(value), None) for value in values]
        outputs = zip(
            self.outcome.classes,
            self.outcome.by_output(values),
            self.pipeline.choose(values[None]),
            strict=True,
        )
        return [(level(str(own[chosen[0]])), shares[chosen[0]]) for own, shares, chosen in outputs]

    def answer(self, values: Floats) -> str:
        return ", ".join(
            text if share is None else f"{text} ({share:.0%})"
            for text, share in self.prediction(values)
        )


def cases(count: float) -> str:
    """Rows, which are fractional where gaps were shared or rows have weights."""
    shown = f"{count:,.1f}".removesuffix(".0")
    return f"{shown} row{'' if shown == '1' else 's'}"


def level(text: str) -> str:
    is_plain = _PLAIN_LEVEL.fullmatch(text) and text.isprintable() and "missing" not in text
    return text if is_plain else _quoted(text)


def rounded(value: float) -> str:
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def _comparison(name: str, kind: Kind, condition: Condition, in_brief: bool) -> str:
    """Empty if no value meets the condition."""
    low, high = condition.low, math.inf if condition.high is None else condition.high
    if low is not None and low >= high:
        return ""
    if low is None and high == math.inf:
        return f"{name} is present"
    if kind == "boolean":
        return f"{name} is {'false' if low is None else 'true'}"
    if low is None:
        return f"{name} <= {_bound(kind, high, in_brief)}"
    if high == math.inf:
        return f"{name} > {_bound(kind, low, in_brief)}"
    return f"{_bound(kind, low, in_brief)} < {name} <= {_bound(kind, high, in_brief)}"


def _bound(kind: Kind, threshold: float, in_brief: bool) -> str:
    shown = f"{threshold:.12g}" if in_brief else repr(threshold).removesuffix(".0")
    if kind in ("date", "datetime"):
        with contextlib.suppress(OverflowError):  # Python's calendar ends at the year 9999
            moment = (EPOCH + dt.timedelta(seconds=threshold)).replace(tzinfo=None)
            if (moment.replace(tzinfo=dt.UTC) - EPOCH).total_seconds() > threshold:
                moment -= dt.timedelta(microseconds=1)  # it was rounded up, past a possible value
            return str(moment.date()) if kind == "date" else f"{moment} UTC"
    return f"{shown} s" if kind == "duration" else shown


def _membership(name: str, levels: Sequence[str], most: int | None) -> str:
    shown = [level(own) for own in levels[:most]]
    if len(levels) <= 1:
        return f"{name} = {shown[0]}" if shown else ""
    if len(shown) < len(levels):
        shown.append(f"and {len(levels) - len(shown):,} more")
    return f"{name} in {{{', '.join(shown)}}}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def cell_text(column: Column, cell: float) -> str:
    """An encoded cell as the user would write it."""
    if math.isnan(cell):
        return "missing"
    if column.kind == "category":
        return column.levels[int(cell)]
    if column.kind == "boolean":
        return "true" if cell else "false"
    if column.kind == "text":
        return f"a text of {cell:,.0f} characters"
    return rounded(cell) if column.kind == "number" else _bound(column.kind, cell, in_brief=True)


def brief_cell(column: Column, cell: float) -> str:
    if column.kind == "number" and math.isfinite(cell):
        return f"{cell:,.0f}" if 10_000 <= abs(cell) < 1e15 else f"{cell:.4g}"
    return cell_text(column, float(cell))[:60]


def percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "under 0.1%"
    return f"{share:.1%}".replace(".0%", "%") if not 0.1 <= share <= 0.99 else f"{share:.0%}"
