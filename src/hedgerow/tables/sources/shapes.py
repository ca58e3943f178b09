"""What cells and rows look like, for telling a table's rows from the text around it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hedgerow.tables.spellings import label_key
from hedgerow.tables.values import GAP_WORDS, NUMBER_PARTS

Row = Sequence[str]  # cells without their outer spaces

SPACES = "".join(map(chr, range(33))) + "\xa0\u2007\u202f\u3000\u200b\ufeff"
COMMENT = re.compile(r"#|//|```|\+?-{3,}\+")
RULE = re.compile(r"[-=+:| ]*[-=]{3}[-=+:| ]*")  # a line that is drawn under a header

_NUMBER = re.compile(NUMBER_PARTS)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE_OR_TIME = re.compile(rf"((\d\d?[- ])?{_MONTH}[-., ]+)?\d[-+\d .,:/tz]*([ap]m)?")
_LONGEST_FIGURE = 60
_MOST_COLUMNS_SEEN = 200


class Profile(NamedTuple):
    """One column, in a sample of the rows."""

    values: frozenset[str]
    holds_figures: bool
    is_repetitive: bool
    has_blanks: bool
    n_cells: int


def trimmed(row: Sequence[str | None]) -> list[str]:
    return [(cell or "").strip(SPACES) for cell in row]


def filled(row: Row) -> list[str]:
    return [cell for cell in row if cell]


def is_figure(cell: str) -> bool:
    """A number, or a date or a time."""
    if len(cell) > _LONGEST_FIGURE:
        return False
    text = label_key(cell)
    return bool(_NUMBER.match(text) or _DATE_OR_TIME.fullmatch(text))


def is_word(cell: str) -> bool:
    return cell.lower() not in GAP_WORDS and not is_figure(cell)


def profiles(rows: Sequence[Row], width: int) -> list[Profile]:
    columns = []
    for at in range(min(width, _MOST_COLUMNS_SEEN)):
        cells = [row[at] for row in rows if at < len(row) and row[at]]
        n_figures = sum(map(is_figure, cells))
        holds_figures = n_figures > 2 * sum(map(is_word, cells))
        is_repetitive = 0 < 2 * len(set(cells)) <= len(cells)
        columns.append(
            Profile(
                frozenset(cells), holds_figures, is_repetitive, len(cells) < len(rows), len(cells)
            )
        )
    return columns
