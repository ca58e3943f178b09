"""When two spellings are one label."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence

INVISIBLE = "\x00\xad\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"
AS_FORMULA = r'^="([^"]*)"$'  # which keeps a code's zeros in a spreadsheet
LOOK_ALIKES = {"'": "\u2018\u2019", '"': "\u201c\u201d", "-": "\u2010\u2011\u2013\u2014\u2212"}

_AS_PLAIN = str.maketrans(
    {odd: plain for plain, odds in LOOK_ALIKES.items() for odd in odds} | dict.fromkeys(INVISIBLE)
)
_LAST_PERIOD = re.compile(r"(?<=[^\W\d_])\.$")
_ANSWER_LETTERS = ({"y", "n"}, {"m", "f"}, {"t", "f"})
# A grade, a genotype such as Aa, or a key such as aB3x.
_CASED_CODE = re.compile(r"(?i:([^\W\d_])\1?[-+]?)|(?=\S*\d)(?=\S*[a-z]\S*[A-Z])\S+")
_LONGEST_CODE = 100
_WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(\.0+)?")


def appearance(text: str) -> str:
    """The same for texts that differ only in spaces, Unicode form or a last period."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text.translate(_AS_PLAIN))
    text = " ".join(text.split())
    text = re.sub(AS_FORMULA, r"\1", text) if text.startswith("=") else text
    return _LAST_PERIOD.sub("", text) if text.endswith(".") else text


def label_key(text: str) -> str:
    return appearance(text).casefold()


def name_key(name: str) -> str:
    """Column names are also the same with spaces for underscores."""
    return label_key(name.replace("_", " "))


def same_labels(labels: Iterable[str]) -> tuple[list[list[str]], list[list[str]]]:
    """Groups of spellings that are one label, and groups of codes that differ only by case."""
    groups: dict[str, list[str]] = {}
    for label in labels:
        groups.setdefault(label_key(label), []).append(label)
    are_answers = any({key for key in groups if len(key) == 1} <= own for own in _ANSWER_LETTERS)
    same: list[list[str]] = []
    apart = []
    for key, group in groups.items():
        if len(group) == 1:
            continue
        looks: dict[str, list[str]] = {}
        for label in group:
            looks.setdefault(appearance(label), []).append(label)
        is_code = (
            len(key) <= _LONGEST_CODE
            and any(map(_CASED_CODE.fullmatch, looks))
            and not (are_answers and len(key) == 1)
        )
        if is_code and len(looks) > 1:
            apart.append(sorted(looks))
            same.extend(own for own in looks.values() if len(own) > 1)
        else:
            same.append(group)
    return same, sorted(apart)


class Levels:
    """Finds the level, of those seen in training, that another spelling means."""

    def __init__(self, levels: Sequence[str], keeps_case: bool) -> None:
        self._levels, self._keeps_case = levels, keeps_case

    @property
    def ignore_case(self) -> bool:
        return bool(self._tables[1])

    def find(self, text: str) -> str | None:
        by_look, by_key, by_number = self._tables
        look = appearance(text)
        number = _WHOLE_NUMBER.fullmatch(look)
        if number and number[2] and (plain := by_look.get(look[: number.start(2)])):
            return by_look.get(look, plain)
        found = by_look.get(look) or by_key.get(look.casefold())
        return found or (by_number.get(number[1]) if number else None)

    @functools.cached_property
    def _tables(self) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
        by_look = {appearance(level): level for level in self._levels}
        by_key = {look.casefold(): level for look, level in by_look.items()}
        if self._keeps_case or len(by_key) < len(by_look):
            by_key = {}
        # A spreadsheet drops leading zeros. Where codes have one length, they can be put back.
        digits = [level for level in self._levels if level.isascii() and level.isdigit()]
        by_number = {level.lstrip("0") or "0": level for level in digits}
        return by_look, by_key, by_number if len(set(map(len, digits))) == 1 else {}
