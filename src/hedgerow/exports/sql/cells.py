"""Reading a table's cell, whether the engine holds it typed or as the training file's text."""

from hedgerow.exports.levels import LevelKeys
from hedgerow.exports.sql.dialects import Dialect
from hedgerow.exports.sql.query import Part, Query
from hedgerow.tables.parsing.small_types import TRUTH_MEANINGS
from hedgerow.tables.schema import Column, Notation
from hedgerow.tables.values import GAP_WORDS

_COMMON_GAPS = ("", "na", "n/a", "nan", "null", "none", "?", "-")


def level_key(query: Query, cell: str, keys: LevelKeys) -> list[Part]:
    dialect, steps = query.dialect, keys.steps
    text = f"CAST({cell} AS TEXT)"
    text = dialect.trimmed(text) if steps.trims else text
    parts: list[Part] = [
        dialect.lowered(text, all(map(str.isascii, keys.codes))) if steps.lowers else text
    ]
    for template in dialect.tidying(steps):
        earlier = query.add(parts)
        parts = list(query.fill(template, *[earlier] * template.count("{}")).parts)
    return parts


def as_number(dialect: Dialect, cell: str, column: Column, is_brief: bool) -> str:
    """Text that cannot be read stops the query, since `predict` might have read it."""
    text = dialect.trimmed(f"CAST({cell} AS TEXT)")
    word, notation = dialect.lowered(text), column.notation
    kind = {"datetime": "date", "duration": "time"}.get(column.kind, column.kind)
    message = dialect.text(f'Column "{column.name}" has text that is not a plain {kind}: ')
    failure = dialect.failure(f"{message} || {text}")
    if kind == "boolean":
        true, false = (
            dialect.members([own for own, meant in TRUTH_MEANINGS.items() if meant == truth])
            for truth in (True, False)
        )
        value = (
            f"CASE WHEN {word} IN {true} THEN {dialect.number(1.0)} "
            f"WHEN {word} IN {false} THEN {dialect.number(0.0)} ELSE {failure} END"
        )
    elif kind == "date":
        order = notation.convention
        iso = dialect.to_iso(text, order) if order in ("dmy", "mdy") else text
        value = dialect.to_instant(iso, failure)
    elif kind == "time":
        seconds = dialect.to_number(text, failure)
        if notation.unit != "s":
            seconds = f"CASE WHEN {dialect.is_text(cell)} THEN {failure} ELSE {seconds} END"
        is_clock = f"{text} LIKE '%:%' OR {text} LIKE '% day%'"
        value = f"CASE WHEN {is_clock} THEN {dialect.to_duration(text, failure)} ELSE {seconds} END"
    else:
        digits = word if notation.unit else text  # only a unit has a letter case that matters
        parsed = dialect.to_number(_plain_digits(dialect, digits, notation), failure)
        if notation.has_shares:  # a bare 12 could be 12% or 1200%
            is_sure = f"{word} LIKE '%!%%' ESCAPE '!' OR abs({parsed}) <= 1"
            parsed = f"CASE WHEN {is_sure} THEN {parsed} ELSE {failure} END"
        typed = f"CAST({cell} AS {dialect.double})"
        value = f"CASE WHEN {dialect.is_text(cell)} THEN {parsed} ELSE {typed} END"
    gaps = sorted({*(_COMMON_GAPS if is_brief else GAP_WORDS), *notation.gap_words})
    return f"CASE WHEN NOT {word} IN {dialect.members(gaps)} THEN {value} END"


def _plain_digits(dialect: Dialect, text: str, notation: Notation) -> str:
    def replaced(text: str, old: str, new: str = "") -> str:
        return f"replace({text}, {dialect.text(old)}, {dialect.text(new)})"

    has_comma = notation.convention == ","
    if notation.unit:
        text = replaced(replaced(text, " "), notation.unit, "e-2" * notation.has_shares)
    if notation.unit or notation.has_thousands:  # accountants write a loss in brackets
        text = replaced(replaced(text, "(", "-"), ")")
    if notation.has_thousands:
        mark, point = (".", ",") if has_comma else (",", ".")
        digits = f"ltrim({text}, '+-') || '{point}'"
        is_grouped = dialect.is_grouped(digits, mark, point)
        text = f"CASE WHEN {is_grouped} THEN {replaced(text, mark)} ELSE {text} END"
    return replaced(text, ",", ".") if has_comma else text
