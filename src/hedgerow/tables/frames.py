"""The columns of pandas frames, polars frames and object arrays, in one form.

Neither library is imported here: whoever holds one of its frames has imported it already.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.errors import HedgerowError

Kind = Literal["number", "boolean", "category", "text", "date", "datetime", "duration", "empty"]

EXACT_INTEGERS = 2**53
_FEW_ROWS = 64  # below this, a Python loop is quicker than a library's hashing
_ROWS_FOR_FILLING = 8192


class Cells(NamedTuple):
    """One column: `numbers`, or else `codes` into `distinct` values, with -1 for a gap.

    Dates and durations are in seconds. A kind of None is for Python objects of any type.
    """

    kind: Kind | None
    numbers: NDArray[Any]
    distinct: Sequence[Any] | None = None
    texts: Any = None  # `distinct` again, where a polars series of text has it


def is_frame(table: Any) -> bool:
    return _is_from(table, "pandas") or _is_from(table, "polars")


def is_dask_frame(table: Any) -> bool:
    return _is_from(table, "dask.dataframe")


def is_gap(value: Any) -> bool:
    """None, pandas' NA, or a NaN or NaT, which differs from itself."""
    pandas_gap = getattr(sys.modules.get("pandas"), "NA", None)
    return value is None or value is pandas_gap or value != value  # noqa: PLR0124


def column_names(table: Any) -> list[str] | None:
    """As in scikit-learn, columns that are merely numbered have no names."""
    if not is_frame(table):
        return None
    if _is_from(table, "polars"):
        return table.columns or None
    names = table.columns.tolist()
    return list(map(str, names)) if any(isinstance(name, str) for name in names) else None


def holds_only_numbers(frame: Any, kinds: str = "fiu") -> bool:
    """Whether `to_numpy` gives the frame's values, and as numbers of NumPy's kinds."""
    if _is_from(frame, "polars"):
        pl = sys.modules["polars"]
        plain = {pl.Float64: "f", pl.Float32: "f", pl.Int64: "i", pl.Int32: "i"}
        return all(plain.get(own, "O") in kinds for own in set(map(type, frame.dtypes)))
    return all(
        isinstance(own, np.dtype) and own.kind in kinds for own in set(frame.dtypes.tolist())
    )


def numbers_of(frame: Any) -> NDArray[Any]:
    """Of a frame that holds only numbers."""
    if (
        _is_from(frame, "polars")
        and len(frame) > _ROWS_FOR_FILLING
        and any(frame.null_count().row(0))
    ):
        frame = frame.fill_null(np.nan)  # five times as quick as leaving it to `to_numpy`
    return np.asarray(frame.to_numpy())


def read_columns(table: Any, positions: Sequence[int]) -> Iterator[Cells]:
    if _is_from(table, "polars"):
        return (polars_cells(table.to_series(position)) for position in positions)
    if _is_from(table, "pandas"):
        columns = [series for _, series in table.items()]
        return (_pandas_cells(columns[position]) for position in positions)
    return (_array_cells(table[:, position]) for position in positions)


def nameless_columns(frame: Any) -> Iterator[tuple[str, Any]]:
    """Each polars column apart from its name, since polars takes `^a$` for a pattern."""
    return ((series.name, series.alias("")) for series in frame.iter_columns())


def _is_from(table: Any, library: str) -> bool:
    return isinstance(table, getattr(sys.modules.get(library), "DataFrame", ()))


def _array_cells(array: NDArray[Any]) -> Cells:
    if array.dtype.kind in "fiub":
        return Cells("boolean" if array.dtype.kind == "b" else "number", array)
    if array.dtype.kind == "m":
        return Cells("duration", array / np.timedelta64(1, "s"))
    if array.dtype.kind == "M":
        seconds = (array - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return Cells("date" if np.datetime_data(array.dtype)[0] == "D" else "datetime", seconds)
    return _coded(None, array.tolist())


def _are_huge(integers: Any) -> bool:
    """Beside a gap, integers become floats. These stay exact, for the schema to check."""
    return len(integers) > 0 and max(integers.max(), -int(integers.min())) > EXACT_INTEGERS


def _coded(kind: Kind | None, values: list[Any]) -> Cells:
    seen: dict[Any, int] = {}
    try:
        codes = [-1 if is_gap(value) else seen.setdefault(value, len(seen)) for value in values]
    except TypeError as error:
        raise TypeError(f"A cell's argument must be a string or a number: {error}.") from error
    return Cells(kind, np.array(codes, np.intp), list(seen))


def _pandas_cells(series: Any) -> Cells:
    dtype, array = series.dtype, series.array
    if dtype.name == "category":
        return Cells("category", array.codes, dtype.categories.tolist())
    if dtype.kind in "fiub":
        has_gaps = not isinstance(dtype, np.dtype) and array.isna().any()
        if has_gaps and dtype.kind in "iu" and _are_huge(array.dropna().to_numpy()):
            return _coded("number", array.tolist())
        numbers = array.to_numpy(np.float64, na_value=np.nan) if has_gaps else np.asarray(array)
        return Cells("boolean" if dtype.kind == "b" else "number", numbers)
    if dtype.kind in "Mm":
        moments = array.to_numpy(
            f"{dtype.kind}8[us]", na_value=np.dtype(f"{dtype.kind}8[us]").type("NaT", "us")
        )
        cells = _array_cells(moments)  # a zoned time comes out in UTC
        return cells._replace(kind="date") if dtype.name.startswith(("date32", "date64")) else cells
    if dtype.name.startswith("period"):
        return _array_cells(series.dt.start_time.to_numpy())
    if len(array) <= _FEW_ROWS:
        return _coded(None, np.asarray(array, dtype=object).tolist())
    codes, distinct = array.factorize()
    return Cells(None, codes, np.asarray(distinct, dtype=object).tolist())


def polars_cells(series: Any) -> Cells:
    pl, dtype, name = sys.modules["polars"], series.dtype, series.name
    series = series.alias("")
    if dtype.is_integer() and (
        str(dtype).endswith("128") or (series.has_nulls() and _are_huge(series.drop_nulls()))
    ):
        return _coded("number", series.to_list())
    if dtype.is_decimal() or dtype == pl.Null or (dtype == pl.Boolean and series.has_nulls()):
        kind: Kind = "boolean" if dtype == pl.Boolean else "number"
        return Cells(kind, series.cast(pl.Float64).to_numpy())
    if dtype == pl.Time:
        return _array_cells(series.cast(pl.Duration).to_numpy())
    if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean:
        return _array_cells(series.to_numpy())
    if dtype.is_nested() or dtype == pl.Binary:
        raise HedgerowError(f'Column "{name}" holds {dtype}. Flatten it or leave it out.')
    declared: Kind | None = None if dtype in (pl.Object, pl.String) else "category"
    if len(series) <= _FEW_ROWS or dtype == pl.Object:
        return _coded(declared, series.to_list())
    if declared:  # its own codes may be those of many other columns too
        own = series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        rows = np.full(int(own.max()) + 2, -1)
        rows[own] = np.arange(len(own))
        present, places = np.flatnonzero(rows[:-1] >= 0), np.full(len(rows), -1)
        texts = series[rows[present]].cast(pl.String)
        places[present] = np.arange(len(present))
        return Cells(declared, places.take(own), texts.to_list(), texts)
    texts = series.unique().drop_nulls()
    codes = series.cast(pl.Enum(texts)).to_physical().to_numpy()
    if series.has_nulls():
        codes = np.where(np.isnan(codes), -1, codes).astype(np.intp)
    return Cells(None, codes, texts.to_list(), texts)
