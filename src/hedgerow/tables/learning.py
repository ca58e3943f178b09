"""The schema of a typed training table, with its notations and its features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.tables.features import NGrams, choose_terms, date_features
from hedgerow.tables.frames import Cells, polars_cells
from hedgerow.tables.parsing.typed_column import TypedColumn
from hedgerow.tables.schema import Column, Schema, fit_column

_CELLS_FOR_TERMS = 40_000_000
_FEWEST_TERMS, _MOST_TERMS = 50, 1000


def learn_schema(typed: Sequence[TypedColumn]) -> tuple[Schema, NDArray[Any]]:
    """And the table, encoded by it."""
    (schema, inputs), n_rows = learn_columns(typed), len(typed[0].values)
    matrix, columns = schema.encode_cells(inputs, n_rows), schema.columns
    dates = [at for at, own in enumerate(columns) if own.kind in ("date", "datetime")]
    features = list(date_features(matrix, dates))
    texts = [at for at, own in enumerate(columns) if own.kind == "text"]
    for at in texts:
        n_terms = int(
            np.clip(min(n_rows / 3, _CELLS_FOR_TERMS / n_rows), _FEWEST_TERMS, _MOST_TERMS)
        ) // len(texts)
        if terms := choose_terms(typed[at].values.drop_nulls().to_list(), max(n_terms, 20)):
            features.append(NGrams(at, terms))
    if not features:
        return schema, matrix
    del matrix
    schema = schema.with_features(features)
    return schema, schema.encode_cells(inputs, n_rows)


def learn_columns(typed: Sequence[TypedColumn]) -> tuple[Schema, list[Cells]]:
    """With no features. Also gives each column's cells."""
    inputs, columns = [], []
    for own in typed:
        is_label = own.type in ("category", "code")
        cells = polars_cells(own.values)
        inputs.append(cells._replace(kind="category") if is_label else cells)
        column = (
            Column(own.name, "text")
            if own.type == "text"
            else fit_column(own.name, inputs[-1], True)
        )
        columns.append(column if column.kind == "empty" else replace(column, notation=own.notation))
    return Schema(len(columns), tuple(columns), has_names=True), inputs
