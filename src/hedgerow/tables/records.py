"""Encoding rows that arrive as JSON objects, often one at a time.

A column of plainly written cells takes microseconds. Any other goes to the parser of files.
"""

import datetime as dt
import functools
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.errors import HedgerowError, suggestion
from hedgerow.tables.frames import Cells, polars_cells
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.parsing.remembered import Findings, RememberedParser
from hedgerow.tables.parsing.strays import Strays
from hedgerow.tables.rereading import MOST_CELLS, NEW_LEVEL, as_trained
from hedgerow.tables.schema import NOUNS, Column, Schema
from hedgerow.tables.sources.json_lines import flattened
from hedgerow.tables.sources.source import Source
from hedgerow.tables.spellings import appearance
from hedgerow.tables.values import as_number, level_text

_DECIMAL = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_TIDY = re.compile(r"[!-<>-~]([\t-~]*[!-~])?")
_CLOCK = r"([ T](?:[01][0-9]|2[0-3]):[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?(?:Z|[-+]\d\d:\d\d)?)?"
_YEAR_FIRST = re.compile(rf"[12][0-9]{{3}}-[0-9]{{2}}-[0-9]{{2}}{_CLOCK}")
_YEAR_LAST = re.compile(rf"([0-9][0-9]?)[-/.]([0-9][0-9]?)[-/.]([12][0-9]{{3}}){_CLOCK}")
_SHOWN_CHARACTERS, _MOST_REMEMBERED = 60, 4096
_NOT_PLAIN = (KeyError, ValueError, TypeError, OverflowError)


class RowError(HedgerowError):
    """Rows count from 1."""

    def __init__(self, row: int, column: str | None, problem: str) -> None:
        place = f"Row {row:,}" if column is None else f'Row {row:,}, column "{column}",'
        super().__init__(f"{place} {problem}")
        self.row, self.column = row, column


class RecordReader:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.columns = schema, [schema.column(at) for at in range(schema.n_inputs)]
        self._names = [own.name for own in self.columns]
        self._needed = frozenset(self._names)
        self._plain = list(map(_plain_reader, self.columns))
        self._of_shares = [own for own in enumerate(self.columns) if own[1].notation.most_share]
        self._source = Source("the request", ReadOptions())
        self._remembered = functools.lru_cache(_MOST_REMEMBERED)(self._parse_one)

    def matrices(self, rows: Sequence[Any], findings: Findings) -> Iterator[NDArray[Any]]:
        """At least one. New levels are added to `findings`."""
        step = max(1, MOST_CELLS // self.schema.n_columns)
        for start in range(0, max(1, len(rows)), step):
            records = [
                own if type(own) is dict and own.keys() >= self._needed else self._record(own, at)
                for at, own in enumerate(rows[start : start + step], start + 1)
            ]
            yield self._matrix(records, start + 1, findings)

    def _record(self, row: Any, number: int) -> dict[str, Any]:
        if isinstance(row, list) and not self.schema.has_names:
            if len(row) != len(self._names):
                needed = len(self._names)
                raise RowError(
                    number, None, f"has {len(row)} values, and the model needs {needed}."
                )
            return dict(zip(self._names, row, strict=True))
        if not isinstance(row, dict):
            raise RowError(number, None, 'is not an object. Write it as {"column": value}.')
        flat = flattened(row, number, self._source)
        record = dict(zip(as_trained(self._needed, list(flat)), flat.values(), strict=True)) | row
        for name in self._names:
            if name not in record:
                hint = suggestion(
                    name, [own for own in list(flat)[:1000] if own not in self._needed]
                )
                raise RowError(number, name, f"is absent.{hint} For a gap, give null.")
        return record

    def _matrix(
        self, records: list[dict[str, Any]], first: int, findings: Findings
    ) -> NDArray[Any]:
        if not records:
            return np.empty((0, self.schema.n_columns))
        lines: list[Any] = []
        texts: list[Cells | None] = [None] * len(self._names)
        for at, (name, read) in enumerate(zip(self._names, self._plain, strict=True)):
            try:
                lines.append([read(own[name]) for own in records])
                continue
            except _NOT_PLAIN:
                column, values = self.columns[at], [own[name] for own in records]
            if column.kind == "category":
                lines.append(_level_codes(column, values, first, findings))
            elif column.kind in ("number", "duration"):  # a typed number has no convention
                is_typed = [
                    type(own) in (float, bool) or (type(own) is int and abs(own) < 2**63)
                    for own in values
                ]
                others = [
                    None if typed else own for own, typed in zip(values, is_typed, strict=True)
                ]
                lines.append(column.encode(self._cells(at, others, first)).astype(float))
                lines[-1][is_typed] = list(itertools.compress(values, is_typed))
            else:
                texts[at] = cells = self._cells(at, values, first)
                lines.append(column.encode(cells))
        matrix = np.empty((self.schema.n_columns, len(records)))
        matrix[: len(lines)] = lines
        for at, column in self._of_shares:
            for row in np.flatnonzero(np.abs(matrix[at]) > column.notation.most_share).tolist():
                if not isinstance(value := records[row][column.name], str):
                    problem = (
                        f"has {value}, far above the shares in training. Give {expected(column)}"
                    )
                    raise RowError(first + row, column.name, f'{problem}, or text such as "12%".')
        return self.schema.add_features(matrix.T, texts)

    def _cells(self, at: int, values: list[Any], first: int) -> Cells:
        column = self.columns[at]
        texts = [_text(column, own, row) for row, own in enumerate(values, first)]
        if len(texts) == 1 and (text := texts[0]):
            if column.kind == "text" and _TIDY.fullmatch(text):
                return Cells("text", np.zeros(1, np.intp), [text])
            if column.kind != "text" and len(text) < _SHOWN_CHARACTERS:
                return self._remembered(at, text, first)
        return self._parse(at, texts, first)

    def _parse_one(self, at: int, text: str | None, first: int) -> Cells:
        return self._parse(at, [text], first)

    def _parse(self, at: int, texts: list[str | None], first: int) -> Cells:
        column, cells = self.columns[at], pl.Series(texts, dtype=pl.String)
        # Rows may be from unrelated sources, so they cannot outvote training as a file's can.
        known = column.notation.convention
        options = ReadOptions(
            date_order=known if known in ("dmy", "mdy") else None,
            decimal=known if column.notation.has_thousands else None,
        )
        parser = RememberedParser(self.columns, Source(self._source.name, options), Findings())
        try:
            values = parser.parse({at: cells}, str)[at]
        except HedgerowError as error:
            row = next((row for row, own in enumerate(texts) if f'"{own}"' in str(error)), 0)
            problem = f'has "{texts[row]}", which could be read in two ways. Give'
            raise RowError(first + row, column.name, f"{problem} {expected(column)}.") from None
        unread = set() if column.kind == "text" else set(Strays(cells, values).texts)
        if unread := unread.difference(column.notation.variants):
            row = next(row for row, own in enumerate(texts) if own in unread)
            raise _unreadable(column, first + row, f'"{str(texts[row])[:_SHOWN_CHARACTERS]}"')
        return polars_cells(values)


def expected(column: Column) -> str:
    if column.kind == "number" and column.notation.has_shares:
        return "a number, with 0.12 for 12%"
    if column.kind == "duration":
        return "a time such as 09:30, or seconds"
    return NOUNS.get(
        column.kind, {"category": "a label", "text": "text"}.get(column.kind, "anything")
    )


def _unreadable(column: Column, row: int, what: str) -> RowError:
    return RowError(
        row, column.name, f"has {what}, where the model needs {expected(column)}, or null."
    )


def _text(column: Column, value: Any, row: int) -> str | None:
    if isinstance(value, list | dict):
        raise _unreadable(column, row, "a list" if isinstance(value, list) else "an object")
    return None if value is None or value != value else level_text(value)  # noqa: PLR0124


def _level_codes(column: Column, values: list[Any], first: int, findings: Findings) -> list[float]:
    known, codes = column.level_codes, []
    find = functools.cache(lambda text: known.get(column.spellings.find(text) or text, math.nan))
    for row, value in enumerate(values, first):
        written = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else None
        text = written if written in known else _text(column, value, row)
        codes.append(math.nan if text is None else known[text] if text in known else find(text))
        if text and math.isnan(codes[-1]) and appearance(text):
            findings.add(column.name, NEW_LEVEL, 1, f'"{text[:_SHOWN_CHARACTERS]}" in row {row:,}')
    return codes


def _plain_reader(column: Column) -> Callable[[Any], float]:
    """It raises one of `_NOT_PLAIN` for any cell that it is not sure of."""
    notation, gaps = column.notation, {None: math.nan, "": math.nan}
    if column.kind == "empty":
        return lambda value: math.nan
    if column.kind == "category":
        return (gaps | column.level_codes).__getitem__
    if column.kind == "boolean":
        return (gaps | {True: 1.0, False: 0.0, "true": 1.0, "false": 0.0}).__getitem__
    if column.kind == "text":
        return {}.__getitem__
    takes_digits = column.kind == "number" and notation.convention != "," and notation.unit != "%"

    def number(value: Any) -> float:
        if isinstance(value, int | float) or (takes_digits and value and _DECIMAL.fullmatch(value)):
            return float(value)
        return gaps[value]

    def instant(value: Any) -> float:
        if value in gaps:
            return math.nan
        if notation.convention in ("dmy", "mdy") and (parts := _YEAR_LAST.fullmatch(value)):
            day, month = (parts[1], parts[2])[:: 1 if notation.convention == "dmy" else -1]
            value = f"{parts[3]}-{month:0>2}-{day:0>2}{parts[4] or ''}"
        if not _YEAR_FIRST.fullmatch(value):
            raise ValueError
        return as_number(dt.datetime.fromisoformat(value), column.kind)

    return instant if column.kind in ("date", "datetime") else number
