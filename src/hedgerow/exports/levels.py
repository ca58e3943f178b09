"""Matching text to a category's levels, with only the steps that every target has."""

import itertools
import re
import string
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from hedgerow.tables.schema import Column
from hedgerow.tables.spellings import LOOK_ALIKES, appearance

WHITE_SPACE = " \t\n\r\xa0"
LAST_PERIOD = r"([A-Za-z])[.]$"

_STAND_INS = {" ": WHITE_SPACE[1:], **LOOK_ALIKES}
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Steps(NamedTuple):
    """What is done to a text before it is looked up."""

    trims: bool  # white space, from both ends
    swaps: dict[str, str]  # characters for those they stand for. Spaces in a row then become one.
    drops_period: bool  # a last one, after A to Z
    lowers: bool  # A to Z alone: for other letters each runtime has rules of its own

    @property
    def joins_spaces(self) -> bool:
        return " " in self.swaps.values()

    def key(self, text: str) -> str:
        text = text.strip(WHITE_SPACE) if self.trims else text
        text = text.translate(str.maketrans(self.swaps))
        text = re.sub("  +", " ", text) if self.joins_spaces else text
        text = re.sub(LAST_PERIOD, r"\1", text) if self.drops_period else text
        return text.translate(_ASCII_LOWER) if self.lowers else text


class LevelKeys(NamedTuple):
    steps: Steps
    codes: dict[str, int]


def level_keys(column: Column) -> LevelKeys:
    """Takes as many steps as leave the levels apart."""
    meant = dict(column.level_codes)
    respellings = (own for level in column.levels for own in _respellings(level))
    for text in (*respellings, *column.notation.variants):
        if (level := column.spellings.find(text)) is not None:
            meant.setdefault(text, column.level_codes[level])
    used = set("".join(map(appearance, column.levels)))  # no other swap could lead to a level
    swaps = {odd: plain for plain, odds in _STAND_INS.items() if plain in used for odd in odds}
    for tidies, lowers in itertools.product((True, False), (column.spellings.ignore_case, False)):
        steps = Steps(True, swaps if tidies else {}, tidies, lowers)
        keys = list(map(steps.key, meant))
        codes = dict(zip(keys, meant.values(), strict=True))
        if [codes[key] for key in keys] == list(meant.values()):
            return LevelKeys(steps, codes)
    return LevelKeys(Steps(False, {}, False, False), meant)


def _respellings(level: str) -> Iterator[str]:
    """Those that the steps would not lead back to the level."""
    if not level.isascii():
        cases = (str, str.lower, str.upper, str.title, str.capitalize)
        for text in (case(own) for own in (level, appearance(level)) for case in cases):
            yield from (text, unicodedata.normalize("NFD", text), f"{text}.")
    elif level.isdigit():  # as a column of numbers gives it
        for digits in (level, level.lstrip("0") or "0"):
            yield from (digits, f"{digits}.0")
