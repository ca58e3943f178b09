"""One set of columns and types for a stream of batches, which is known only at its end.

A column of text becomes numbers, dates or truth values only if no cell loses anything by it.
"""

import io
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator

import polars as pl

from hedgerow.tables.converting import common_schema, widened
from hedgerow.tables.frames import nameless_columns

_BYTES_IN_MEMORY = 1 << 26
_PLAIN: dict[pl.DataType, str] = {
    pl.Int64(): r"^(0|-?[1-9][0-9]*)$",
    pl.Float64(): r"^-?((0|[1-9][0-9]{0,14})(\.[0-9]+)?|[1-9](\.[0-9]+)?[eE][-+][0-9]+)$",
    pl.Date(): r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$",
    pl.Datetime(
        "us"
    ): r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?)?$",
    pl.Boolean(): r"^(?i:true|false)$",
}


def settled(
    batches: Iterable[pl.DataFrame], last: Collection[str], may_be_typed: Callable[[str], bool]
) -> Iterator[pl.DataFrame]:
    """Large streams wait in a temporary file. The `last` columns stay at the end."""
    schemas, sizes = [], []
    plain: dict[str, list[pl.DataType]] = {}
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as spool:
        for batch in batches:
            for name, cells in nameless_columns(batch):
                if cells.dtype == pl.String and cells.count() and may_be_typed(name):
                    fitting = plain.get(name, _PLAIN)
                    plain[name] = _fitting(cells, fitting)
            schemas.append(batch.schema)
            sizes.append(spool.write(batch.write_ipc(None, compression="lz4").getbuffer()))
        schema = dict(sorted(common_schema(schemas).items(), key=lambda own: own[0] in last))
        spool.seek(0)
        for size in sizes:
            batch = widened(pl.read_ipc(io.BytesIO(spool.read(size))), schema)
            yield pl.DataFrame(
                {
                    name: _cast(own, plain[name][0]) if plain.get(name) else own
                    for name, own in nameless_columns(batch)
                }
            )


def _fitting(cells: pl.Series, dtypes: Iterable[pl.DataType]) -> list[pl.DataType]:
    one, fitting = cells.drop_nulls().head(1), []
    for dtype in dtypes:
        is_plain = all(own.str.contains(_PLAIN[dtype]).all() for own in (one, cells))
        if is_plain and _cast(cells, dtype).null_count() == cells.null_count():
            fitting.append(dtype)
    return fitting


def _cast(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Boolean:
        return cells.str.to_lowercase() == "true"
    if dtype == pl.Date:
        return cells.str.to_date("%Y-%m-%d", strict=False)
    if dtype == pl.Datetime:
        whole = cells.str.replace("T", " ").str.replace(r"^.{10}$", "$0 00:00:00")
        return whole.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    return cells.cast(dtype, strict=False)
