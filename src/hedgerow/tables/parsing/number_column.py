"""Deciding whether a column that is mostly numbers is one of numbers, and reading it."""

import itertools
import math
from typing import cast

import polars as pl

from hedgerow.errors import listed
from hedgerow.tables.parsing.cells import sample
from hedgerow.tables.parsing.conventions import settle
from hedgerow.tables.parsing.labels import text_role
from hedgerow.tables.parsing.numbers import Numbers, are_points, is_currency
from hedgerow.tables.parsing.strays import FEW_WORDS, RARE, SOME, Strays
from hedgerow.tables.parsing.typed_column import Draft, TypedColumn
from hedgerow.tables.schema import Notation

_FEW_VALUES = 10
_LETTERED_CODE = r"^([A-Za-z]+[-/]?\d+\w*|\d+[A-Z]+\d*|\d+[a-j])$"
_LIST = r"^\d+(,\s?\d+){2,}$"


def number_column(draft: Draft, numbers: Numbers, hint: str | None) -> TypedColumn | None:
    """`hint` is the decimal mark of the file's other columns."""
    units = _units(numbers)
    words = [unit for unit in units if unit != "%" and not is_currency(unit)]
    values = numbers.values(numbers.evidence.suited[0], units)
    strays = Strays(draft.cells, values)
    if not draft.asked:
        if not _are_numbers(draft, numbers, values, strays, bool(words)):
            return None
        if len(units) > 1:
            raise draft.error(
                f"mixes {listed(sorted(units))}. Convert it to one unit, or give "
                f"{draft.option('number')} to take the numbers as they are."
            )
    mark = settle(draft.name, numbers, draft.source, hint)
    has_points = "%" in units and are_points(numbers.values(mark or ".", set()))
    if has_points or (mark or ".") != numbers.evidence.suited[0]:
        values = numbers.values(mark or ".", units, has_points)
    doubtful = numbers.evidence.doubtful or ""
    if "," in doubtful and not (
        numbers.evidence.proven or draft.source.options.decimal or hint or units
    ):
        draft.notices.append(
            f'has commas, as in "{doubtful}", read as thousands. --decimal changes that.'
        )
    if numbers.evidence.clash:
        draft.notices.append(f"has both decimal marks, as in {listed(numbers.evidence.clash)}.")
    if words:
        draft.notices.append(f"is read as numbers, without its unit {listed(words)}.")
    draft.make_gaps(strays, "a number")
    mark = mark or ("." if values.dtype.is_float() else None)
    unit = min(units) if len(units) == 1 else ""
    notation = Notation(mark, unit, has_points, numbers.has_thousands(mark))
    if notation.has_shares:
        largest = cast(float, values.filter(values.is_finite()).abs().max() or 0)
        notation = notation._replace(most_share=max(1, math.ceil(min(2 * largest, 1e9))))
    return draft.finish(values, notation)


def _units(numbers: Numbers) -> set[str]:
    """A word is a unit only beside most of the numbers: one "5 approx" is a stray."""
    n_numbers = numbers.plain.count() + sum(numbers.units.values())
    return {
        unit
        for unit, count in itertools.islice(numbers.units.items(), 20)
        if unit == "%" or is_currency(unit) or count >= 0.9 * n_numbers
    }


def _are_numbers(
    draft: Draft, numbers: Numbers, values: pl.Series, strays: Strays, has_unit: bool
) -> bool:
    """Codes are not, and nor are a few numbers among words, as in 2, 3, 4, "more"."""
    if strays.share <= 0.5 and numbers.are_codes:
        return False
    is_whole = values.dtype.is_integer()
    if numbers.is_plain and (draft.source.is_untyped or not is_whole):
        return True
    is_varied = not is_whole or sample(values).n_unique() > _FEW_VALUES
    if numbers.is_plain:
        if is_varied and text_role(draft.cells) == "category":
            draft.notices.append(
                "holds whole numbers that were stored as text, and is read as codes. "
                f"For numbers, give {draft.option('number')}."
            )
        return False
    if not strays.n_rows:
        return bool(values.is_finite().any()) and (is_varied or not has_unit)
    is_lettered = strays.texts.str.contains(_LETTERED_CODE)
    are_codes = is_lettered.sum() >= FEW_WORDS or (is_lettered.all() and strays.n_rows >= FEW_WORDS)
    are_alike = strays.texts.str.contains(_LIST).any() or (is_whole and are_codes)
    are_markers = len(strays.texts) <= FEW_WORDS and values.n_unique() > _FEW_VALUES
    are_few = strays.share <= (SOME if is_varied else RARE)
    if not are_alike and (are_few or are_markers):
        return True
    if strays.share <= 0.5:
        draft.keep_as_labels(strays, "number")
    return False
