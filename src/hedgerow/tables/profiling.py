"""What each column holds, as plain data for the terminal, JSON and the page."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import counted
from hedgerow.tables.parsing.conventions import MEANINGS
from hedgerow.tables.parsing.typed_column import TypedColumn

_MOST_LEVELS, _N_BINS, _LONGEST_LEVEL = 10, 20, 200
_SERIALS = (36_526, 51_135)  # the years 2000 to 2039
_PLACEHOLDERS = (-1, -9, -99, -999, -9999, 99, 999, 9999, 99999, 999999)


@dataclass
class ColumnProfile:
    name: str
    type: str
    gaps: int
    distinct: int | None = None
    written_with: list[str] = field(default_factory=list)
    min: Any = None  # these three are numbers, or text for dates and times
    median: Any = None
    max: Any = None
    levels: list[dict[str, Any]] = field(default_factory=list)  # the commonest, with their counts
    histogram: list[int] = field(default_factory=list)  # equal bins from min to max, or the levels
    oddities: list[str] = field(default_factory=list)


def profile(column: TypedColumn) -> ColumnProfile:
    values = column.values.fill_nan(None) if column.values.dtype.is_float() else column.values
    present, notation = values.drop_nulls(), column.notation
    found = ColumnProfile(column.name, column.type, values.null_count())
    found.oddities = [notice[0].upper() + notice[1:] for notice in column.notices]
    if column.type in ("empty", "other"):
        return found
    found.distinct = present.n_unique()
    if notation.convention not in (None, "."):
        found.written_with.append(MEANINGS[str(notation.convention)])
    if notation.unit and column.type == "number":
        found.written_with.append("%, so 12% is 0.12" if notation.has_shares else notation.unit)
    if present.dtype.is_numeric() or present.dtype.is_temporal():
        _add_range(found, present)
    else:
        counts = present.cast(pl.String).alias("value").value_counts()
        top = counts.sort("count", "value", descending=[True, False]).head(_MOST_LEVELS)
        found.levels = top.with_columns(pl.col("value").str.head(_LONGEST_LEVEL)).to_dicts()
        found.histogram = top["count"].to_list()
    if found.distinct == 1:
        found.oddities.append("Has only one value.")
    if 2 * found.gaps > len(values):
        found.oddities.append(f"Is missing in {100 * found.gaps // len(values)}% of the rows.")
    if column.type == "identifier":
        found.oddities.append("Identifies rows, so train leaves it out.")
    return found


def _add_range(found: ColumnProfile, present: pl.Series) -> None:
    if present.dtype.is_decimal():
        present = present.cast(pl.Float64)
    if present.dtype.is_float() and (n_infinite := int(present.is_infinite().sum())):
        found.oddities.append(f"Is infinite in {counted(n_infinite, 'row')}.")
        present = present.filter(present.is_finite())
    if present.is_empty():
        return
    ordered = present.sort()
    marks = ordered.gather([0, (len(ordered) - 1) // 2, len(ordered) - 1])
    if marks.dtype.is_temporal():
        marks = marks.dt.to_string("polars" if marks.dtype == pl.Duration else "iso").str.replace(
            r"\.0+($|[-+])", "$1"
        )
    found.min, found.median, found.max = marks.to_list()
    numbers = ordered.to_physical().cast(pl.Float64).to_numpy() / 2  # so that the span is finite
    span = numbers[-1] - numbers[0]
    is_stepped = ordered.dtype.is_integer() or ordered.dtype == pl.Date
    n_bins = _N_BINS if span else 1
    if is_stepped:  # each bin takes as many whole values, so that none stands out by rounding
        step = math.ceil((2 * span + 1) / _N_BINS)
        n_bins = math.ceil((2 * span + 1) / step)
        span = n_bins * step / 2
    edges = numbers[0] + span * (np.arange(1, n_bins) / n_bins) - 0.25 * is_stepped
    found.histogram = np.diff([0, *np.searchsorted(numbers, edges), len(numbers)]).tolist()
    if found.type == "number":
        found.oddities.extend(_placeholders(ordered))
        if ordered.dtype.is_integer() and _SERIALS[0] <= found.min < found.max <= _SERIALS[1]:
            found.oddities.append(
                f'May be a spreadsheet\'s dates. If so, give --type "{found.name}=date".'
            )


def _placeholders(ordered: pl.Series) -> list[str]:
    """An end of the range such as -999, far from all else, often stands for a gap."""
    found = []
    for end in {ordered[0], ordered[-1]}.intersection(_PLACEHOLDERS):
        others = ordered.filter(ordered != end)
        if others.n_unique() > _MOST_LEVELS:
            distance = min(abs(end - others[0]), abs(end - others[-1]))
            if distance > others[-1] - others[0] or (end < -1 and others[0] >= 0):
                rows = counted(len(ordered) - len(others), "row")
                found.append(f"Has {end:g} in {rows}, far from the rest. It may stand for a gap.")
    return found
