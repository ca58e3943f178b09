"""One sheet of an xlsx, xls or ods workbook. Its cells are typed as a CSV file's are."""

import io
import json
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.errors import HedgerowError, listed, suggestion
from hedgerow.tables.frames import nameless_columns
from hedgerow.tables.sources.header import HEAD_ROWS, read_header
from hedgerow.tables.sources.layout import Grid, data_rows
from hedgerow.tables.sources.source import MOST_SHEET_CELLS, MOST_WORKBOOK_BYTES, Batch, Source

_READER = Path(__file__).with_name("sheet_reader.py")


def read_workbook(content: bytes, source: Source) -> Iterator[Batch]:
    source.format, source.is_untyped = "workbook", True
    if content.startswith(b"PK"):
        _check_archive(content, source)
    sheet = _sheet(content, source)
    rows = [[_number_text(own) if type(own) is float else own for own in row] for row in sheet]
    lines = range(1, len(rows) + 1)
    head = [list(map(str, row)) for row in sheet[:HEAD_ROWS]]
    header = read_header(head, lines, source)
    names = dict.fromkeys(map(str, range(len(header.names))), pl.String)
    cells = pl.DataFrame(rows[header.n_rows :], names, orient="row").select(
        pl.all().replace("", None)
    )
    lines = lines[header.n_rows :]
    source.check_cells(Batch(cells, lines))
    (batch,) = data_rows(iter([Grid(cells, lines, {})]), header, source)
    columns = {name: _with_own_numbers(own) for name, own in nameless_columns(batch.cells)}
    yield Batch(pl.DataFrame(columns), batch.lines)


def _number_text(number: float) -> str:
    """A cell that holds a number is marked by its exponent, so 1.234 is never thousands."""
    return repr(number) if "e" in repr(number) else f"{number!r}e0"


def _with_own_numbers(cells: pl.Series) -> pl.Series:
    is_marked = cells.str.contains(r"^-?\d+\.\d+e0$")
    if not is_marked.any():
        return cells
    if (is_marked | cells.str.contains(r"^-?(0|[1-9]\d*)$|^-?\d(\.\d+)?e[-+]\d+$")).all():
        return cells.cast(pl.Float64)
    # Beside decimal commas, what could be taken for thousands keeps a mark: a last zero.
    if cells.str.contains(r"\d,\d").any():
        cells = cells.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})e0$", "${1}0")
    return cells.str.replace(r"^(-?\d+\.\d+)e0$", "$1")


def _check_archive(content: bytes, source: Source) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise _unreadable(source, "it is damaged or cut short") from error
    if not {"[Content_Types].xml", "content.xml"} & {member.filename for member in members}:
        raise HedgerowError(f"{source.name} is a zip archive, not a workbook. Unpack it first.")
    n_bytes = sum(member.file_size for member in members)
    source.check_expansion(len(content), n_bytes)
    if n_bytes > MOST_WORKBOOK_BYTES:
        raise _unreadable(
            source, f"it unpacks to over the limit of {MOST_WORKBOOK_BYTES // 10**9} GB"
        )


def _sheet(content: bytes, source: Source) -> list[list[Any]]:
    wanted = [] if source.options.sheet is None else [str(source.options.sheet)]
    command = [sys.executable, "-P", str(_READER), str(MOST_SHEET_CELLS), *wanted]
    done = subprocess.run(command, input=content, capture_output=True, check=False)
    if done.returncode:
        raise _unreadable(source, f"it is damaged, or spans over {MOST_SHEET_CELLS:,} cells")
    found: dict[str, Any] = json.loads(done.stdout)
    if "error" in found:
        raise _unreadable(source, found["error"].rstrip("."))
    source.sheet, others = found["sheet"], found["others"]
    if source.sheet is None:
        hint = suggestion(wanted[0], others) or f" Its sheets are {listed(others)}."
        raise HedgerowError(f'There is no sheet "{wanted[0]}" in {source.name}.{hint}')
    if others:
        source.notices.append(
            f'Read sheet "{source.sheet}" of {source.name}, and not {listed(others)}. '
            "Choose with --sheet."
        )
    return found["rows"]


def _unreadable(source: Source, cause: str) -> HedgerowError:
    return HedgerowError(
        f"Cannot read {source.name} as a workbook: {cause}. Open it, and save the table as CSV."
    )
