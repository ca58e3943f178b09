"""Users' frames as polars frames, and frames of differing columns as one."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import HedgerowError
from hedgerow.tables.frames import Cells, column_names, read_columns
from hedgerow.tables.schema import Column, refuse_repeats
from hedgerow.tables.values import kind_of, level_text

Dtypes = dict[str, pl.DataType]

_LISTS = (list, set, frozenset, np.ndarray)
_TEMPORAL: Dtypes = {
    "date": pl.Datetime("us"),
    "datetime": pl.Datetime("us"),
    "duration": pl.Duration("us"),
}


def as_polars(frame: Any) -> pl.DataFrame:
    """Unlike polars' own conversion, this takes pandas columns of mixed objects, and periods."""
    names = column_names(frame)
    if names is None:
        raise HedgerowError("Give a path, or a pandas or polars frame whose column names are text.")
    if isinstance(frame, pl.DataFrame):
        return frame
    refuse_repeats(names)
    lists = {at: _as_lists(own) for at, (_, own) in enumerate(frame.items()) if _holds_lists(own)}
    plain = map(as_series, read_columns(frame, [at for at in range(len(names)) if at not in lists]))
    zones = (getattr(own, "tz", None) for own in frame.dtypes)
    columns = (
        lists[at] if at in lists else _in_zone(next(plain), zone) for at, zone in enumerate(zones)
    )
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _in_zone(times: pl.Series, zone: Any) -> pl.Series:
    """A zone that has no name stays UTC."""
    if zone is not None and times.dtype == pl.Datetime:
        with contextlib.suppress(pl.exceptions.PolarsError):
            return times.dt.replace_time_zone("UTC").dt.convert_time_zone(str(zone))
    return times


def _holds_lists(series: Any) -> bool:
    first = (
        next((own for own in series.array if own is not None), None)
        if series.dtype == object
        else None
    )
    return isinstance(first, _LISTS)


def _as_lists(series: Any) -> pl.Series:
    lists = [list(map(level_text, own)) if isinstance(own, _LISTS) else None for own in series]
    return pl.Series(lists, dtype=pl.List(pl.String))


def as_series(cells: Cells) -> pl.Series:
    kind, numbers = cells.kind, cells.numbers
    if cells.distinct is not None:
        kind = kind or kind_of(cells.distinct)
        if kind == "category" or all(
            type(own) is int and abs(own) < 2**63 for own in cells.distinct
        ):
            values = list(map(level_text, cells.distinct)) if kind == "category" else cells.distinct
            series = pl.Series([*values, None], dtype=pl.String if kind == "category" else pl.Int64)
            series = series.gather(np.where(numbers < 0, len(values), numbers))
            return series.cast(pl.Categorical) if cells.kind == "category" else series
        numbers = Column("", kind).encode(cells)
    if kind in _TEMPORAL:
        micros = pl.Series(np.round(numbers * 1e6), nan_to_null=True).cast(pl.Int64)
        times = micros.cast(_TEMPORAL[kind])
        return times.cast(pl.Date) if kind == "date" else times
    series = pl.Series(
        numbers.astype(np.float32) if numbers.dtype == np.float16 else numbers,
        nan_to_null=True,
    )
    return series.cast(pl.Boolean) if kind == "boolean" else series


def common_schema(schemas: Iterable[Mapping[str, pl.DataType]]) -> Dtypes:
    """Every column, with a type that holds all of its values: a float for numbers, or else text."""
    seen: dict[str, set[pl.DataType]] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            seen.setdefault(name, set()).update([dtype] if dtype != pl.Null else [])
    return {name: _common(dtypes) for name, dtypes in seen.items()}


def _common(dtypes: set[pl.DataType]) -> pl.DataType:
    if len(dtypes) == 1:
        return dtypes.pop()
    return pl.Float64() if dtypes and all(own.is_numeric() for own in dtypes) else pl.String()


def widened(frame: pl.DataFrame, schema: Dtypes) -> pl.DataFrame:
    gaps = pl.repeat(None, len(frame), eager=True)
    return pl.DataFrame(
        [frame.get_column(name, default=gaps).cast(own).alias(name) for name, own in schema.items()]
    )
