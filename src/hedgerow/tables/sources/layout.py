"""The rows below the header: keeping the data, and accounting for every other row."""

import bisect
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import counted, listed
from hedgerow.tables.parsing.numbers import Numbers
from hedgerow.tables.sources.foot import Sum, is_note, is_summary, is_totals, subtotal_label
from hedgerow.tables.sources.header import Header, column_names
from hedgerow.tables.sources.shapes import (
    COMMENT,
    SPACES,
    filled,
    is_figure,
    profiles,
    trimmed,
)
from hedgerow.tables.sources.source import Batch, Source

_MOST_FOOT_ROWS = 30
_SAMPLE_ROWS = 60


class Grid(NamedTuple):
    """Rows of text, cut or padded to one width. `ragged` has those that needed it, by line."""

    cells: pl.DataFrame
    lines: Sequence[int]
    ragged: dict[int, list[str]]

    def part(self, start: int, stop: int | None = None) -> "Grid":
        return Grid(self.cells[start:stop], self.lines[start:stop], self.ragged)

    def without(self, rows: Sequence[int]) -> "Grid":
        if not len(rows):
            return self
        is_kept = np.ones(len(self.lines), bool)
        is_kept[rows] = False
        lines = np.asarray(self.lines)[is_kept].tolist()
        return Grid(self.cells.filter(pl.Series(is_kept)), lines, self.ragged)

    def row(self, at: int) -> list[str]:
        return trimmed(self.ragged.get(self.lines[at]) or self.cells.row(at))

    def ragged_rows(self) -> list[int]:
        places = ((bisect.bisect_left(self.lines, line), line) for line in self.ragged)
        return [at for at, line in places if at < len(self.lines) and self.lines[at] == line]


def data_rows(grids: Iterator[Grid], header: Header, source: Source) -> Iterator[Batch]:
    """The last rows of each grid wait for the next, since they may be the table's foot."""
    layout, waiting = _Layout(header, source), None
    for grid, following in itertools.pairwise(itertools.chain(grids, [None])):
        assert grid is not None
        rows = layout.without_clutter(_joined(waiting, grid) if waiting else grid)
        if following is None:
            yield layout.batch(layout.without_foot(rows))
        elif (cut := len(rows.lines) - _MOST_FOOT_ROWS - _SAMPLE_ROWS) > 0:
            yield layout.batch(rows.part(0, cut))
            waiting = rows.part(cut)
        else:
            waiting = rows


def _joined(first: Grid, second: Grid) -> Grid:
    above, below = first.lines, second.lines
    lines: Sequence[int]
    if isinstance(below, range) and (not above or above[0] + len(above) == below.start):
        lines = range(below.start - len(above), below.stop)
    else:
        lines = [*above, *below]
    ragged = {line: first.ragged[line] for line in above if line in first.ragged}
    return Grid(first.cells.vstack(second.cells), lines, ragged | second.ragged)


class _Layout:
    def __init__(self, header: Header, source: Source) -> None:
        self.header, self.source = header, source
        self.named = [at for at, name in enumerate(header.names) if name]
        self.header_line = 0  # of the last repeated header
        self.kept: dict[int, str] | None = None  # the columns, once the first batch has shown them

    def without_clutter(self, grid: Grid) -> Grid:
        """Empty rows, comments, and what comes between exports that were joined."""
        if grid.cells.width > 1:
            grid = self._leave_out(grid, "empty row", _empty_rows(grid))
            comments = [at for at in grid.ragged_rows() if COMMENT.match(grid.row(at)[0])]
            grid = self._leave_out(grid, "row of comments", comments)
        repeats = self._repeated_headers(grid)
        feet = []
        for at in repeats:
            feet += self._foot(grid, at)
            self.header_line = grid.lines[at]
        return self._leave_out_each(grid, feet + [(at, "repeated header row") for at in repeats])

    def without_foot(self, grid: Grid) -> Grid:
        if grid.cells.width == 1:  # an empty line is then a gap, unless it is at the end
            n_rows = (grid.cells.to_series().is_not_null().arg_true().max() or 0) + 1  # type: ignore[operator]
            return self._leave_out(grid, "empty row", range(int(n_rows), len(grid.lines)))
        return self._leave_out_each(grid, self._foot(grid, len(grid.lines)))

    def batch(self, grid: Grid) -> Batch:
        if not self.source.options.all_rows:
            grid = self._leave_out(grid, "row of totals", _subtotals(grid.cells))
        self._check_lengths(grid)
        unnamed = [at for at, name in enumerate(self.header.names) if not name]
        used = {
            at: rows[0] for at in unnamed if len(rows := _filled_rows(grid.cells.to_series(at)))
        }
        if self.kept is None:
            kept = sorted([*self.named, *used])
            self.kept = dict(zip(kept, column_names(self.header, kept, self.source), strict=True))
        for at in used.keys() - self.kept.keys():
            raise self.source.error(
                grid.lines[used[at]],
                f"has a value in column {at + 1}, which has no name and is empty above. "
                "Name the column, or correct that row.",
            )
        cells = grid.cells.select(map(str, self.kept)) if unnamed else grid.cells.clone()
        cells.columns = list(self.kept.values())
        return Batch(cells, grid.lines)

    def _leave_out(self, grid: Grid, reason: str, rows: Sequence[int]) -> Grid:
        self.source.leave_out(reason, [grid.lines[at] for at in rows])
        return grid.without(rows)

    def _leave_out_each(self, grid: Grid, reasons: list[tuple[int, str]]) -> Grid:
        for at, reason in sorted(set(reasons)):
            self.source.leave_out(reason, [grid.lines[at]])
        return grid.without([at for at, _ in reasons])

    def _repeated_headers(self, grid: Grid) -> list[int]:
        names = [name.casefold() for name in self.header.names]
        if len(self.named) < 2 or not any(map(str.isalpha, "".join(names))):
            return []  # such a header could also be a row of data
        first = self.named[0]
        spellings = {
            mark + spelling
            for name in (*filled(self.header.names), *filled(self.header.written))[:200]
            for spelling in (name, name.lower(), name.upper(), name.title(), f'"{name}"')
            for mark in ("", "\ufeff")
        }
        repeats = []
        for at in grid.cells.to_series(first).is_in(list(spellings)).arg_true():
            row = [cell.strip('"').casefold() for cell in grid.row(at)]
            if filled(row) == filled(names):
                repeats.append(at)
            elif 2 * len(set(filled(row)) & set(names)) > max(2, len(self.named)):
                raise self.source.error(
                    grid.lines[at],
                    "is a second header, with other columns or another order. "
                    "Give every part of the file the same columns.",
                )
        return repeats

    def _foot(self, grid: Grid, end: int) -> list[tuple[int, str]]:
        """The totals and notes that come directly before this row, each with its reason."""
        top = bisect.bisect_right(grid.lines, self.header_line)
        start = max(top, end - _MOST_FOOT_ROWS - _SAMPLE_ROWS)
        has_more_above = self.kept is not None and not top
        rows = {at: grid.row(at) for at in range(start, end)}
        most_filled = max((len(filled(row)) for row in rows.values()), default=0)
        sound = [
            at
            for at, row in rows.items()
            if 2 * len(filled(row)) > min(most_filled, len(self.named))
            and grid.lines[at] not in grid.ragged
        ]
        foot: list[tuple[int, str]] = []
        summaries: list[tuple[int, str]] = []
        for at in range(end - 1, max(start, end - _MOST_FOOT_ROWS), -1):
            above = [own for own in sound if own < at] or [start]
            is_ragged = grid.lines[at] in grid.ragged
            if self.source.options.all_rows and not is_ragged:
                break
            columns = profiles([rows[own] for own in above[:_SAMPLE_ROWS]], grid.cells.width)
            sums = functools.partial(_sum, grid.cells[top:at], has_more_above)
            if is_note(rows[at], columns, self._has_gap(grid, above[-1], at), is_ragged):
                foot.append((at, "row of notes"))
            elif is_totals(rows[at], columns, sums):
                foot, summaries = [*foot, *summaries, (at, "row of totals")], []
            elif not is_summary(rows[at], columns):
                break
            elif any(reason == "row of totals" for _, reason in foot):
                foot.append((at, "row of totals"))
            else:
                summaries.append((at, "row of totals"))
        return foot

    def _has_gap(self, grid: Grid, above: int, below: int) -> bool:
        n_breaks = sum(cell.count("\n") for at in range(above, below) for cell in grid.row(at))
        return grid.lines[below] - grid.lines[above] > below - above + n_breaks

    def _check_lengths(self, grid: Grid) -> None:
        width, n_needed = grid.cells.width, self.named[-1] + 1
        last = grid.cells.to_series(n_needed - 1)
        usual = trimmed(last.head(3).to_list())

        def may_be_shifted(cell: str) -> bool:
            """A blank too many at the end may be the last column's, behind a split cell."""
            return last.has_nulls() or any(is_figure(own) != is_figure(cell) for own in usual)

        for at in grid.ragged_rows():
            row = grid.row(at)
            extra = filled(row[width:])
            if len(row) < n_needed:
                remedy = "Add the missing separators, or remove the line"
            elif extra or (len(row) > width and may_be_shifted(row[n_needed - 1])):
                remedy = (
                    f"The extra cell is {listed([(extra or [''])[0][:40]])}. Remove it, or put "
                    f'quotes around a value that holds "{self.source.separator}"'
                )
            else:
                continue
            raise self.source.error(
                grid.lines[at],
                f"has {counted(len(row), 'cell')}, and the header has {width}. {remedy}. "
                "If the layout was guessed wrongly, give --separator or --header-row.",
            )


def _sum(cells: pl.DataFrame, has_more_above: bool, column: int, total: str) -> Sum:
    numbers = Numbers(pl.concat([cells.to_series(column), pl.Series([total])]))
    *above, last = numbers.values(numbers.evidence.suited[0]).cast(pl.Float64)
    return Sum(
        math.nan if last is None else last,
        [own for own in above if own is not None],
        has_more_above,
    )


def _filled_rows(column: pl.Series) -> pl.Series:
    return (column.str.strip_chars(SPACES) != "").arg_true()


def _empty_rows(grid: Grid) -> list[int]:
    """Only rows whose first cell may be blank are looked at further."""
    first = grid.cells.to_series()
    rows = ((first < "!") | first.is_in(list(SPACES[33:]))).fill_null(True).arg_true()
    for column in grid.cells.iter_columns():
        if rows.is_empty():
            break
        rows = rows.filter((column.gather(rows).str.strip_chars(SPACES) == "").fill_null(True))
    return [at for at in rows if not any(trimmed(grid.ragged.get(grid.lines[at], ())))]


def _subtotals(cells: pl.DataFrame) -> list[int]:
    """Rows with a label such as Total, figures, and a blank where every other row has a value."""

    def label_of(row: int) -> int | None:
        return subtotal_label(trimmed(cells.row(row)), lambda at, own: own in cells.to_series(at))

    with_gaps = (own for own in cells.iter_columns() if 0 < 2 * own.null_count() < len(cells))
    for column in itertools.islice(with_gaps, 20):
        rows = column.is_null().arg_true()
        if all(label_of(row) is not None for row in rows):
            labels = cells.to_series(label_of(rows[0]) or 0)
            if labels.is_in(labels.gather(rows).implode()).sum() <= len(rows):  # no data has them
                return rows.to_list()
    return []
