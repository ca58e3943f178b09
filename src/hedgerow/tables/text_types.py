"""Giving a column of text its type, from all of its values."""

import polars as pl

from hedgerow.errors import HedgerowError, notify
from hedgerow.tables.schema import Column
from hedgerow.tables.values import GAP_WORDS, TRUTH_WORDS, as_number

_CODE = r"^[+-]?0\d|^\d{19,}$"  # leading zeros, or more digits than a number keeps
_ISO_DATE = r"^\d{4}-\d\d-\d\d"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_UNREAD_FORMS = {
    r"^[-+\u2212(]*[$€£¥]?\s?-?\d+([.,'\s]\d{3})*([.,]\d+)?\s?[%$€£¥]?\)?$": (
        "numbers with marks or symbols. Write them plainly, as in 1234.5"
    ),
    rf"^(\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?[-./]\d\d?[-./]\d{{4}}"
    rf"|\d{{4}}[-./]\d\d?[-./]\d\d?"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d+|{_MONTH}\.? \d\d?,? \d{{4}})([ t]\d.*)?$": (
        "dates in another spelling. Write them as in 2024-01-31"
    ),
}
_MOSTLY = 0.9
_FEW_VALUES = 10


def typed_column(cells: pl.Series) -> pl.Series:
    """Numbers, truth values, ISO dates or else text. A near miss is refused."""
    if (typed := plainly_typed(cells)) is not None:
        return typed
    text, present = _trimmed(cells), _without_gap_words(cells)
    if not _is_code(present):
        _refuse_near_misses(present)
    return _merge_spellings(text)


def plainly_typed(cells: pl.Series) -> pl.Series | None:
    """The column as numbers, truth values or dates, if every value is plainly one."""
    present = _without_gap_words(cells)
    n_gaps = present.null_count()
    if n_gaps == len(cells) or _is_code(present):
        return None
    for dtype in (pl.Int64, pl.Float64):
        if (numbers := present.cast(dtype, strict=False)).null_count() == n_gaps:
            return numbers
    if (words := present.str.to_lowercase()).drop_nulls().is_in(list(TRUTH_WORDS)).all():
        return words == "true"
    return _as_instants(present) if present.drop_nulls().str.contains(_ISO_DATE).all() else None


def as_trained(cells: pl.Series, column: Column) -> pl.Series:
    """A scoring file's column, read as the schema says. Odd cells stay text, for it to name."""
    if column.kind != "category":
        typed = plainly_typed(cells)
        is_instant = column.kind in ("date", "datetime")
        return cells if typed is None or typed.dtype.is_temporal() != is_instant else typed
    levels = {_folded(level): level for level in column.levels}
    respelled = {
        value: levels.get(_folded(value), value.strip() or None)
        for value in cells.drop_nulls().unique()
        if value not in column.level_codes
    }
    return (
        cells.replace(list(respelled), pl.Series(list(respelled.values()), dtype=pl.String))
        if respelled
        else cells
    )


def _trimmed(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().replace("", None)


def _without_gap_words(cells: pl.Series) -> pl.Series:
    text = _trimmed(cells)
    return text.set(text.str.to_lowercase().is_in(list(GAP_WORDS)).fill_null(False), None)


def _is_code(present: pl.Series) -> bool:
    return bool((present.str.contains(_CODE) & present.str.contains(r"^[+-]?\d+$")).any())


def _as_instants(present: pl.Series) -> pl.Series | None:
    """A time with an offset is converted to UTC, and one with none is taken as UTC."""
    if present.str.len_chars().max() == len("2024-01-31"):
        dates = present.str.to_date("%Y-%m-%d", strict=False)
        return dates if dates.null_count() == present.null_count() else None
    distinct = present.drop_nulls().unique()
    try:
        micros = [round(as_number(text, "datetime") * 1e6) for text in distinct]
    except (ValueError, OverflowError):
        return None
    return present.replace_strict(distinct, micros, return_dtype=pl.Int64).cast(pl.Datetime("us"))


def _refuse_near_misses(present: pl.Series) -> None:
    """Taking such a column for a category would quietly give a worse model."""
    n_present, name = present.count(), present.name
    is_number = present.cast(pl.Float64, strict=False).is_not_null()
    is_date = (
        present.str.contains(_ISO_DATE)
        & present.str.head(10).str.to_date("%Y-%m-%d", strict=False).is_not_null()
    )
    for pattern, form in _UNREAD_FORMS.items():
        is_odd = present.str.to_lowercase().str.contains(pattern) & ~is_number & ~is_date
        if is_odd.any() and (is_odd | is_number | is_date).sum() == n_present:
            row = int(is_odd.arg_true()[0])
            raise HedgerowError(
                f'Column "{name}" holds {form}, or leave the column out with --ignore. '
                f'Row {row + 1:,} has "{present[row]}".'
            )
    for fits, noun in ((is_number, "numbers"), (is_date, "dates")):
        is_stray = present.is_not_null() & ~fits
        # A few numbers among words, as in 1, 2, 3, "more", are a category after all.
        if (
            is_stray.any()
            and fits.sum() >= _MOSTLY * n_present
            and present.filter(fits).n_unique() > _FEW_VALUES
        ):
            row = int(is_stray.arg_true()[0])
            raise HedgerowError(
                f'Column "{name}" holds {noun}, but row {row + 1:,} has "{present[row]}". '
                "Correct or empty that cell, or leave the column out with --ignore."
            )


def _folded(text: str) -> str:
    """Single letters that differ by case, such as the grades a and A, are different."""
    text = text.strip()
    return text.lower() if len(text) > 1 else text


def _merge_spellings(text: pl.Series) -> pl.Series:
    counts = text.drop_nulls().alias("value").value_counts(name="count")
    if counts["value"].str.to_lowercase().n_unique() == len(counts):
        return text
    commonest: dict[str, str] = {}
    respelled = {}
    for value in counts.sort("count", "value", descending=True)["value"]:
        if commonest.setdefault(_folded(value), value) != value:
            respelled[value] = commonest[_folded(value)]
    if not respelled:
        return text
    rare, usual = next(iter(respelled.items()))
    notify(
        f'In column "{text.name}", values that differ only in letter case are one: '
        f'"{rare}" is "{usual}".'
    )
    return text.replace(respelled)
