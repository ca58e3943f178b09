"""A tree's splits and leaves in the user's own terms, for the text and the plot alike."""

import contextlib
import datetime as dt
import json
import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hedgerow.errors import HedgerowError, counted
from hedgerow.models.node_table import NodeTable
from hedgerow.models.pipeline import Pipeline
from hedgerow.tables.frames import Kind
from hedgerow.tables.values import EPOCH

_BRIEF_LEVELS = 4
_PLAIN_LEVEL = re.compile(r"[^\s,:{}\"]+( [^\s,:{}\"]+)*")


class TreeWords:
    def __init__(self, pipeline: Pipeline, feature_names: Sequence[str] | None = None) -> None:
        self.outcome, self._schema = pipeline.outcome, pipeline.schema
        self._scores = pipeline.predictors[0].level_scores
        self.table = NodeTable(pipeline.predictors[0].form)
        self._names = None if feature_names is None else list(map(str, feature_names))
        if self._names is not None and len(self._names) != self._schema.n_columns:
            raise HedgerowError(
                f"feature_names needs {self._schema.n_columns} names, not {len(self._names)}."
            )

    def column(self, node: int) -> str:
        index = int(self.table.columns[node])
        name = self._schema.column(index).name if self._names is None else self._names[index]
        return name if name.isprintable() and name else _quoted(name)

    def sides(self, node: int, in_brief: bool = False) -> tuple[str, str]:
        """What a row's value must be to go left, and to go right. Exact, unless in brief."""
        most_levels = _BRIEF_LEVELS if in_brief else None
        index = int(self.table.columns[node])
        column = self._schema.column(index)
        if column.kind == "category":
            scores, possible = self._scores[index], self._possible_levels(node)
            rights = self.table.goes_right(node, scores)
            left, right = (
                _level_set(column.levels, np.flatnonzero((possible & side)[:-1]), most_levels)
                for side in (~rights, rights)
            )
            missing_right = rights[-1]
            names_gaps = possible[-1] and not np.isnan(scores[-1])
        else:
            missing_right, names_gaps = self.table.missing_right[node], self.table.saw_missing[node]
            left, right = _comparisons(column.kind, float(self.table.thresholds[node]), in_brief)
        if names_gaps:
            if missing_right:
                right = f"{right} or missing" if right else "is missing"
            else:
                left = f"{left} or missing" if left else "is missing"
        return left, right

    def answer(self, node: int) -> str:
        """The prediction. A class comes with its share of the node."""
        outputs = self.outcome.by_output(self.table.values[node])
        if not self.outcome.classes:
            return ", ".join(_rounded(output[0]) for output in outputs)
        pairs = zip(self.outcome.classes, outputs, strict=True)
        return ", ".join(
            f"{_level(str(own[shares.argmax()]))} ({shares.max():.0%})" for own, shares in pairs
        )

    def size(self, node: int) -> str:
        return counted(int(self.table.n_rows[node]), "row")

    def hidden(self, node: int) -> str:
        """What is left out where the text or the plot stops at a split."""
        return f"{(int(self.table.descent.sizes[node]) + 1) // 2:,} leaves below"

    def _possible_levels(self, node: int) -> NDArray[np.bool_]:
        """Which levels, and lastly whether a gap, the splits above let through to this node."""
        table, index = self.table, self.table.columns[node]
        scores = self._scores[int(index)]
        is_possible = np.ones(len(scores), bool)
        while node:
            child, node = node, table.descent.parents[node]
            if table.columns[node] == index:
                is_possible &= table.goes_right(node, scores) == (child != table.lefts[node])
        return is_possible


def _comparisons(kind: Kind, threshold: float, in_brief: bool) -> tuple[str, str]:
    if threshold == math.inf:
        return "is present", ""
    if kind == "boolean":
        return "is false", "is true"
    shown = f"{threshold:.12g}" if in_brief else repr(threshold).removesuffix(".0")
    if kind == "duration":
        shown += " s"
    elif kind in ("date", "datetime"):
        with contextlib.suppress(OverflowError):  # Python's calendar ends at the year 9999
            moment = (EPOCH + dt.timedelta(seconds=threshold)).replace(tzinfo=None)
            shown = str(moment.date() if kind == "date" else moment)
    return f"<= {shown}", f"> {shown}"


def _level_set(levels: Sequence[str], codes: NDArray[np.intp], most: int | None) -> str:
    shown = [_level(levels[code]) for code in codes[:most]]
    if len(codes) <= 1:
        return f"= {shown[0]}" if shown else ""
    if len(shown) < len(codes):
        shown.append(f"and {len(codes) - len(shown):,} more")
    return "in {" + ", ".join(shown) + "}"


def _level(text: str) -> str:
    is_plain = _PLAIN_LEVEL.fullmatch(text) and text.isprintable() and "missing" not in text
    return text if is_plain else _quoted(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _rounded(value: float) -> str:
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
