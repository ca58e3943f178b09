"""From a file or a frame to encoded rows and their labels."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.errors import HedgerowError, counted, listed, notify, suggestion
from hedgerow.tables.frames import column_names, select_columns
from hedgerow.tables.reading import read_cells, with_types
from hedgerow.tables.schema import Matrix, Schema, fit_schema
from hedgerow.trees.targets import Labels, class_labels, number_labels

TASKS = ("classification", "regression")
MOST_INFERRED_CLASSES = 10
MOST_CLASSES = 10_000


class Examples(NamedTuple):
    schema: Schema
    matrix: Matrix
    labels: Labels


def load_examples(data: Any, target: str, task: str | None, ignore: Sequence[str]) -> Examples:
    if task not in (None, *TASKS):
        raise HedgerowError(f'There is no task "{task}". Choose from {listed(TASKS)}.')
    is_file = isinstance(data, str | os.PathLike)
    table, source = (read_cells(data), str(data)) if is_file else (data, "the table")
    names = column_names(table)
    if names is None:
        raise HedgerowError(
            "train takes a path, or a pandas or polars frame whose column names are text."
        )
    left_out = {
        name for entry in ignore for name in ([entry] if entry in names else entry.split(","))
    }
    for name in (target, *sorted(left_out)):
        if name not in names:
            hint = suggestion(name, names) or f" Its columns are {listed(names)}."
            raise HedgerowError(f'No column "{name}" in {source}.{hint}')
    if is_file and "" in names:
        notify("Left out the first column, which has no name and is taken for row labels.")
        left_out.add("")
    features = [name for name in names if name != target and name not in left_out]
    if not features:
        raise HedgerowError(f'There is no column in {source} to predict "{target}" from. Add one.')
    if not len(table):
        raise HedgerowError(
            f"There are no rows in {source}, only a header. Add the rows to learn from."
        )
    if is_file:
        table = with_types(table, frozenset(left_out - {target}))

    has_target, labels = _read_target(select_columns(table, [target]), target, task)
    schema, matrix = fit_schema(select_columns(table, features))
    return Examples(schema, matrix if has_target.all() else matrix[has_target], labels)


def _read_target(frame: Any, name: str, task: str | None) -> tuple[NDArray[np.bool_], Labels]:
    schema, encoded = fit_schema(frame)
    column, has_target = schema.column(0), ~np.isnan(encoded[:, 0])
    numbers = encoded[has_target]
    if not len(numbers):
        raise HedgerowError(f'The target "{name}" is empty in every row. Choose another column.')
    if column.kind in ("date", "datetime", "duration"):
        raise HedgerowError(
            f'The target "{name}" holds dates or times. Convert it to a number, such as days.'
        )
    if len(numbers) < len(has_target):
        notify(f'Left out {counted(len(has_target) - len(numbers), "row")} with no "{name}".')

    is_whole = bool((np.abs(numbers) < 2**53).all() and (numbers == np.round(numbers)).all())
    if column.kind == "category":
        y = np.array(column.levels, dtype=object)[numbers.astype(np.intp)]
    else:
        y = numbers.astype(bool if column.kind == "boolean" else np.int64 if is_whole else float)
    n_values = len(np.unique(numbers))
    if n_values == 1:
        raise HedgerowError(
            f'The target "{name}" has only one value, "{y[0, 0]}", so there is nothing to learn. '
            "Add rows with other outcomes, or choose another target."
        )
    if task is None:
        has_few_values = is_whole and n_values <= min(MOST_INFERRED_CLASSES, max(2, len(y) // 2))
        task = TASKS[0] if column.kind != "number" or has_few_values else TASKS[1]
    if task == "regression":
        if column.kind == "category":
            raise HedgerowError(
                f'The target "{name}" holds text, such as "{y[0, 0]}". Use --task classification.'
            )
        return has_target, number_labels(y, name)
    if n_values > min(MOST_CLASSES, max(2, len(y) // 2)):
        raise HedgerowError(
            f'The target "{name}" has {n_values:,} different values in {len(y):,} rows, too many '
            "for classes. Choose another target or, if it holds numbers, --task regression."
        )
    return has_target, class_labels(y, name)
