"""New rows, whole and encoded, for the verbs that cannot stream."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, notify
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.reading import open_rows
from hedgerow.tables.rereading import Rereader
from hedgerow.tables.schema import Schema


def encode_rows(
    data: Any, options: ReadOptions, schemas: Sequence[Schema]
) -> tuple[list[Floats], str]:
    """A matrix for each schema, and the table's name. Notices are of the first schema alone."""
    source, batches = open_rows(data, options)
    readers = [Rereader(schema, source) for schema in schemas]
    parts: list[list[Floats]] = [[] for _ in readers]
    for batch in batches:
        for reader, own in zip(readers, parts, strict=True):
            own.extend(reader.matrices(*batch))
    for notice in (*source.all_notices(), *readers[0].findings.notices()):
        notify(notice)
    matrices = [np.concatenate(own) for own in parts]
    if not len(matrices[0]):
        raise HedgerowError(f"There are no rows in {source.name}, only a header. Add some.")
    return matrices, source.name
