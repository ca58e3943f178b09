"""Reading a table's cell, whether the engine holds it typed or as the training file's text."""

from hedgerow.exports.levels import LevelKeys
from hedgerow.exports.sql.dialects import Dialect
from hedgerow.tables.parsing.small_types import TRUTH_MEANINGS
from hedgerow.tables.schema import Column, Notation

_COMMON_GAPS = ["", "na", "n/a", "nan", "null", "none", "?", "-"]


def level_key(dialect: Dialect, cell: str, keys: LevelKeys) -> str:
    text = f"CAST({cell} AS TEXT)"
    text = f"trim({text})" if keys.trims else text
    return dialect.lowered(text, all(map(str.isascii, keys.codes))) if keys.lowers else text


def as_number(dialect: Dialect, cell: str, column: Column) -> str:
    """Text that cannot be read stops the query, since `predict` might have read it."""
    text = f"trim(CAST({cell} AS TEXT))"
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
        value = dialect.to_duration(text, failure)
    else:
        value = f"CAST({cell} AS {dialect.double})"
        plain = _plain_digits(dialect, word, notation)
        if plain != word or dialect.name == "sqlite":
            parsed = dialect.to_number(plain, failure)
            value = f"CASE WHEN {dialect.is_text(cell)} THEN {parsed} ELSE {value} END"
    gaps = _COMMON_GAPS + [own.strip(" ").encode().lower().decode() for own in notation.variants]
    return f"CASE WHEN NOT {word} IN {dialect.members(gaps)} THEN {value} END"


def _plain_digits(dialect: Dialect, text: str, notation: Notation) -> str:
    def replaced(text: str, old: str, new: str = "") -> str:
        return f"replace({text}, {dialect.text(old)}, {dialect.text(new)})"

    has_comma = notation.convention == ","
    if notation.unit:
        is_share = notation.unit == "%" and not notation.has_points
        text = replaced(replaced(text, " "), notation.unit, "e-2" * is_share)
    if notation.has_thousands:
        mark, point = (".", ",") if has_comma else (",", ".")
        is_grouped = f"{text} || '{point}' LIKE '%{mark}___{point}%'"
        text = f"CASE WHEN {is_grouped} THEN {replaced(text, mark)} ELSE {text} END"
    return replaced(text, ",", ".") if has_comma else text
