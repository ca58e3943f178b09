"""What an export must know of a column's text: its words for a gap, and spellings beyond it."""

import re

import polars as pl

from hedgerow.tables.parsing.cells import sample
from hedgerow.tables.schema import Notation
from hedgerow.tables.values import GAP_WORDS

_CLOCK = r"\d+:\d\d(:\d\d(\.\d+)?)?"
_DAY = r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}"
_PORTABLE = {
    "date": rf"({_DAY})([ t]{_CLOCK}(z|[-+]\d\d:\d\d)?)?",
    "time": rf"{_CLOCK}|[\d.]+",
    "number": r"[-+]?[\d.,]+(e[-+]?\d+)?",
}
_CELLS_SEEN = 100


def with_spellings(
    notation: Notation, kind: str, cells: pl.Series, values: pl.Series, markers: tuple[str, ...]
) -> Notation:
    if values.null_count() > cells.null_count():
        unread = cells.filter(values.is_null()).drop_nulls().unique().head(_CELLS_SEEN)
        words = {own for own in unread if own.strip().lower() in GAP_WORDS}
        notation = notation._replace(variants=tuple(sorted({*markers, *words})))
        cells = cells.filter(values.is_not_null())
    texts = sample(cells).head(_CELLS_SEEN).to_list() if kind in _PORTABLE else []
    for text in texts:
        plain = text.strip().lower()
        if notation.unit or notation.has_thousands:
            plain = re.sub(r"[()]", "", plain.replace(" ", "") if notation.unit else plain)
        if not re.fullmatch(_PORTABLE[kind], plain.replace(notation.unit, "")):
            return notation._replace(odd_shape=re.sub(r"\d", "9", text.strip()[:40]))
    return notation
