"""From a table to encoded rows and their labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, counted, listed, notify
from hedgerow.tables.learning import learn_schema
from hedgerow.tables.parsing.labels import is_named_as_key
from hedgerow.tables.parsing.typed_column import TypedColumn
from hedgerow.tables.reading import Table
from hedgerow.tables.schema import Column, Schema, fit_schema
from hedgerow.trees.targets import Labels, class_labels, number_labels
from hedgerow.trees.training_data import TrainingData

TASKS = ("classification", "regression")
MOST_INFERRED_CLASSES = 10
MOST_CLASSES = 10_000
_UNUSED = {
    "identifier": "left out, as an identifier",
    "other": "left out",
    "empty": "empty, so unused",
}


class Roles(NamedTuple):
    """The columns that are not plain features, by name."""

    target: str
    time: str | None = None
    group: str | None = None
    weight: str | None = None
    ignore: Sequence[str] = ()


class Examples(NamedTuple):
    data: TrainingData
    target: Column
    times: Floats | None
    groups: Longs | None
    treatments: dict[str, str]  # what became of each of the table's columns
    notices: list[str]
    source: str | None  # the path, if there is one
    class_rows: Longs  # in the table, of which `data` may be a sample. A number has one count.
    keys: dict[str, pl.Series]  # columns that are named as identifiers are, even those left out

    @property
    def n_rows(self) -> int:
        return int(self.class_rows.sum())


def load_examples(
    table: Table,
    roles: Roles,
    task: str | None,
    export_to: str | None = None,
    reworded: Callable[[str], str] = str,
) -> Examples:
    """What is said of the table is `reworded`, for one that is only a sample."""
    if task not in (None, *TASKS):
        raise HedgerowError(f'There is no task "{task}". Choose from {listed(TASKS)}.')
    names, source = table.cells.columns, table.source.name
    target, time, group, weight = (None if own is None else table.name(own) for own in roles[:4])
    assert target is not None
    if target in (time, group, weight):
        raise HedgerowError(
            f'"{target}" is the target, and cannot also be a time, group or weight.'
        )
    left_out = set(table.named(roles.ignore)) - {target}
    if not len(table.cells):
        raise HedgerowError(
            f"There are no rows in {source}, only a header. Add the rows to learn from."
        )
    typed = {own.name: own for own in table.typed(left_out - {time, group, weight})}
    notices = table.notices(typed.values())
    aside: dict[str | None, str] = {
        **dict.fromkeys(left_out, "left out, as asked"),
        group: "groups the rows",
        weight: "weighs the rows",
        target: "the target",
    }
    for name, own in typed.items():
        if export_to and own.type == "text" and name not in aside:
            aside[name] = "left out, as free text cannot be exported"
            notices.append(f'Left out column "{name}", as free text cannot be exported.')
    features = usable([own for name, own in typed.items() if name not in aside], notices)
    try:
        if not features:
            raise HedgerowError(
                f'There is no column in {source} to predict "{target}" from. Add one.'
            )
        weights = None if weight is None else row_weights(typed[weight])
        times = None if time is None else _times(typed[time])
        is_kept = _has_value(typed[target].values)
        _leave_out(~is_kept, f'no "{target}"', notices)
        for is_unfit, what in (
            (None if weights is None else weights == 0, "a weight of 0"),
            (None if times is None else np.isnan(times), f'no "{time}"'),
        ):
            if is_unfit is not None:
                _leave_out(is_kept & is_unfit, what, notices)
                is_kept &= ~is_unfit
        column, labels = _read_target(target, typed[target].values.filter(is_kept), task)
    finally:
        notices[:] = filter(None, map(reworded, notices))
        for notice in notices:
            notify(notice)
    if not is_kept.all():
        features = [replace(own, values=own.values.filter(is_kept)) for own in features]
    data = TrainingData(
        *learn_schema(features), labels, None if weights is None else weights[is_kept]
    )
    used = _treatments(data.schema, typed)
    treatments = {
        name: aside.get(name) or reworded(_UNUSED.get(typed[name].type) or used[name])
        for name in names
    }
    return Examples(
        data,
        replace(column, notation=typed[target].notation),
        None if times is None else times[is_kept],
        None if group is None else group_numbers(typed[group].values.filter(is_kept)),
        treatments,
        notices,
        None if table.source.format == "frame" else source,
        np.bincount(data.targets) if labels.outcome.classes else np.array([data.n_rows]),
        {
            name: table.cells.get_column(name).alias("").filter(is_kept)
            for name in names
            if is_named_as_key(name) and name not in (target, time, group, weight)
        },
    )


def row_weights(column: TypedColumn) -> Floats:
    weights = (
        column.values.cast(pl.Float64).to_numpy()
        if column.values.dtype.is_numeric()
        else np.array([np.nan])
    )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise HedgerowError(
            f'The weight "{column.name}" must be a number of 0 or more in every row, not all 0.'
        )
    return np.asarray(weights)


def _times(column: TypedColumn) -> Floats:
    if not (column.values.dtype.is_numeric() or column.values.dtype.is_temporal()):
        raise HedgerowError(
            f'The time "{column.name}" holds no dates or numbers. Choose another --time, or give '
            f'--type "{column.name}=date".'
        )
    return column.values.to_physical().cast(pl.Float64).to_numpy()


def group_numbers(values: pl.Series) -> Longs:
    """Rows with no group are one more group."""
    return values.cast(pl.String).rank("dense").fill_null(0).to_numpy().astype(np.int64)


def _has_value(values: pl.Series) -> NDArray[np.bool_]:
    return (
        (values.fill_nan(None) if values.dtype.is_float() else values)
        .is_not_null()
        .to_numpy(writable=True)
    )


def _leave_out(is_left_out: NDArray[np.bool_], what: str, notices: list[str]) -> None:
    if is_left_out.any() and not is_left_out.all():
        notices.append(f"Left out {counted(int(is_left_out.sum()), 'row')} with {what}.")


def _treatments(schema: Schema, typed: dict[str, TypedColumn]) -> dict[str, str]:
    n_from, treatments = Counter(schema.sources), {}
    for index, name in enumerate(schema.names):
        column, levels, n_made = typed[name], schema.columns[index].levels, n_from[index] - 1
        words = f"{column.type}, {counted(len(levels), 'level')}" if levels else column.type
        words += f", with {counted(n_made, 'feature')} made from it" if n_made else ""
        n_gaps = column.values.null_count()
        treatments[name] = words + (f", missing in {counted(n_gaps, 'row')}" if n_gaps else "")
    return treatments


def usable(columns: Sequence[TypedColumn], notices: list[str]) -> list[TypedColumn]:
    for column in columns:
        name, dtype = column.name, column.values.dtype
        if column.type == "identifier":
            kind = "number" if dtype.is_numeric() else "category"
            notices.append(
                f'Left out column "{name}", an identifier. To use it, give --type "{name}={kind}".'
            )
        elif column.type == "other":
            notices.append(f'Left out column "{name}", which holds {dtype}. To use it, flatten it.')
    return [column for column in columns if column.type not in ("identifier", "other")]


def _read_target(name: str, values: pl.Series, task: str | None) -> tuple[Column, Labels]:
    if values.is_empty():
        raise HedgerowError(f'The target "{name}" is empty in every row. Choose another column.')
    schema, numbers = fit_schema(
        values.cast(pl.Categorical if values.dtype == pl.String else values.dtype).to_frame(name)
    )
    column = schema.column(0)
    if column.kind in ("date", "datetime", "duration"):
        raise HedgerowError(
            f'The target "{name}" holds dates or times. Convert it to a number, such as days.'
        )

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
        return column, number_labels(y, name)
    if n_values > min(MOST_CLASSES, max(2, len(y) // 2)):
        raise HedgerowError(
            f'The target "{name}" has {n_values:,} different values in {len(y):,} rows, too many '
            "for classes. Choose another target or, if it holds numbers, --task regression."
        )
    return column, class_labels(y, name)
