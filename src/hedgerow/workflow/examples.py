"""From a table to encoded rows and their labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.errors import HedgerowError, counted, listed, notify
from hedgerow.tables.learning import learn_schema
from hedgerow.tables.parsing.typed_column import TypedColumn
from hedgerow.tables.reading import Table
from hedgerow.tables.schema import Matrix, Schema, fit_schema
from hedgerow.trees.targets import Labels, class_labels, number_labels

TASKS = ("classification", "regression")
MOST_INFERRED_CLASSES = 10
MOST_CLASSES = 10_000


class Examples(NamedTuple):
    schema: Schema
    matrix: Matrix
    labels: Labels


def load_examples(table: Table, target: str, task: str | None, ignore: Sequence[str]) -> Examples:
    if task not in (None, *TASKS):
        raise HedgerowError(f'There is no task "{task}". Choose from {listed(TASKS)}.')
    names, source, target = table.cells.columns, table.source.name, table.name(target)
    ignored = (
        name for entry in ignore for name in ([entry] if entry in names else entry.split(","))
    )
    left_out = set(map(table.name, ignored)) - {target}
    if not len(table.cells):
        raise HedgerowError(
            f"There are no rows in {source}, only a header. Add the rows to learn from."
        )
    typed = table.typed(left_out)
    for notice in table.notices(typed):
        notify(notice)
    outcome = next(own.values for own in typed if own.name == target)
    features = _usable([own for own in typed if own.name != target])
    if not features:
        raise HedgerowError(f'There is no column in {source} to predict "{target}" from. Add one.')

    has_target, labels = _read_target(target, outcome, task)
    if not has_target.all():
        features = [replace(own, values=own.values.filter(has_target)) for own in features]
    return Examples(*learn_schema(features), labels)


def _usable(columns: Sequence[TypedColumn]) -> list[TypedColumn]:
    for column in columns:
        name, dtype = column.name, column.values.dtype
        if column.type == "identifier":
            kind = "number" if dtype.is_numeric() else "category"
            notify(
                f'Left out column "{name}", an identifier. To use it, give --type "{name}={kind}".'
            )
        elif column.type == "other":
            notify(f'Left out column "{name}", which holds {dtype}. To use it, flatten it.')
    return [column for column in columns if column.type not in ("identifier", "other")]


def _read_target(
    name: str, values: pl.Series, task: str | None
) -> tuple[NDArray[np.bool_], Labels]:
    schema, encoded = fit_schema(
        values.cast(pl.Categorical if values.dtype == pl.String else values.dtype).to_frame(name)
    )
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
