"""The `export` verb: a model with its preprocessing, for another runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hedgerow.errors import HedgerowError, chosen, needs_extra, notify
from hedgerow.files import PathLike, check_outputs, whole_file
from hedgerow.storage import OfPicturesError, open_image_model, open_model

TARGETS = ("onnx", "sql")


def export(
    model: Any,
    to: str | None = None,
    *,
    out: PathLike | None = None,
    table: str | None = None,
    dialect: str | None = None,
    carry: str | Sequence[str] = (),
    readable: bool = False,
) -> str | bytes:
    """The text of a query or the bytes of an ONNX file, which also go to `out` if it is given.

    `model` is a model file, a `Model` or a fitted estimator. A query reads `table`, and repeats
    its columns in `carry`. With `readable`, the small model beside the winner is exported.
    """
    suffix = Path(out or "").suffix[1:].lower()
    if to is None and suffix not in TARGETS:
        raise HedgerowError("Give --to onnx or --to sql.")
    to = chosen("--to", to or suffix, TARGETS)
    check_outputs([out], model)
    try:
        content = _of_a_table(model, to, table, dialect, carry, readable)
    except OfPicturesError:
        if to != "onnx":
            raise HedgerowError("A model of pictures can be exported only --to onnx.") from None
        content = open_image_model(model).to_onnx()
    if out is not None:
        with whole_file(out) as file:
            file.write(content.encode() if isinstance(content, str) else content)
    return content


def _of_a_table(
    model: Any,
    to: str,
    table: str | None,
    dialect: str | None,
    carry: str | Sequence[str],
    readable: bool,
) -> str | bytes:
    pipeline, trained = open_model(model)
    if readable:
        if trained is None:
            raise HedgerowError("Only a model from train has a readable one. Leave out --readable.")
        pipeline = trained.readable_pipeline
    content: str | bytes
    if to == "onnx":
        if table or dialect or carry:
            raise HedgerowError("--table, --dialect and --carry are for --to sql. Leave them out.")
        with needs_extra("onnx"):
            from hedgerow.exports.onnx.writing import onnx_bytes
        content = onnx_bytes(pipeline)
        if pipeline.holds_rows:
            notify("The export holds training rows. Guard it as you do the data.")
    else:
        from hedgerow.exports.sql.dialects import DIALECTS
        from hedgerow.exports.sql.writing import sql_text

        own = DIALECTS[
            chosen("--dialect", (dialect or "duckdb").lower().replace("gresql", "gres"), DIALECTS)
        ]
        content = sql_text(
            pipeline, own, table or "data", [carry] if isinstance(carry, str) else carry
        )
    for column in pipeline.schema.columns:
        if column.notation.odd_shape and (to == "sql" or column.kind != "number"):
            notify(
                f'Column "{column.name}" was written like "{column.notation.odd_shape}". The '
                "export stops at such text. Give it typed values, as hedgerow.read_table does."
            )
    return content
