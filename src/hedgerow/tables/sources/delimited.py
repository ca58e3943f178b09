"""Text with a separator between cells. Chunks are parsed on every core, and every cell is text."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from hedgerow.tables.sources.decoding import Chunk, count_lines, row_too_long
from hedgerow.tables.sources.dialect import Dialect, find_dialect
from hedgerow.tables.sources.header import HEAD_ROWS, read_header
from hedgerow.tables.sources.layout import Grid, data_rows
from hedgerow.tables.sources.source import MOST_CELL_BYTES, MOST_ROW_BYTES, Batch, Source
from hedgerow.threads import in_order

_SEPARATOR_LINE = re.compile(rb'(?i)"?sep=([\t -~])"?[,;\t]*(\r\n?|\n)')
_BYTES_FOR_A_COLUMN = 1 << 12  # a wide table needs long chunks, since each column has a set cost
_MOST_PADDED_CELLS = 100_000_000
_MOST_THREADS = 8
_END = "\x1eend"


def read_delimited(chunks: Iterator[Chunk], source: Source) -> Iterator[Batch]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MOST_ROW_BYTES))
    source.format, source.is_untyped = "delimited text", True
    first, separator = next(chunks), source.options.separator
    while (
        first.n_lines < HEAD_ROWS
        and len(first.text) < MOST_ROW_BYTES
        and (more := next(chunks, None))
    ):
        first = _joined(first, more)
    if stated := _SEPARATOR_LINE.match(first.text):
        first, separator = _after(first, 1), separator or stated[1].decode()
    dialect = find_dialect(first.text, separator)
    source.separator = dialect.separator

    head, lines = _head(first, dialect)
    for line, row in zip(lines, head, strict=False):
        source.check_width(len(row))
        if max(map(len, row), default=0) > MOST_CELL_BYTES:
            raise source.cell_too_long(line)
    header = read_header(head, lines, source)
    if not separator and _are_spaced(head[header.n_rows - 1 :]):
        source.notices.append(
            f"{source.name} is read as one column. If spaces separate its cells, give "
            "--separator space."
        )
    body = itertools.chain([_after(first, lines[header.n_rows] - first.first_line)], chunks)
    width = len(header.names)
    grids = _grids(_at_least(body, width * _BYTES_FOR_A_COLUMN), dialect, width, source)
    return data_rows(grids, header, source)


def _head(chunk: Chunk, dialect: Dialect) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each starts, and then the line after them."""
    reader = dialect.rows(dialect.standard(chunk.text).decode())
    rows, lines = [], [chunk.first_line]
    for row in itertools.islice(reader, HEAD_ROWS):
        rows.append(row)
        lines.append(chunk.first_line + reader.line_num)
    return rows, lines


def _are_spaced(rows: Sequence[Sequence[str]]) -> bool:
    counts = {len(row[0].split()) if len(row) == 1 else 0 for row in rows if row}
    return len(counts) in (1, 2) and min(counts) > 1


def _after(chunk: Chunk, n_lines: int) -> Chunk:
    ends = itertools.islice(re.finditer(rb"\r\n?|\n", chunk.text), n_lines)
    start = max((end.end() for end in ends), default=0)
    return Chunk(chunk.text[start:], chunk.first_line + n_lines, chunk.n_lines - n_lines)


def _joined(first: Chunk, second: Chunk) -> Chunk:
    return Chunk(first.text + second.text, first.first_line, first.n_lines + second.n_lines)


def _at_least(chunks: Iterator[Chunk], n_bytes: int) -> Iterator[Chunk]:
    for chunk in chunks:
        grown = chunk
        while len(grown.text) < min(n_bytes, MOST_ROW_BYTES // 2) and (more := next(chunks, None)):
            grown = _joined(grown, more)
        yield grown


def _grids(chunks: Iterator[Chunk], dialect: Dialect, width: int, source: Source) -> Iterator[Grid]:
    """Each chunk is parsed as if it began a row. If the one before ended inside quotes, that
    result is dropped, and the unfinished row is parsed again with the chunk."""

    def parse(chunk: Chunk) -> tuple[Chunk, tuple[Grid, Chunk | None]]:
        return chunk, _parse(chunk, dialect, width, source)

    unfinished = None
    for chunk, parsed in in_order(parse, chunks, min(pl.thread_pool_size(), _MOST_THREADS)):
        grid, unfinished = parse(_joined(unfinished, chunk))[1] if unfinished else parsed
        if unfinished and len(unfinished.text) > MOST_ROW_BYTES:
            raise row_too_long(source, unfinished.first_line)
        _check_quotes(grid, dialect, source)
        yield grid
    if unfinished:
        raise source.error(unfinished.first_line, "has a quote that is never closed. Close it.")


def _parse(chunk: Chunk, dialect: Dialect, width: int, source: Source) -> tuple[Grid, Chunk | None]:
    """The chunk's rows, and its last row apart if that ends inside quotes."""
    if chunk.n_lines * width > _MOST_PADDED_CELLS:
        raise source.error(
            chunk.first_line, f"starts a run of lines with far fewer than {width:,} cells each."
        )
    end = (_END + dialect.separator * (width - 1) + "\n").encode()
    cells, ragged = _cells(dialect.standard(chunk.text) + end, dialect, width)
    for row in ragged.values():
        source.check_width(len(row))
    if ragged:
        cells = _with_ragged(cells, ragged)
    is_finished, cells = cells.item(-1, 0) == _END, cells.head(-1)
    lines: Sequence[int] = range(chunk.first_line, chunk.first_line + chunk.n_lines + 1)
    if len(cells) != chunk.n_lines or not is_finished:
        lines = _starting_lines(cells, ragged, chunk.first_line)
    grid = Grid(
        cells, lines[:-1], {lines[at]: row for at, row in ragged.items() if at < len(cells)}
    )
    if len(chunk.text) > MOST_CELL_BYTES:
        source.check_cells(Batch(cells, lines))
    return grid, None if is_finished else _after(chunk, lines[-1] - chunk.first_line)


def _cells(text: bytes, dialect: Dialect, width: int) -> tuple[pl.DataFrame, dict[int, list[str]]]:
    """The rows of this many cells, and the others by their position among all."""
    ragged: dict[int, list[str]] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = next(dialect.rows(row.text), [])
        return "skip"

    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return pl.DataFrame(table), ragged


def _with_ragged(cells: pl.DataFrame, ragged: dict[int, list[str]]) -> pl.DataFrame:
    """Every row in the file's order, the ragged ones cut or padded to the width."""
    blanks = [""] * cells.width
    fitted = [[cell or None for cell in (row + blanks)[: cells.width]] for row in ragged.values()]
    is_ragged = np.zeros(len(cells) + len(ragged), bool)
    is_ragged[list(ragged)] = True
    order = np.where(is_ragged, len(cells) + is_ragged.cumsum(), (~is_ragged).cumsum()) - 1
    return cells.vstack(pl.DataFrame(fitted, cells.schema, orient="row"))[order]


def _starting_lines(cells: pl.DataFrame, ragged: dict[int, list[str]], first: int) -> list[int]:
    """Of each row and then of the next, where cells hold line breaks."""
    breaks = cells.select(pl.sum_horizontal(pl.all().str.count_matches(r"\r\n?|\n"))).to_series()
    n_lines = breaks.to_numpy().astype(np.int64) + 1
    for at, row in ragged.items():
        if at < len(cells):
            n_lines[at] = count_lines(" ".join(row).encode()) + 1
    return [first, *(first + n_lines.cumsum()).tolist()]


def _check_quotes(grid: Grid, dialect: Dialect, source: Source) -> None:
    """A stray quote at the start of a cell takes in whole rows, up to the next quote."""
    if isinstance(grid.lines, range) or grid.cells.width < 2:
        return
    for column in grid.cells.iter_columns():
        broken = column.str.contains_any(["\n", "\r"]).arg_true()
        texts = column.gather(broken)
        n_breaks = texts.str.count_matches(r"\r\n?|\n")
        n_separators = texts.str.count_matches(dialect.separator, literal=True)
        n_in_prose = texts.str.count_matches(f"\\x{ord(dialect.separator):02x}( |\r|\n)")
        is_rows = n_separators >= n_breaks * (grid.cells.width - 1)
        for row in broken.filter(
            is_rows & (n_separators - n_in_prose > n_separators // 2 + 1)
        ).head(1):
            raise source.error(
                grid.lines[row],
                "has a quote that is not closed on that line, and takes in the rows after it. "
                "Close or remove it.",
            )
