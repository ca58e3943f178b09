"""What every format's reader shares: the record of how a file was read, and the limits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

import polars as pl

from hedgerow.errors import HedgerowError, counted
from hedgerow.tables.frames import nameless_columns
from hedgerow.tables.options import ReadOptions

MOST_CELL_BYTES = 10_000_000
MOST_ROW_BYTES = 64_000_000
MOST_COLUMNS = 100_000
MOST_NESTING = 32
MOST_CELLS_IN_MEMORY = 5_000_000_000
MOST_WORKBOOK_BYTES = 4_000_000_000
MOST_SHEET_CELLS = 100_000_000
MOST_EXPANSION, FREELY_UNPACKED_BYTES = 500, 100_000_000

_MOST_ROWS_NAMED = 5


class Batch(NamedTuple):
    """Some rows of a table, and where in the file each starts."""

    cells: pl.DataFrame
    lines: Sequence[int]


@dataclass
class Source:
    """A table's file. Its reader fills in the rest, and the notices, as it goes."""

    name: str
    options: ReadOptions
    format: str = ""
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    has_lines: bool = False
    has_set_columns: bool = True  # else a batch may bring new ones, or new types
    is_untyped: bool = False  # every cell is text, whatever it means
    date_order: str | None = None  # where the file itself states one
    declared: dict[str, str] = field(default_factory=dict)  # types that the file itself states
    written_names: dict[str, str] = field(default_factory=dict)  # where a header was changed
    n_rows: int | None = None  # where it is known before reading
    share_read: float | None = None
    notices: list[str] = field(default_factory=list)
    _left_out: dict[str, tuple[int, list[int]]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        """For a page that will be passed on, without the folders."""
        return PurePath(self.name).name

    @property
    def unit(self) -> str:
        return "line" if self.has_lines else "row"

    @property
    def progress(self) -> str:
        return "" if self.share_read is None else f", {self.share_read:.0%}"

    def error(self, line: int, problem: str) -> HedgerowError:
        return HedgerowError(f"{self.unit.title()} {line:,} of {self.name} {problem}")

    def leave_out(self, reason: str, lines: Sequence[int]) -> None:
        """Rows that are not data. One reason gives one notice, however many rows it has."""
        if len(lines):
            count, named = self._left_out.get(reason, (0, []))
            more = map(int, lines[:_MOST_ROWS_NAMED])
            self._left_out[reason] = (
                count + len(lines),
                sorted([*named, *more])[:_MOST_ROWS_NAMED],
            )

    def all_notices(self) -> list[str]:
        notices = list(self.notices)
        for reason, (count, lines) in self._left_out.items():
            places = ", ".join(map(str, lines)) + (" and others" if count > len(lines) else "")
            what = reason.replace("row", counted(count, "row").split()[1], 1)
            unit = self.unit + "s" * (count > 1)
            notices.append(f"Left out {count:,} {what}: {unit} {places} of {self.name}.")
        return notices

    def check_width(self, n_columns: int) -> None:
        if n_columns > MOST_COLUMNS:
            raise HedgerowError(
                f"{self.name} has {n_columns:,} columns, over the limit of {MOST_COLUMNS:,}. "
                "Check that it is a table, or remove columns."
            )

    def check_expansion(self, packed_bytes: int, unpacked_bytes: int) -> None:
        if unpacked_bytes > max(FREELY_UNPACKED_BYTES, MOST_EXPANSION * packed_bytes):
            raise HedgerowError(
                f"{self.name} unpacks to over {MOST_EXPANSION} times its size, which is the limit. "
                "If you trust it, unpack it and save the table as plain CSV."
            )

    def check_cells(self, batch: Batch) -> None:
        for _, column in nameless_columns(batch.cells):
            if column.dtype == pl.String and column.estimated_size() > MOST_CELL_BYTES:
                for row in (column.str.len_bytes() > MOST_CELL_BYTES).arg_true().head(1):
                    raise self.cell_too_long(batch.lines[row])

    def cell_too_long(self, line: int) -> HedgerowError:
        return self.error(
            line,
            f"has a cell over the limit of {MOST_CELL_BYTES // 10**6} MB. "
            "Shorten it, or look for a quote that is not closed.",
        )
