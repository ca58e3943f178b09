"""JSON Lines, or one JSON array of objects. Values keep their JSON types."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from hedgerow.errors import HedgerowError
from hedgerow.tables.sources.decoding import Chunk
from hedgerow.tables.sources.source import MOST_NESTING, Batch, Source

Record = dict[str, Any]

_ARRAY = re.compile(rb"\s*+\[")
_BATCH_CELLS = 2_000_000
_MOST_GAPS_FOR_A_VALUE = 1000
_DTYPES = {
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
    frozenset({bool}): pl.Boolean,
    frozenset({str}): pl.String,
    frozenset(): pl.Null,
}


def read_json(chunks: Iterator[Chunk], source: Source) -> Iterator[Batch]:
    """A batch has the keys that were seen up to its end, so later ones may have more columns."""
    source.format, source.has_set_columns = "JSON Lines", False
    first = next(chunks)
    chunks = itertools.chain([first], chunks)
    names: dict[str, None] = {}
    for records, lines in (_array if _ARRAY.match(first.text) else _lines)(chunks, source):
        for name in dict.fromkeys(itertools.chain.from_iterable(records)):
            names.setdefault(name)
        source.check_width(len(names))
        if len(names) * len(records) > max(
            _BATCH_CELLS, _MOST_GAPS_FOR_A_VALUE * sum(map(len, records))
        ):
            raise source.error(
                lines[0], "starts records that share few keys. They are not a table."
            )
        if not names:
            continue
        if lines[-1:] == [1] and _holds_a_table(records[0]):
            source.notices.append(
                f"{source.name} is read as one row. If it holds a whole table, save that with an "
                "object for each row."
            )
        columns = (_column(name, [own.get(name) for own in records]) for name in names)
        try:
            batch = Batch(pl.DataFrame(list(columns)), lines)
        except UnicodeError as error:
            raise HedgerowError(
                f"{source.name} has an escape for half of a character. Remove it."
            ) from error
        source.check_cells(batch)
        yield batch
    if not names:
        raise HedgerowError(f"{source.name} has no record with a key. Add the rows.")


def _lines(chunks: Iterator[Chunk], source: Source) -> Iterator[tuple[list[Record], Sequence[int]]]:
    for chunk in chunks:
        records, lines = [], []
        for line, written in enumerate(chunk.text.splitlines(), chunk.first_line):
            text = written.decode().strip().removeprefix("\ufeff")
            if not text:
                source.leave_out("empty row", [line])
            elif text.startswith(("//", "```")):
                source.leave_out("row of comments", [line])
            else:
                record = _decoded(text.removesuffix(","), line, source)
                is_flat = isinstance(record, dict) and text.count("{") == 1 and "[" not in text
                records.append(record if is_flat else flattened(record, line, source))
                lines.append(line)
        yield records, lines


def _array(chunks: Iterator[Chunk], source: Source) -> Iterator[tuple[list[Record], Sequence[int]]]:
    items = _decoded(b"".join(chunk.text for chunk in chunks).decode(), 1, source)
    source.format, source.has_lines = "JSON", False
    numbers = range(1, len(items) + 1)
    yield list(map(flattened, items, numbers, itertools.repeat(source))), numbers


def _decoded(text: str, line: int, source: Source) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise _too_deep(line, source) from None
    except ValueError as error:
        cause = (
            f"{error.msg} at character {error.colno}"
            if isinstance(error, json.JSONDecodeError)
            else "a number is too long"
        )
        raise source.error(
            line + getattr(error, "lineno", 1) - 1,
            f"is not valid JSON: {cause}. Each line must hold one whole object.",
        ) from None


def flattened(record: Any, line: int, source: Source, depth: int = 0) -> Record:
    """An object inside an object gives columns such as `address.city`."""
    if not isinstance(record, dict):
        raise source.error(line, 'is not an object. Write each row as {"column": value}.')
    if depth > MOST_NESTING:
        raise _too_deep(line, source)
    flat: Record = {}
    for key, value in record.items():
        cells = {key: value}
        if isinstance(value, dict):
            inner = flattened(value, line, source, depth + 1)
            cells = {f"{key}.{name}": own for name, own in inner.items()}
        elif isinstance(value, list):
            cells = {key: json.dumps(value, ensure_ascii=False)}
        for name in cells.keys() & flat.keys():
            raise source.error(line, f'gives column "{name}" twice. Rename one key.')
        flat |= cells
    return flat


def _holds_a_table(record: Record) -> bool:
    """As a list of objects under one key, or as pandas' default of an object for each column."""
    has_rows = any(isinstance(own, str) and own.startswith("[{") for own in record.values())
    return has_rows or all(name.rpartition(".")[2].isdigit() for name in record)


def _too_deep(line: int, source: Source) -> HedgerowError:
    return source.error(line, f"is nested over the limit of {MOST_NESTING} levels. Flatten it.")


def _column(name: str, values: list[Any]) -> pl.Series:
    dtype = _DTYPES.get(frozenset(map(type, values)) - {type(None)})
    if dtype is not None:
        column = pl.Series(name, values, dtype, strict=False)
        if column.null_count() == values.count(None):  # else an integer overflowed
            return column
    texts = [own if own is None or isinstance(own, str) else _text(own) for own in values]
    return pl.Series(name, texts, pl.String)


def _text(value: Any) -> str:
    """A typed 1.234 gets one more zero, or it might later be read as a thousand."""
    text = json.dumps(value)
    return text + "0" * (isinstance(value, float) and text[-4:-3] == "." and "e" not in text)
