"""Transforms that make further columns from dates and free text. None of them sees the target."""

import collections
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.tables.frames import Cells, Kind

CALENDAR_PARTS = ("month", "day", "weekday", "day of year", "hour")

_DAY = 86_400
_MOST_DATES_PAIRED = 5
_MOST_CHARACTERS = 5_000  # of one text; the rest is not looked at
_SAMPLE_CHARACTERS = 3_000_000
_TOKEN = r"\w+|[!?%@#\p{Sc}\p{So}]"
_ASCII_TOKEN = re.compile(r"\w+|[!?%@#$]")
_FEWEST_TEXTS, _FEW_TEXTS = 3, 4
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]")


@dataclass(frozen=True)
class CalendarParts:
    """In UTC. Monday is weekday 1. The year is left out, as the date itself rises with it."""

    source: int
    parts: tuple[str, ...]

    def columns(self, names: Sequence[str]) -> list[tuple[str, Kind]]:
        return [(f"{part} of {names[self.source]}", "number") for part in self.parts]

    def fill(self, matrix: NDArray[Any], cells: Sequence[Cells], out: NDArray[Any]) -> None:
        seconds = matrix[:, self.source]
        is_known = np.abs(seconds) < 1e15
        days = np.floor(np.where(is_known, seconds, 0) / _DAY).astype(np.int64)
        dates = days.astype("M8[D]")
        months = dates.astype("M8[M]")
        parts: dict[str, Callable[[], Any]] = {
            "month": lambda: months.astype(np.int64) % 12 + 1,
            "day": lambda: (dates - months).astype(np.int64) + 1,
            "weekday": lambda: (days + 3) % 7 + 1,
            "day of year": lambda: (dates - dates.astype("M8[Y]")).astype(np.int64) + 1,
            "hour": lambda: (seconds - days * _DAY) / 3600,
        }
        for at, part in enumerate(self.parts):
            out[:, at] = np.where(is_known, parts[part](), np.nan)


@dataclass(frozen=True)
class ElapsedDays:
    source: int
    end: int

    def columns(self, names: Sequence[str]) -> list[tuple[str, Kind]]:
        return [(f"days from {names[self.source]} to {names[self.end]}", "number")]

    def fill(self, matrix: NDArray[Any], cells: Sequence[Cells], out: NDArray[Any]) -> None:
        out[:, 0] = (matrix[:, self.end] - matrix[:, self.source]) / _DAY


@dataclass(frozen=True)
class NGrams:
    """Whether a text has each term. Words and pairs of words have a space at each end."""

    source: int
    terms: tuple[str, ...]

    def columns(self, names: Sequence[str]) -> list[tuple[str, Kind]]:
        shown = (f"*{term}*".replace("* ", "").replace(" *", "") for term in self.terms)
        return [(f'"{term}" in {names[self.source]}', "boolean") for term in shown]

    def fill(self, matrix: NDArray[Any], cells: Sequence[Cells], out: NDArray[Any]) -> None:
        own = cells[self.source]
        out.T[:] = self._find(own.distinct or ()).take(own.numbers, axis=1)

    def _find(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """By term and text, with one more text for a gap."""
        has_term = np.zeros((len(self.terms), len(texts) + 1), bool)
        if len(texts) <= _FEW_TEXTS and all(map(str.isascii, texts)):  # polars takes a millisecond
            for at, text in enumerate(texts):
                spaced = f" {' '.join(_ASCII_TOKEN.findall(text[:_MOST_CHARACTERS].lower()))} "
                has_term[:, at] = [term in spaced for term in self.terms]
            return has_term
        import polars as pl  # scoring an array has no need of it

        found = _spaced(texts).str.extract_many(list(self.terms), overlapping=True)
        terms = found.list.eval(pl.element().cast(pl.Enum(self.terms)).to_physical())
        lengths = terms.list.len().to_numpy()
        has_term[
            terms.filter(lengths > 0).explode().to_numpy(), np.arange(len(found)).repeat(lengths)
        ] = True
        return has_term


Feature = CalendarParts | ElapsedDays | NGrams


def date_features(matrix: NDArray[Any], dates: Sequence[int]) -> Iterator[Feature]:
    """The calendar parts that vary, and the time between each two dates."""
    for source in dates:
        values = np.empty((len(matrix), len(CALENDAR_PARTS)), order="F")
        CalendarParts(source, CALENDAR_PARTS).fill(matrix, (), values)
        varies = np.fmin.reduce(values) < np.fmax.reduce(values)
        if varies.any():
            yield CalendarParts(source, tuple(itertools.compress(CALENDAR_PARTS, varies)))
    for pair in itertools.combinations(dates[:_MOST_DATES_PAIRED], 2):
        is_in_order = np.nansum(np.sign(matrix[:, pair[1]] - matrix[:, pair[0]])) >= 0
        yield ElapsedDays(*pair) if is_in_order else ElapsedDays(*pair[::-1])


def choose_terms(texts: Sequence[str], most: int) -> tuple[str, ...]:
    """The commonest words, pairs of words, and pieces of the words that are too rare to choose."""
    n_characters = sum(min(len(text), _MOST_CHARACTERS) for text in texts)
    documents = [text.split() for text in _spaced(texts[:: 1 + n_characters // _SAMPLE_CHARACTERS])]
    words, pairs = collections.Counter[str](), collections.Counter[str]()
    for tokens in documents:
        words.update({f" {word} " for word in tokens})
        pairs.update({f" {first} {second} " for first, second in itertools.pairwise(tokens)})
    terms = _commonest(words, most * 6 // 10, len(documents))
    terms += _commonest(pairs, most * 15 // 100, len(documents))
    pieces = collections.Counter[str]()
    for word in words.keys() - set(terms):
        lengths = (2, 3) if _UNSPACED.search(word) else (4,)
        own = {word[at : at + n] for n in lengths for at in range(len(word) - n + 1)}
        pieces.update(dict.fromkeys(own - {word}, words[word]))
    return tuple(sorted({*terms, *_commonest(pieces, most - len(terms), math.inf)}))


def _commonest(counts: collections.Counter[str], most: int, n_texts: float) -> list[str]:
    useful = [(-count, term) for term, count in counts.items() if _FEWEST_TEXTS <= count < n_texts]
    return [term for _, term in sorted(useful)[:most]]


def _spaced(texts: Sequence[Any]) -> Any:
    """In lower case, with one space before and after each word, so that a term is a substring."""
    import polars as pl

    text = pl.Series(texts, dtype=pl.String).str.head(_MOST_CHARACTERS).str.normalize("NFKC")
    return " " + text.str.to_lowercase().str.extract_all(_TOKEN).list.join(" ") + " "
