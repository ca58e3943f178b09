"""The schema in a model file: the table's columns, and the features that are made from them."""

import typing

from hedgerow.engine.nodes import MAX_COLUMNS
from hedgerow.models.archive import Document, require, whole
from hedgerow.tables.features import CALENDAR_PARTS, CalendarParts, ElapsedDays, Feature, NGrams
from hedgerow.tables.frames import Kind
from hedgerow.tables.schema import Column, Notation, Schema

_FORMS = {CalendarParts: "calendar_parts", ElapsedDays: "elapsed_days", NGrams: "n_grams"}
_DATES = ("date", "datetime")
_CONVENTIONS = {"number": (".", ","), **dict.fromkeys(_DATES, ("dmy", "mdy", "ymd"))}


def pack_schema(schema: Schema) -> Document:
    return {
        "n_columns": schema.n_inputs,
        "has_names": schema.has_names,
        "columns": [
            {
                "name": own.name,
                "kind": own.kind,
                "levels": own.levels,
                **_pack_notation(own.notation),
            }
            for own in schema.columns[: schema.n_inputs]
        ],
        "features": [{"form": _FORMS[type(own)], **vars(own)} for own in schema.features],
    }


def _pack_notation(notation: Notation) -> Document:
    """Only a column of percentages has a `most_share`."""
    return {key: own for key, own in notation._asdict().items() if own or key != "most_share"}


def unpack_schema(stored: Document) -> Schema:
    columns = tuple(map(_unpack_column, stored["columns"]))
    n_columns, has_names = whole(stored["n_columns"], 1, MAX_COLUMNS), stored["has_names"] is True
    require(len(columns) == n_columns or not (columns or has_names), "columns are missing")
    features = (_unpack_feature(own, columns) for own in stored["features"])
    return Schema(n_columns, columns, has_names).with_features(features)


def _unpack_column(stored: Document) -> Column:
    flags = {name: stored[name] is True for name in ("has_points", "has_thousands", "keeps_case")}
    notation = Notation(
        stored["convention"],
        stored["unit"],
        **flags,
        variants=tuple(stored["variants"]),
        odd_shape=stored["odd_shape"],
        most_share=whole(stored.get("most_share", 0), 0, 2**53),
    )
    column = Column(stored["name"], stored["kind"], tuple(stored["levels"]), notation)
    require(column.kind in typing.get_args(Kind), "a column's type is unknown")
    texts = (column.name, notation.unit, notation.odd_shape, *column.levels, *notation.variants)
    require(all(type(text) is str for text in texts), "a name is not text")
    require(
        notation.convention in (None, *_CONVENTIONS.get(column.kind, ())), "a notation is unknown"
    )
    return column


def _unpack_feature(stored: Document, columns: tuple[Column, ...]) -> Feature:
    def column(key: str, kinds: tuple[str, ...]) -> int:
        index = whole(stored[key], 0, len(columns) - 1)
        require(columns[index].kind in kinds, "a feature is made from the wrong type of column")
        return index

    require(stored["form"] in _FORMS.values(), "a stage has an unknown form")
    if stored["form"] == "elapsed_days":
        return ElapsedDays(column("source", _DATES), column("end", _DATES))
    if stored["form"] == "calendar_parts":
        require(set(stored["parts"]) <= set(CALENDAR_PARTS), "a calendar part is unknown")
        return CalendarParts(column("source", _DATES), tuple(stored["parts"]))
    terms = tuple(stored["terms"])
    is_sound = all(type(term) is str and term for term in terms) and 0 < len(set(terms)) == len(
        terms
    )
    require(is_sound, "the terms are wrong")
    return NGrams(column("source", ("text",)), terms)
