"""Finding the header among a file's first rows, and naming the columns."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from hedgerow.errors import HedgerowError, listed
from hedgerow.tables.sources.shapes import (
    COMMENT,
    RULE,
    Profile,
    Row,
    filled,
    is_figure,
    is_word,
    profiles,
    trimmed,
)
from hedgerow.tables.sources.source import Source

HEAD_ROWS = 200

_MOST_ROWS_OF_DETAILS = 30
_MOST_HEADER_ROWS = 4
_SAMPLE_ROWS = 60
_MOST_CELLS_SEEN = 100_000
_BRACKETED = re.compile(r"[(\[{].*[)\]}]")
_DATE = re.compile(r"\d+([-/.])\d+\1\d+.*|.*[A-Za-z]{3}.*")
_YEAR = re.compile(r"(19|20)\d\d")


class Header(NamedTuple):
    names: list[str]  # one for each cell of a row, blank where the column has no name
    written: list[str]
    n_rows: int  # of the file, up to the first row of data


def read_header(head: Sequence[Sequence[str]], lines: Sequence[int], source: Source) -> Header:
    n_seen = max(_SAMPLE_ROWS, _MOST_CELLS_SEEN // max([1, *map(len, head)]))
    rows = list(map(trimmed, head[:n_seen]))
    if not any(map(any, rows)):
        raise HedgerowError(
            f"{source.name} is empty, or starts with {HEAD_ROWS} empty rows. "
            "It needs a header, and then its rows."
        )
    given = source.options.header_row
    if given == 0:
        width = _usual_length(rows)
        return Header([f"column_{at + 1}" for at in range(width)], [], 0)
    at = _find(rows) if given is None else _given_row(rows, lines, given, source)
    names = rows[at]
    if given is None and _is_data(names, _profiles_below(rows, at)):
        raise source.error(
            lines[at],
            f"looks like data, not names: {listed(names, 4)}. If the file has no header, add one "
            f"or give --header-row 0. If these are the names, give --header-row {lines[at]}.",
        )
    source.header_row = lines[at]
    source.leave_out("row above the header", [lines[row] for row in range(at) if any(rows[row])])
    source.leave_out("empty row", [lines[row] for row in range(at) if not any(rows[row])])
    if at and len(filled(rows[at - 1])) > 1:  # a name that spans both rows of a two-row header
        above = rows[at - 1]
        names = [name or "".join(above[place : place + 1]) for place, name in enumerate(names)]
    end = at + 1
    while end < min(len(rows), at + _MOST_HEADER_ROWS) and _belongs_to_header(rows, end, source):
        source.leave_out("row of units or labels below the header", [lines[end]])
        end += 1
    below, written = [row for row in rows[end:] if any(row)], list(head[at])
    if source.separator != "," and _have_row_labels(names, below):
        names, written = ["", *names], ["", *written]

    # Many programs end every row, or every row but the header, with a separator.
    width = _usual_length(below or [names])
    if any(row[len(names) :] != [""] * (width - len(names)) for row in below if len(row) == width):
        width = len(names)
    width = max(width, len(names) - len(list(itertools.takewhile("".__eq__, reversed(names)))))
    return Header([*names, *[""] * width][:width], written, end)


def _have_row_labels(names: Row, rows: Sequence[Row]) -> bool:
    """R gives its row labels no cell in the header."""
    are_longer = all(len(row) == len(names) + 1 for row in rows) and any(row[-1] for row in rows)
    return are_longer and len({row[0] for row in rows}) == len(rows) > 2


def column_names(header: Header, kept: Sequence[int], source: Source) -> list[str]:
    """Names for the columns that are kept. Blank and repeated ones are numbered."""
    wanted = [unicodedata.normalize("NFC", " ".join(header.names[at].split())) for at in kept]
    taken, n_seen, names = set(wanted), collections.Counter[str](), []
    for at, name in zip(kept, wanted, strict=True):
        n_seen[name] += 1
        own = name
        if not name or n_seen[name] > 1:
            numbers = itertools.count(n_seen[name] if name else at + 1)
            options = (f"{name or 'column'}_{number}" for number in numbers)
            taken.add(own := next(option for option in options if option not in taken))
        if header.written[at : at + 1] not in ([], [own]):
            source.written_names[own] = header.written[at]
        names.append(own)
    for what, is_blank in (("with no name", True), ("with a repeated name", False)):
        new = [
            own
            for own, name in zip(names, wanted, strict=True)
            if own != name and (not name) == is_blank
        ]
        if new:
            source.notices.append(f"Numbered the columns of {source.name} {what}: {listed(new)}.")
    return names


def _given_row(rows: Sequence[Row], lines: Sequence[int], line: int, source: Source) -> int:
    if line not in lines[: len(rows)] or not any(rows[lines.index(line)]):
        raise source.error(
            line,
            f"is empty, or is not among its first {HEAD_ROWS} rows. Choose another --header-row.",
        )
    return lines.index(line)


def _usual_length(rows: Sequence[Row]) -> int:
    """Titles and notes, of one cell, do not count."""
    lengths = [len(row) for row in rows if len(row) > 1] or [1]
    return collections.Counter(lengths).most_common(1)[0][0]


def _find(rows: Sequence[Row]) -> int:
    """The first row that fills most of the columns, unless a better one follows it."""
    uses = collections.Counter(at for row in rows for at, cell in enumerate(row) if cell)
    width = max(1, sum(count > 1 for count in uses.values()))
    present = [at for at, row in enumerate(rows) if any(row)]

    def is_full(row: Row) -> bool:
        is_after_row_labels = len(row) == 2 and not row[0]
        return 2 * len(filled(row)) > width or is_after_row_labels

    best = first = next((at for at in present if is_full(rows[at])), present[0])
    for later in present:
        if not first < later <= first + _MOST_ROWS_OF_DETAILS:
            continue
        if _outranks(rows, later, best):
            best = later
        elif len(filled(rows[later])) > 2 and is_full(rows[later]) and not _is_aside(rows[later]):
            break
    return best


def _is_aside(row: Row) -> bool:
    """A comment, or a detail of the export such as `Printed:,3 March`."""
    cells = filled(row)
    is_comment = cells[0] != "#" and COMMENT.match(cells[0])
    return bool(is_comment) or (cells[0].endswith(":") and not cells[-1].endswith(":"))


def _outranks(rows: Sequence[Row], later: int, best: int) -> bool:
    row, n_names, n_best = rows[later], *(len(set(filled(rows[at]))) for at in (later, best))
    if row == rows[best] or _is_aside(row):
        return False
    follows_details = not any(rows[later - 1]) and len(filled(rows[best])) <= 2
    if n_names < n_best + (not (follows_details or _is_aside(rows[best]))):
        return False
    columns = _profiles_below(rows, later)
    if not any(column.holds_figures or column.is_repetitive for column in columns):
        return n_best == 1 and (n_names > 2 or _is_aside(rows[best]))
    pairs = list(zip(row, columns, strict=False))
    in_figures = [cell for cell, column in pairs if column.holds_figures and cell]
    return all(map(is_word, in_figures)) and (
        any(column.holds_figures or column.is_repetitive for cell, column in pairs if cell)
        and not any(cell in column.values for cell, column in pairs)
    )


def _profiles_below(rows: Sequence[Row], at: int) -> list[Profile]:
    below = [row for row in rows[at + 1 :] if any(row) and row != rows[at]]
    return profiles(below[:_SAMPLE_ROWS], len(rows[at]))


def _is_data(row: Row, columns: Sequence[Profile]) -> bool:
    """Names may be figures too: years, dates above numbers, or a rising series such as 0, 1, 2."""
    pairs = [(cell, column) for cell, column in zip(row, columns, strict=False) if cell]
    figures = [(cell, column) for cell, column in pairs if column.holds_figures]
    n_seen_below = sum(
        cell in own.values for cell, own in pairs if own.is_repetitive and is_word(cell)
    )
    if any(is_word(cell) for cell, _ in figures):
        return False
    if n_seen_below > (0 if figures else max(1, len(pairs) // 2)):
        return True
    cells = [cell for cell, _ in figures if is_figure(cell)]
    if not cells or all(map(_YEAR.fullmatch, cells)):
        return False
    if all(
        _DATE.fullmatch(cell) and not any(map(_DATE.fullmatch, own.values)) for cell, own in figures
    ):
        return False
    return not _is_series(cells)


def _is_series(cells: Sequence[str]) -> bool:
    try:
        steps = [float(high) - float(low) for low, high in itertools.pairwise(cells)]
    except ValueError:
        return False
    counts = cells[0] in ("0", "1") and all(step == 1 for step in steps)
    return counts or (len(steps) > 5 and min(steps) > 0)


def _belongs_to_header(rows: Sequence[Row], at: int, source: Source) -> bool:
    """A drawn line, units, or further labels. A row that names something is data with odd words."""
    row = rows[at]
    if any(row) and RULE.fullmatch(" ".join(row)):
        return True
    if source.options.all_rows:
        return False
    pairs = list(zip(row, _profiles_below(rows, at), strict=False))
    units = [cell for cell, column in pairs if column.holds_figures and is_word(cell)]
    others = [cell for cell, column in pairs if not column.holds_figures]
    is_like_data = any(
        (cell in own.values and is_word(cell)) or cell[:1] in ("<", ">") for cell, own in pairs
    )
    if not units or is_like_data or any(map(is_figure, row)):
        return False
    if all(map(_BRACKETED.fullmatch, units)):
        return True
    if any(map(is_word, others)):
        return len(set(units)) > 2 or len(set(filled(row))) == 2 < len(units)
    return bool(others) or len(set(units)) > 1
