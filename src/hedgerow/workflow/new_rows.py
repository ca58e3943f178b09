"""New rows, whole and encoded, for the verbs that cannot stream."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, notify
from hedgerow.tables.frames import column_names
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.reading import open_rows
from hedgerow.tables.rereading import Rereader
from hedgerow.tables.schema import Schema


class NewRows:
    def __init__(self, data: Any, options: ReadOptions) -> None:
        self.source, batches = open_rows(data, options)
        cells, _ = first = next(batches)
        self.names = column_names(cells) or []
        self._batches = itertools.chain([first], batches)

    def encoded(self, schemas: Sequence[Schema]) -> list[Floats]:
        """A matrix for each schema. Notices are of the first schema alone."""
        source = self.source
        readers = [Rereader(schema, source) for schema in schemas]
        parts: list[list[Floats]] = [[] for _ in readers]
        for batch in self._batches:
            for reader, own in zip(readers, parts, strict=True):
                own.extend(reader.matrices(*batch))
        for notice in (*source.all_notices(), *readers[0].findings.notices()):
            notify(notice)
        matrices = [np.concatenate(own) for own in parts]
        if not len(matrices[0]):
            raise HedgerowError(f"There are no rows in {source.name}, only a header. Add some.")
        return matrices
