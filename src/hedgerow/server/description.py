"""The OpenAPI description of a model's routes."""

import math
from typing import Any

import numpy as np

import hedgerow
from hedgerow.report.words import cell_text
from hedgerow.server.bodies import MOST_BYTES, MOST_EXPLAINED_ROWS, MOST_ROWS
from hedgerow.tables.records import expected
from hedgerow.tables.schema import Column
from hedgerow.tables.values import from_number
from hedgerow.workflow.answering import Answerer

Json = dict[str, Any]

_MOST_LEVELS_SHOWN = 500
_TYPES = {"number": ["number", "string"], "boolean": ["boolean", "string"], "text": ["string"]}
_NUMBER, _TEXT = {"type": "number"}, {"type": "string"}


def describe(answerer: Answerer, needs_token: bool) -> Json:
    model, outcome = answerer.model, answerer.pipeline.outcome
    level = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
    paths = {
        "/predict": _post(
            "Predict for each row.",
            MOST_ROWS,
            {"level": level} if model and model.errors else {},
            _reply(answerer),
        ),
        "/health": _get("Whether the model is ready.", "application/json", security=[]),
        "/metrics": _get("Counts and timings, for Prometheus.", "text/plain"),
    }
    if model:
        paths["/explain"] = _post(
            "Predict for each row, and give its main reasons.",
            MOST_EXPLAINED_ROWS,
            {"reasons": {"type": "integer", "minimum": 1, "maximum": 50, "default": 3}},
            _reply(answerer) | {"explanations": _list(_explanation())},
        )
    problem = _object(detail=_TEXT, row={"type": "integer"}, column={"type": ["string", "null"]})
    return {
        "openapi": "3.1.0",
        "info": {
            "title": f"Predict {outcome.name}" if outcome.name else "Predict",
            "version": answerer.name,
            "description": f"Served by hedgerow {hedgerow.__version__}. "
            f"A body may have {MOST_BYTES:,} bytes.",
        },
        "paths": paths,
        "components": {
            "schemas": {"Row": _row(answerer), "Problem": problem},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if needs_token else [],
    }


def _row(answerer: Answerer) -> Json:
    """The columns that matter most come first."""
    model, columns = answerer.model, answerer.reader.columns
    shares = model.record.importances if model else {}
    ranked = sorted(columns, key=lambda own: -shares.get(own.name, 0))
    row = _object(**{own.name: _cell(own) for own in ranked})
    row["required"] = [own.name for own in ranked]
    if model:
        middles = np.sort(model.typical, axis=0)[len(model.typical) // 2].tolist()
        row["examples"] = [
            {own.name: _example(own, cell) for own, cell in zip(columns, middles, strict=False)}
        ]
    return row


def _cell(column: Column) -> Json:
    types = _TYPES.get(column.kind, ["string", "number", "boolean"])
    cell = {"type": [*types, "null"], "description": expected(column), "x-kind": column.kind}
    # Not an enum, since a new level is allowed.
    return cell | ({"examples": column.levels[:_MOST_LEVELS_SHOWN]} if column.levels else {})


def _example(column: Column, cell: float) -> Any:
    if not math.isfinite(cell) or column.kind == "text":
        return None
    if column.kind in ("category", "date", "datetime"):
        return cell_text(column, cell).removesuffix(" UTC")
    return from_number(int(cell) if cell.is_integer() else cell, column.kind)


def _reply(answerer: Answerer) -> Json:
    is_single = answerer.pipeline.outcome.n_outputs == 1
    one = {"enum": answerer.classes[0]} if answerer.classes else _NUMBER
    if answerer.classes:
        own = {"probabilities": _list(_list(_NUMBER)), "classes": {"type": "array"}}
    else:
        own = {"probabilities": {"type": "null"}, "lower": _list(_NUMBER), "upper": _list(_NUMBER)}
    predictions = _list(one if is_single else {"type": "array"})
    return {"predictions": predictions, **own, "notices": _list(_TEXT), "model": _TEXT}


def _explanation() -> Json:
    return _object(
        prediction={},
        probability={"type": ["number", "null"]},
        usual=_NUMBER,
        reasons=_list(_object(column=_TEXT, value=_TEXT, effect=_NUMBER)),
        others=_NUMBER,
    )


def _post(summary: str, most_rows: int, options: Json, reply: Json) -> Json:
    rows = _list({"$ref": "#/components/schemas/Row"}) | {"maxItems": most_rows}
    question = _object(rows=rows, **options) | {"required": ["rows"]}
    responses = {
        "200": {"description": "An answer for each row, in order.", **_content(_object(**reply))},
        "4XX": {"description": "The cause.", **_content({"$ref": "#/components/schemas/Problem"})},
    }
    body = {"required": True, **_content(question)}
    return {"post": {"summary": summary, "requestBody": body, "responses": responses}}


def _get(summary: str, media_type: str, **others: Any) -> Json:
    responses = {"200": {"description": summary, "content": {media_type: {}}}}
    return {"get": {"summary": summary, "responses": responses, **others}}


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}
