"""Truth values, and times of day or durations. Neither has a convention to settle."""

import polars as pl

from hedgerow.tables.parsing.cells import odd_cells, with_odd_values
from hedgerow.tables.parsing.dates import CLOCK, seconds_of_day

# As spreadsheets in each language export them.
_TRUTHS = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar"), True),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), False),
}
TRUTH_MEANINGS = {
    **_TRUTHS,
    **dict.fromkeys(("yes", "y", "t", "1", "1.0"), True),
    **dict.fromkeys(("no", "n", "f", "0", "0.0"), False),
}
_DURATION = rf"^(?<minus>-)?(?:(?<days>\d+) days?,? )?{CLOCK}$"
_LAP = r"^[0-5]?\d:[0-5]\d[.,]\d+$"  # minutes and seconds
_DAY_MICROSECONDS = 86_400_000_000


def truth_values(cells: pl.Series, are_certain: bool = False) -> pl.Series:
    """With `are_certain`, yes and no, and 1 and 0, are truth values too."""
    meanings = TRUTH_MEANINGS if are_certain else _TRUTHS
    odd = odd_cells(written := cells.unique(), written.is_not_null())
    meant = odd["plain"].replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    is_true, is_false = (cells.is_in(odd["text"].filter(own).implode()) for own in (meant, ~meant))
    return pl.select(pl.when(is_true | is_false).then(is_true)).to_series()


def times(cells: pl.Series, are_certain: bool = False) -> pl.Series:
    """Times of day, or durations if any is longer. With `are_certain`, a number is seconds."""
    odd = odd_cells(cells, cells.is_not_null())
    parts = odd.with_columns(
        parts=pl.col("plain")
        .str.replace(_LAP, "0:$0")
        .str.replace(r"^0:(\d:)", "0:0$1")
        .str.extract_groups(_DURATION)
    ).unnest("parts")
    seconds = seconds_of_day() + 86_400 * pl.col("days").cast(pl.Float64, strict=False).fill_null(0)
    seconds = pl.when(pl.col("minus").is_null()).then(seconds).otherwise(-seconds)
    if are_certain:
        seconds = seconds.fill_null(pl.col("plain").cast(pl.Float64, strict=False))
    gaps = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
    values = parts.select((seconds * 1e6).round().cast(pl.Int64, strict=False)).to_series()
    micros = with_odd_values(gaps, cells, odd["text"], values)
    if micros.is_between(0, _DAY_MICROSECONDS, closed="left").all():
        return (micros * 1000).cast(pl.Time)
    return micros.cast(pl.Duration("us"))
