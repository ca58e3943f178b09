"""The `predict` verb: the input's rows, each with its prediction."""

import os
from typing import Any

import polars as pl

from hedgerow.errors import HedgerowError, counted, notify
from hedgerow.files import PathLike, check_writable
from hedgerow.models.pipeline import Pipeline
from hedgerow.storage import load_pipeline
from hedgerow.tables.frames import is_frame
from hedgerow.tables.reading import TextCells, read_cells
from hedgerow.tables.schema import Schema
from hedgerow.tables.text_types import as_trained, plainly_typed
from hedgerow.tables.values import level_text
from hedgerow.tables.writing import SEPARATORS, table_format, write_table


def predict(model: Any, data: Any, *, out: PathLike | None = None, jobs: int | None = None) -> Any:
    """The rows of a file or a frame, plus `prediction` and a `probability_<class>` for each class.

    `model` is a model file, a `Model` or a fitted estimator. The result is a polars frame, or
    a pandas frame for pandas input, and is also written to `out` if that is given.
    """
    if out is not None:
        check_writable(out, model, data)
    is_text_output = out is not None and table_format(out) in SEPARATORS
    table, answers = _score(model, data, jobs)
    result = _with_columns(_with_plain_types(table), answers)
    if out is not None:
        written = _with_columns(table, answers) if is_text_output else result
        write_table(_as_polars(written), out)
    return result


def predict_as_written(model: Any, data: Any, jobs: int | None = None) -> Any:
    """Like `predict`, but a text file's cells stay text, exactly as they were written."""
    return _with_columns(*_score(model, data, jobs))


def _score(model: Any, data: Any, jobs: int | None) -> tuple[Any, dict[str, Any]]:
    if jobs == 0:
        raise HedgerowError("jobs must be other than 0.")
    pipeline = load_pipeline(model) if isinstance(model, str | os.PathLike) else model.pipeline
    is_file = isinstance(data, str | os.PathLike)
    table = read_cells(data) if is_file else data
    if not is_frame(table):
        raise HedgerowError("predict takes a path, or a pandas or polars frame.")
    schema = pipeline.schema
    try:
        rows = _as_trained(table, schema) if isinstance(table, TextCells) else table
        matrix = schema.encode(rows)
    except HedgerowError as error:
        raise HedgerowError(f"{data}: {error}") if is_file else error from None
    for name, count in schema.count_new_levels(rows).items():
        notify(
            f'Column "{name}" has a level that training never saw in {counted(count, "row")}, '
            "scored as missing."
        )
    answers = _answer_columns(pipeline, pipeline.answers(matrix, jobs))
    for name, kept_as in _renamed(table, answers).items():
        notify(f'The input already has a column "{name}", which is kept as "{kept_as}".')
    return table, answers


def _as_polars(table: Any) -> pl.DataFrame:
    try:
        return pl.DataFrame(table)
    except (ImportError, TypeError, ValueError) as error:
        raise HedgerowError(f"Cannot write this pandas frame: {error}. Leave out `out`.") from error


def _with_plain_types(table: Any) -> Any:
    if not isinstance(table, TextCells):
        return table
    pairs = ((own, plainly_typed(own)) for own in table.iter_columns())
    return pl.DataFrame([own if typed is None else typed for own, typed in pairs])


def _as_trained(cells: TextCells, schema: Schema) -> pl.DataFrame:
    """A header that differs from the model's only in letter case is the same header."""
    if not schema.has_names:
        return cells
    by_name = {column.name: column for column in schema.columns}
    absent = {
        name.strip().casefold(): own for name, own in by_name.items() if name not in cells.schema
    }
    columns = []
    for own in cells.iter_columns():
        column = by_name.get(own.name) or absent.pop(own.name.casefold(), None)
        columns.append(as_trained(own, column).alias(column.name) if column else own)
    return pl.DataFrame(columns)


def _answer_columns(pipeline: Pipeline, answers: Any) -> dict[str, Any]:
    outcome, columns = pipeline.outcome, {}
    decisions = pipeline.decide(answers).reshape(len(answers), outcome.n_outputs)
    for index, shares in enumerate(outcome.by_output(answers)):
        suffix = f"_{index}" if outcome.n_outputs > 1 else ""
        columns[f"prediction{suffix}"] = decisions[:, index]
        for code, label in enumerate(outcome.classes[index] if outcome.classes else ()):
            columns[f"probability{suffix}_{level_text(label)}"] = shares[:, code]
    return columns


def _renamed(table: Any, added: dict[str, Any]) -> dict[str, str]:
    taken, renamed = {*table.columns, *added}, {}
    for name in added.keys() & set(table.columns):
        renamed[name] = name
        while renamed[name] in taken:
            renamed[name] = f"input_{renamed[name]}"
    return renamed


def _with_columns(table: Any, added: dict[str, Any]) -> Any:
    renamed = _renamed(table, added)
    if not isinstance(table, pl.DataFrame):
        return table.rename(columns=renamed).assign(**added)
    kept = [own.alias(renamed.get(own.name, own.name)) for own in table.iter_columns()]
    new = [
        pl.Series(name, own.tolist() if own.dtype == object else own) for name, own in added.items()
    ]
    return pl.DataFrame([*kept, *new])
