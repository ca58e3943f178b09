"""Notices for a column of labels that looks like something else."""

from collections.abc import Iterator

from hedgerow.tables.parsing.cells import sample
from hedgerow.tables.parsing.typed_column import Draft

_FEW_VALUES = 10
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = rf"(?i)^\s*({_MONTH}[-. ]+\d|\d\d?[-. ]{_MONTH}|\d{{1,4}}([-/]\d\d?[-/]|\.\d\d?\.)\d\d)"
_AMOUNT = r"^\s*[-+]?[\d,.]*\d[.,]\d+ ?\p{L}{1,4}\s*$"
_TOTALS = ["Total", "TOTAL", "Totals", "Subtotal", "Grand Total", "Grand total", "Summe", "Gesamt"]


def near_misses(draft: Draft) -> Iterator[str]:
    probe = sample(draft.cells).unique().sort()
    if len(probe) > _FEW_VALUES:
        for pattern, what, remedy in (
            (_DATE, "dates", f"Try {draft.option('date')}, or write them as 2024-01-31"),
            (_AMOUNT, "amounts in several units", "Convert them to one unit, with a sign"),
        ):
            if len(alike := probe.filter(probe.str.contains(pattern))) >= 0.9 * len(probe):
                example = alike[0][:60]
                yield f'looks like {what}, such as "{example}", and is read as labels. {remedy}.'
    if draft.source.is_untyped:
        rows = draft.cells.is_in(_TOTALS).arg_true()
        if 0 < len(rows) <= max(1, len(draft.cells) // 20):
            yield (
                f'has "{draft.cells[rows[0]]}" in {draft.place(rows[0])}, which is kept as data. '
                "If it is a row of totals, remove it."
            )
