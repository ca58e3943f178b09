"""Shards that a worker has no room for. They lie in a file, and are in memory only while used."""

import mmap
import tempfile
from typing import Any, NamedTuple

import numpy as np
import psutil

from hedgerow.engine.boosting.state import Work

_RESIDENT_SHARE = 0.5  # of a worker's limit. Dask pauses it at 0.8, and reading needs room too.
_OF_TABLE, _OF_ROWS = (
    ("by_column", "by_row"),
    ("targets", "weights", "scores", "normalisers", "sums", "leaf_of"),
)


class Held(NamedTuple):
    work: Work
    pages: mmap.mmap | None = None

    def rest(self) -> None:
        """Its pages no longer count as the worker's, though the system may keep them cached."""
        if self.pages is not None:
            self.pages.madvise(mmap.MADV_DONTNEED)


def hold(work: Work, worker: Any) -> Held:
    limit = worker.memory_manager.memory_limit
    has_room = not limit or psutil.Process().memory_info().rss < _RESIDENT_SHARE * limit
    if has_room or not hasattr(mmap, "MADV_DONTNEED"):
        return Held(work)
    arrays = [
        *(getattr(work.table, name) for name in _OF_TABLE),
        *(getattr(work.rows, name) for name in _OF_ROWS),
        work.listing.rows,
    ]
    pages, copies = _filed(arrays, worker.local_directory)
    table = work.table._replace(**{name: copies.pop(0) for name in _OF_TABLE})
    rows = work.rows._replace(**{name: copies.pop(0) for name in _OF_ROWS})
    rows = rows._replace(pairs=rows.sums.view(np.float64))
    listing = work.listing._replace(rows=copies.pop())
    return Held(work._replace(table=table, rows=rows, listing=listing), pages)


def _filed(arrays: list[Any], folder: str) -> tuple[mmap.mmap, list[Any]]:
    """The file has no name, so it goes with the process. Writing it first shows a full disk."""
    with tempfile.TemporaryFile(dir=folder) as file:
        starts = []
        for array in arrays:
            starts.append(file.tell())
            file.write(array.tobytes() + bytes(-array.nbytes % mmap.PAGESIZE))
        file.flush()
        pages = mmap.mmap(file.fileno(), 0)
    return pages, [
        np.frombuffer(pages, own.dtype, own.size, start).reshape(own.shape)
        for own, start in zip(arrays, starts, strict=True)
    ]
