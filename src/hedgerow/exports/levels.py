"""Matching text to a category's levels, with only the steps that every target has."""

import string
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from hedgerow.tables.schema import Column

WHITE_SPACE = " \t\n\r\xa0"

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class LevelKeys(NamedTuple):
    """Text that has had these steps is looked up in `codes`."""

    trims: bool  # white space, from both ends
    lowers: bool  # A to Z alone: for other letters each runtime has rules of its own
    codes: dict[str, int]


def level_keys(column: Column) -> LevelKeys:
    """Takes as many steps as leave the levels apart."""
    meant = dict(column.level_codes)
    respellings = (own for level in column.levels for own in _respellings(level))
    for text in (*respellings, *column.notation.variants):
        if (level := column.spellings.find(text)) is not None:
            meant.setdefault(text, column.level_codes[level])
    for lowers in (column.spellings.ignore_case, False):
        keys = [text.strip(WHITE_SPACE).translate(_ASCII_LOWER if lowers else {}) for text in meant]
        codes = dict(zip(keys, meant.values(), strict=True))
        if [codes[key] for key in keys] == list(meant.values()):
            return LevelKeys(True, lowers, codes)
    return LevelKeys(False, False, meant)


def _respellings(level: str) -> Iterator[str]:
    if not level.isascii():
        for text in (level, level.lower(), level.upper(), level.title(), level.capitalize()):
            yield from (text, unicodedata.normalize("NFD", text))
    elif level.isdigit():  # as a column of numbers gives it
        for digits in (level, level.lstrip("0") or "0"):
            yield from (digits, f"{digits}.0")
