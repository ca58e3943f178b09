"""The options that override what the reader would guess."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

from hedgerow.errors import HedgerowError, listed, suggestion

TYPES = ("number", "boolean", "date", "time", "category", "code", "identifier", "text")

_TYPE_WORDS = {name: name for name in TYPES} | {
    **dict.fromkeys(("numeric", "integer", "int", "float"), "number"),
    **{"bool": "boolean", "datetime": "date", "duration": "time"},
    **{"categorical": "category", "id": "identifier"},
}
_ORDER_WORDS = {order: order for order in ("dmy", "mdy", "ymd")} | {
    "day-first": "dmy",
    "month-first": "mdy",
    "year-first": "ymd",
}
_DECIMAL_WORDS = {".": ".", ",": ",", "point": ".", "comma": ","}
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class Overrides(TypedDict, total=False):
    """The keywords of every function that reads a file."""

    sheet: str | int | None
    encoding: str | None
    separator: str | None
    header_row: int | None
    all_rows: bool
    date_order: str | None
    decimal: str | None
    types: Mapping[str, str] | None


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None  # counted from 1, or 0 for a file with no header
    date_order: str | None = None
    decimal: str | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    all_rows: bool = False  # no row of full width is taken for units, totals or notes
    lists: Callable[[Any], bool] | None = None  # whether the first lines are each a list


def read_options(**overrides: Unpack[Overrides]) -> ReadOptions:
    """The options, checked, and each in its one spelling."""
    for name in overrides.keys() - Overrides.__annotations__.keys():
        raise TypeError(f'There is no option "{name}".')
    header_row, order, decimal = map(overrides.get, ("header_row", "date_order", "decimal"))
    if not (header_row is None or (isinstance(header_row, int) and header_row >= 0)):
        raise HedgerowError("--header-row counts from 1, and is 0 for a file with no header.")
    return ReadOptions(
        overrides.get("sheet"),
        _encoding(overrides.get("encoding")),
        _separator(overrides.get("separator")),
        header_row,
        None if order is None else _meaning("--date-order", order, _ORDER_WORDS),
        None if decimal is None else _meaning("--decimal", decimal, _DECIMAL_WORDS),
        {
            name: _meaning("--type", word, _TYPE_WORDS)
            for name, word in (overrides.get("types") or {}).items()
        },
        bool(overrides.get("all_rows")),
    )


def _meaning(option: str, given: object, meanings: Mapping[str, str]) -> str:
    word, choices = str(given).strip().lower(), dict.fromkeys(meanings.values())
    if word not in meanings:
        raise HedgerowError(
            f'{option} cannot be "{given}".{suggestion(word, meanings)} '
            f"Choose from {listed(choices)}."
        )
    return meanings[word]


def _encoding(name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise HedgerowError(
            f'There is no encoding "{name}". Give --encoding a name such as utf-8 or cp1251.'
        ) from None
    return name


def _separator(given: str | None) -> str | None:
    if given is None:
        return None
    separator = _SEPARATOR_WORDS.get(given.lower(), given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise HedgerowError(
            f'--separator cannot be "{given}". Give one ASCII character, "tab" or "space".'
        )
    return separator
