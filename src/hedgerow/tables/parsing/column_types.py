"""Giving each column its type, from all of its values."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from hedgerow.tables.parsing.cells import odd_cells, sample
from hedgerow.tables.parsing.conventions import agreed
from hedgerow.tables.parsing.date_column import date_column
from hedgerow.tables.parsing.dates import Dates
from hedgerow.tables.parsing.labels import as_labels, text_role, tidy
from hedgerow.tables.parsing.near_misses import near_misses
from hedgerow.tables.parsing.number_column import number_column
from hedgerow.tables.parsing.numbers import Numbers
from hedgerow.tables.parsing.small_types import times, truth_values
from hedgerow.tables.parsing.strays import FEW_WORDS, RARE, Place, Strays
from hedgerow.tables.parsing.typed_column import Draft, TypedColumn, as_text, type_of
from hedgerow.tables.schema import Notation
from hedgerow.tables.sources.source import Source
from hedgerow.tables.values import GAP_WORDS
from hedgerow.threads import run_all

_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datum|fecha|dob)($|[\W_])|(?-i:[a-z]Date$)")
# A sample that has none of a type's shape saves the cost of trying that type.
_DATE_SHAPE = r"\d[-/.年년]\s?\d|\d[-/., ]*\p{L}{3}.*\d\d|\p{L}{3}[-/., ]+\d"
_SMALL_TYPES = (
    ("boolean", "true or false", truth_values, r"(?i)^\s*(true|fa(ls|ux)|wa.r|v[er]|onw)"),
    ("time", "a time", times, r"(?i)\d(:\d| ?[ap]\.?m)"),
)


def type_columns(
    columns: Mapping[str, pl.Series], source: Source, place: Place
) -> list[TypedColumn]:
    """Every column is taken apart first, since one may prove a convention that another needs."""
    n_threads = pl.thread_pool_size() if sum(map(len, columns.values())) > 100_000 else 1
    guesses = run_all(
        lambda name: _Guess(name, columns[name], source, place), list(columns), n_threads
    )
    proven = {guess.proven for guess in guesses}
    return run_all(lambda guess: guess.typed(proven), guesses, n_threads)


class _Guess:
    def __init__(self, name: str, cells: pl.Series, source: Source, place: Place) -> None:
        own_type = type_of(cells.dtype)
        asked = source.options.types.get(name) or source.declared.get(name)
        if cells.dtype in (pl.Categorical, pl.Enum):
            asked = asked or "category"
        self.original, self.draft = cells, Draft(name, cells, asked, source, place)
        if asked and own_type == "other":
            raise self.draft.error(f"holds {cells.dtype}, and takes no --type.")
        self.is_text = own_type == "category" or asked not in (None, own_type, "identifier")
        self.parsed: Numbers | Dates | None = None
        self.proven = None
        if self.is_text:
            self.draft.cells = as_text(cells)
            self.parsed = _taken_apart(name, self.draft.cells, asked) if cells.count() else None
        if isinstance(self.parsed, Dates) or (self.parsed and not self.parsed.are_codes):
            self.proven = self.parsed.evidence.proven

    def typed(self, proven: set[str | None]) -> TypedColumn:
        draft, parsed = self.draft, self.parsed
        if not self.is_text:
            return draft.finish(
                draft.cells, Notation("." if draft.cells.dtype.is_float() else None)
            )
        if not draft.cells.count():
            return TypedColumn(draft.name, draft.cells, "empty")
        if isinstance(parsed, Numbers):
            typed = number_column(draft, parsed, agreed(proven, parsed))
        elif parsed:
            typed = date_column(draft, parsed, agreed(proven, parsed))
        else:
            typed = _small_type(draft)
        return typed or self._labels()

    def _labels(self) -> TypedColumn:
        cells, asked, notices = self.draft.cells, self.draft.asked, self.draft.notices
        name, kind = self.draft.name, asked or text_role(cells)
        if not (asked or notices or kind == "text"):
            notices.extend(near_misses(self.draft))
        if kind in ("identifier", "text"):
            return TypedColumn(name, tidy(cells), kind, notices=notices)
        values, of_labels = as_labels(name, cells, keeps_case=asked == "code")
        changed = cells.clear() if values is cells else cells.filter(cells != values).unique()
        variants = tuple(changed.sort())
        if self.original.dtype in (pl.Categorical, pl.Enum) and values.equals(cells):
            values = self.original
        if (
            isinstance(self.parsed, Numbers)
            and self.parsed.plain.is_finite().sum() == values.count()
        ):
            kind = "code"
        notation = Notation(keeps_case=asked == "code", variants=variants)
        return TypedColumn(
            name, values, kind if values.count() else "empty", notation, notices + of_labels
        )


def _taken_apart(name: str, cells: pl.Series, asked: str | None) -> Numbers | Dates | None:
    """A sample only chooses what to try. All of the cells then decide."""
    if asked:
        return (
            Numbers(cells) if asked == "number" else Dates(cells, True) if asked == "date" else None
        )
    probe = sample(cells)
    if 2 * np.isfinite(probe.cast(pl.Float64, strict=False).to_numpy()).sum() > len(probe):
        return _compact_dates(name, cells, probe) or Numbers(cells)
    if all(cell.strip().lower() in GAP_WORDS for cell in probe):
        probe = sample(_without_gaps(cells).sort())
    if not probe.str.contains(r"\d").any():
        return None
    may_be_dates = probe.str.contains(_DATE_SHAPE).any()
    if may_be_dates and Strays(probe, Dates(probe).values_in_any_order()).share <= 0.5:
        return Dates(cells)
    strays = Strays(probe, Numbers(probe).values("."))
    may_be_numbers = strays.share <= 0.5 or (strays.share < 1 and len(strays.texts) <= FEW_WORDS)
    return Numbers(cells) if may_be_numbers else None


def _without_gaps(cells: pl.Series) -> pl.Series:
    return odd_cells(cells, cells.is_not_null()).drop_nulls("plain")["text"]


def _compact_dates(name: str, cells: pl.Series, probe: pl.Series) -> Dates | None:
    """Under a name such as `date`, 20240131 is a date."""
    if _DATE_NAME.search(name) and probe.str.contains(r"^(19|20)\d{6}$").any():
        dates = Dates(cells, are_certain=True)
        if not dates.have("is_serial") and Strays(cells, dates.values("ymd")).share <= RARE:
            return dates
    return None


def _small_type(draft: Draft) -> TypedColumn | None:
    probe = sample(draft.cells)
    for kind, noun, read, shape in _SMALL_TYPES:
        is_asked = draft.asked == kind
        if is_asked or (
            not draft.asked and probe.str.contains(shape).any() and read(probe).count()
        ):
            values = read(draft.cells, is_asked)
            strays = Strays(draft.cells, values)
            if is_asked or strays.share <= RARE:
                draft.make_gaps(strays, noun)
                return draft.finish(values, Notation())
    return None
