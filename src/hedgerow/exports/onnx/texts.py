"""Reading the inputs that are text: levels, dates and times. Text tensors have one dimension."""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from hedgerow.exports.algebra import Block
from hedgerow.exports.columns import DAY, days_since_1970
from hedgerow.exports.levels import LAST_PERIOD, WHITE_SPACE, LevelKeys, Steps, level_keys
from hedgerow.exports.onnx.graph import Graph
from hedgerow.tables.schema import Column
from hedgerow.tables.values import GAP_WORDS

_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"\d{4}"
_DATES = {
    "ymd": rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    "dmy": rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
    "mdy": rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}",
}
_MINUTES = r":[0-5]\d(:[0-5]\d(\.\d+)?)?"
_TIME_OF_DAY = rf"([t ]([01]?\d|2[0-3]){_MINUTES}(z|[-+]\d\d(:\d\d)?)?)?"
_PATTERN_LENGTH = 20_000  # a runtime limits the size of each


class Texts:
    def __init__(self, graph: Graph, as_block: Callable[[str], Block]) -> None:
        """`as_block` takes a tensor of doubles of one dimension."""
        self._graph, self._node, self._as_block = graph, graph.node, as_block

    def codes(self, column: Column, text: str) -> Block:
        """A graph cannot replace a character, so it knows the likeliest spellings by heart."""
        keys, gap = level_keys(column), len(column.levels)
        text = self._trimmed(text) if keys.steps.trims else text
        text = self._lowered(text) if keys.steps.lowers else text
        known = {own: code for key, code in keys.codes.items() for own in _likely(key, keys.steps)}
        found = self._looked_up(text, known | keys.codes, gap)
        if keys.steps.trims:
            new = self._node("Where", self._node("Equal", found, [gap]), text, [""])
            for pattern in _any_spelling(keys):
                found = self._node("Where", self._matches(new, pattern), [gap + 1], found)
            found = self._or_stop(np.arange(gap + 1), found, column, "spelled as in training")
        return self._as_block(self._node("Cast", found, to=TensorProto.DOUBLE))

    def instants(self, column: Column, text: str) -> Block:
        """From ISO 8601, or from digits in the order that training had."""
        order = column.notation.convention or "ymd"
        pattern = f"({_DATES['ymd']}|{_DATES[order]}){_TIME_OF_DAY}"
        text, blank = self._checked(column, text, pattern)
        date, clock = self._cut(text, "t ")
        first, rest = self._cut(date, "-/.")
        parts = list(map(self._number, (first, *self._cut(rest, "-/."))))
        year, month, day = (
            (parts[0] > 31).then(parts[at], parts[order.index(letter)])
            for at, letter in enumerate("ymd")
        )
        days = days_since_1970(year, month, day)
        is_real = days + 1 <= days_since_1970(year, month + 1, 0 * day + 1)
        clock, east = self._cut(self._cut(clock, "z")[0], "+")
        clock, west = self._cut(clock, "-")
        seconds = days * DAY + self._seconds(west) - self._seconds(east) + self._seconds(clock)
        return is_real.then(seconds + blank, np.nan)

    def durations(self, column: Column, text: str) -> Block:
        """From hours and minutes, or from a count of seconds."""
        text, blank = self._checked(column, text, rf"\d+({_MINUTES}|\.\d+)?")
        clock = self._node("Where", self._matches(text, "[^:]*"), ["0:0:"], [""])
        return self._seconds(self._node("StringConcat", clock, text)) + blank

    def _checked(self, column: Column, text: str, pattern: str) -> tuple[str, Block]:
        """The text with gaps emptied, and NaN for them. Any other spelling stops the run."""
        text = self._lowered(self._trimmed(text))
        words = sorted({*GAP_WORDS, *column.notation.gap_words})
        gap = self._looked_up(text, dict.fromkeys(words, 0), 2)
        is_sound = self._matches(text, pattern)
        places = self._node("Where", is_sound, [1], gap)
        blank = self._or_stop(np.array([np.nan, 0.0]), places, column, meaning(column))
        return self._node("Where", is_sound, text, [""]), self._as_block(blank)

    def _looked_up(self, text: str, codes: dict[str, int], default: int) -> str:
        return self._node(
            "LabelEncoder",
            text,
            keys_strings=list(codes),
            values_int64s=list(codes.values()),
            default_int64=default,
        )

    def _or_stop(self, values: NDArray[Any], places: str, column: Column, wanted: str) -> str:
        """A place past the end stops the run, with an error that quotes the node's name."""
        return self._node("Gather", values, places, name=f'column "{column.name}" must be {wanted}')

    def _seconds(self, clock: str) -> Block:
        hours, rest = self._cut(clock, ":")
        minutes, seconds = map(self._number, self._cut(rest, ":"))
        return self._number(hours) * 3600 + minutes * 60 + seconds

    def _number(self, digits: str) -> Block:
        padded = self._node("StringConcat", ["0"], digits)
        return self._as_block(self._node("Cast", padded, to=TensorProto.DOUBLE))

    def _cut(self, text: str, marks: str) -> tuple[str, str]:
        """What comes before and after the first mark, where the text has only one kind of them."""
        tail = None
        for mark in marks:
            text, own = self._split(text, f"a{mark}a", 2, delimiter=mark)
            tail = own if tail is None else self._node("StringConcat", tail, own)
        assert tail
        return text, tail

    def _trimmed(self, text: str) -> str:
        return self._split(text, "a", 1)[0]

    def _split(self, text: str, filler: str, n_parts: int, **attributes: str) -> list[str]:
        """The result is only as wide as some row needs, so one more row needs it all."""
        filled = self._node("Concat", text, [filler], axis=0)
        parts, _ = self._graph.nodes("StringSplit", 2, filled, maxsplit=n_parts - 1, **attributes)
        parts = self._node("Slice", parts, [0], [-1])
        return [self._node("Gather", parts, at, axis=1) for at in range(n_parts)]

    def _lowered(self, text: str) -> str:
        """The default locale is missing from slim images. No rows at all would become one."""
        filled = self._node("Concat", text, ["a"], axis=0)
        lowered = self._node("StringNormalizer", filled, case_change_action="LOWER", locale="C")
        return self._node("Slice", lowered, [0], [-1])

    def _matches(self, text: str, pattern: str) -> str:
        return self._node("RegexFullMatch", text, pattern=pattern)


def _likely(key: str, steps: Steps) -> Iterator[str]:
    """Spellings with one kind of slip. Outer plain spaces are already gone."""
    for space in WHITE_SPACE[1:] if steps.trims else ():
        yield from (key + space, space + key)
    yield from (key.replace(plain, odd) for odd, plain in steps.swaps.items())
    if steps.joins_spaces:
        yield key.replace(" ", "  ")
    if _may_have_period(key, steps):
        yield f"{key}."


def _any_spelling(keys: LevelKeys) -> Iterator[str]:
    """Patterns for every text that the steps would turn into a key."""
    steps, space = keys.steps, f"[{WHITE_SPACE}]"
    alike = {
        plain: f"[{plain}{''.join(odd for odd, own in steps.swaps.items() if own == plain)}]"
        + "+" * (plain == " ")
        for plain in steps.swaps.values()
    }
    each = [
        "".join(alike.get(own) or re.escape(own) for own in key)
        + "[.]?" * _may_have_period(key, steps)
        for key in keys.codes
        if key
    ]
    pairs = zip(itertools.accumulate(map(len, each)), each, strict=True)
    for _, group in itertools.groupby(pairs, lambda pair: pair[0] // _PATTERN_LENGTH):
        yield f"{space}*(?:{'|'.join(own for _, own in group)}){space}*"


def _may_have_period(key: str, steps: Steps) -> bool:
    return steps.drops_period and bool(re.search(LAST_PERIOD, f"{key}."))


def meaning(column: Column) -> str:
    """What an input holds."""
    if column.kind in ("date", "datetime"):
        other = {"dmy": " or 31/01/2024", "mdy": " or 01/31/2024"}.get(
            str(column.notation.convention), ""
        )
        return f"a date such as 2024-01-31{other}, perhaps with a time such as 09:30:00+01:00"
    if column.kind == "number" and column.notation.unit == "%":
        return f"a number, with 12% as {12 if column.notation.has_points else 0.12}"
    return {
        "number": "a number",
        "boolean": "1 for true and 0 for false",
        "duration": "a time such as 09:30:00, or seconds",
        "empty": "unused",
    }.get(column.kind, "text")
