"""What a sample cannot tell: every level of each category, and how many rows each class has."""

import collections
import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.distributed.cluster import Cluster
from hedgerow.distributed.encoding import Encoder
from hedgerow.distributed.lockers import Shared, cancellation_check
from hedgerow.distributed.pieces import Piece, Pieces
from hedgerow.engine.arrays import Longs
from hedgerow.tables.parsing.remembered import Findings
from hedgerow.tables.schema import Column, Schema
from hedgerow.tables.spellings import appearance, label_key

MOST_LEVELS = 300_000


class Survey(NamedTuple):
    class_rows: Longs  # or one count, for a number
    new_levels: dict[str, collections.Counter[str]]
    findings: Findings

    def plus(self, later: "Survey") -> "Survey":
        self.findings.merge(later.findings)
        new_levels = {
            name: collections.Counter(dict((own + later.new_levels[name]).most_common(MOST_LEVELS)))
            for name, own in self.new_levels.items()
        }
        return Survey(self.class_rows + later.class_rows, new_levels, self.findings)

    def completed(self, schema: Schema) -> Schema:
        """With the levels that the sample lacked, the commonest first, while there is room."""
        columns = (_with_levels(own, self.new_levels.get(own.name)) for own in schema.columns)
        return replace(schema, columns=tuple(columns))


def survey(cluster: Cluster, table: Pieces, encoder: Encoder) -> Survey:
    """Columns that were stored as numbers or dates have nothing to find, and are not read."""
    schema, types = encoder.schema, table.empty.schema
    worded = [
        at
        for at, own in enumerate(schema.columns[: schema.n_inputs])
        if own.kind == "category"
        or (own.kind != "text" and types[own.name] in (pl.String, pl.Categorical))
    ]
    encoder = encoder._replace(schema=schema.subset(worded or [0]), group=None)
    with cluster.sharing(encoder) as shared:
        tasks = table.of_columns(encoder.names).tasks(
            "survey", functools.partial(_of_piece, shared)
        )
        found: Survey = cluster.merged(tasks, Survey.plus)
    return found


def _of_piece(shared: Shared[Encoder], piece: Piece) -> Survey:
    encoder, check = shared.open(), cancellation_check()
    reader, counts = encoder.reader(piece.source), np.zeros(encoder.outcome.width, np.int64)
    new_levels = {name: collections.Counter[str]() for name in encoder.schema.names}
    reader.on_new_levels = lambda name, found: new_levels[name].update(found)
    for rows in encoder.rows(piece.batches(), reader):
        check()
        has_classes, data = bool(encoder.outcome.classes), rows.data
        counts += np.bincount(data.targets, minlength=len(counts)) if has_classes else data.n_rows
    return Survey(counts, new_levels, reader.findings)


def _with_levels(column: Column, counts: collections.Counter[str] | None) -> Column:
    if not counts:
        return column
    key = appearance if column.notation.keeps_case else label_key
    new: dict[str, str] = {}
    for level in sorted(counts, key=lambda own: (-counts[own], own)):
        new.setdefault(key(level), level)
    room = max(0, MOST_LEVELS - len(column.levels))
    return replace(column, levels=tuple(sorted([*column.levels, *list(new.values())[:room]])))
