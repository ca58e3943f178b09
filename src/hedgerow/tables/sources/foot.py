"""Telling totals and notes, below a table, from its last rows."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hedgerow.tables.sources.shapes import Profile, Row, filled, is_figure, is_word

_TOTAL = re.compile(
    r"(?i)^((grand|sub|overall)[- ]?)?(totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale"
    r"|totalt|summa|suma|soma|somme|razem|итого|всего|合计|合計|总计|총계|합계)"
    r"( general| général| geral| \(.*\)| \d.*| all)?\s?[:.]?$"
)

_ROWS_TO_JUDGE_BY = 5
_SUMMARY = re.compile(
    r"(?i)(.*\b(totals?|sum)\b.*|average|avg|mean|median|count|min(imum)?|max(imum)?|std|all)[:.]?"
)
_NOTE = re.compile(
    r"(?i)[*†©]|#\s|//|```|-{3}|={3}|[^:]*[^\d:]:($|\s)|\(?\d+ (rows?|records?|row\(s\))"
    r"|page \d|end of |(sources?|notes?|generated|exported|printed|copyright|confidential)\b.{3}"
)


class Sum(NamedTuple):
    """A cell that may be its column's total, and the numbers in sight above it."""

    total: float
    values: Sequence[float]
    has_more_above: bool

    def is_exact(self) -> bool:
        if sum(value != 0 for value in self.values) < 3:
            return False
        if self.has_more_above:
            return abs(self.total) >= abs(sum(self.values)) > 10 * max(map(abs, self.values))
        return math.isclose(self.total, sum(self.values), rel_tol=1e-4)

    def is_near(self) -> bool:
        """Published totals take in cells that were rounded or held back."""
        ratio = self.total / (sum(self.values) or math.nan)
        return self.is_exact() or (len(self.values) > 1 and 0.9 <= ratio <= 1.1)


def is_totals(row: Row, columns: Sequence[Profile], sum_at: Callable[[int, str], Sum]) -> bool:
    pairs = list(zip(row, columns, strict=False))
    words = [(cell, column) for cell, column in pairs if is_word(cell)]
    figures = [(at, cell) for at, (cell, _) in enumerate(pairs) if is_figure(cell)]
    if len(words) > 2 or not figures or any(cell in column.values for cell, column in words):
        return False
    sums = (sum_at(*figure) for figure in figures)
    is_unlike_data = any(not cell and not column.has_blanks for cell, column in pairs)
    if any(_TOTAL.match(cell) for cell, _ in words):
        is_plain = len(words) == 1 and (is_unlike_data or words[0][1].holds_figures)
        return is_plain or any(map(Sum.is_near, sums))
    if words and columns[0].n_cells < _ROWS_TO_JUDGE_BY:  # a few rows may add up by chance
        return False
    return is_unlike_data and all(map(Sum.is_exact, sums))


def is_summary(row: Row, columns: Sequence[Profile]) -> bool:
    """Such as `Average`. It may be a value or a name, so it goes only beside a row of totals."""
    words = [(cell, own) for cell, own in zip(row, columns, strict=False) if is_word(cell)]
    return (
        len(words) == 1
        and bool(_SUMMARY.fullmatch(words[0][0]))
        and words[0][0] not in words[0][1].values
    )


def subtotal_label(row: Row, is_value: Callable[[int, str], bool]) -> int | None:
    """The place of `Total`, or of `North total` below `North`, in a row of figures."""
    words = {at: cell for at, cell in enumerate(row) if is_word(cell)}
    for at, cell in words.items() if len(words) <= 2 else ():
        if _TOTAL.match(cell) or (cell.lower().endswith(" total") and is_value(at, cell[:-6])):
            return at
    return None


def is_note(row: Row, columns: Sequence[Profile], is_apart: bool, is_ragged: bool) -> bool:
    """`is_apart` if an empty row lies between this one and the table."""
    cells = filled(row)
    text, at = cells[0], row.index(cells[0])
    column = columns[at] if at < len(columns) else None
    if column and text in column.values:
        return False
    is_prose = column and 2 * sum(own.count(" ") > 1 for own in column.values) > len(column.values)
    if is_prose and not (is_apart or is_ragged):
        return False
    is_sparse = len(cells) == 1 or (len(cells) == 2 and len(columns) > 3)
    if _NOTE.match(text) and not (column and any(map(_NOTE.match, column.values))):
        return is_sparse or is_ragged or (len(cells) == 2 and is_apart)
    if not is_word(text) or not (is_sparse or (is_ragged and is_apart)):
        return False
    if column is None or column.holds_figures or not column.values:
        return len(cells) == 1 or is_apart or " " in text
    if column.n_cells < _ROWS_TO_JUDGE_BY and not is_ragged:
        return is_apart
    most_words = max(len(value.split()) for value in column.values)
    return is_apart or len(text.split()) > most_words + (not is_ragged) * (1 + most_words // 2)
