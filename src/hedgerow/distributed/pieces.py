"""A table as *pieces*: runs of rows that a worker reads for itself, a batch at a time.

The pieces follow from the table alone, so nothing that is fitted depends on the number of workers.
"""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hedgerow.distributed.cluster import Cluster, task
from hedgerow.errors import ClusterError, HedgerowError
from hedgerow.tables.converting import as_polars
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.reading import is_path
from hedgerow.tables.rereading import MOST_CELLS
from hedgerow.tables.sources.parquet import Part, list_parts, look_over, read_groups
from hedgerow.tables.sources.source import Batch, Source

_PIECE_CELLS, _FEWEST_PIECES = 12_000_000, 16
_BATCH_ROWS = 1000, 1 << 18


@dataclass(frozen=True)
class Piece:
    index: int
    rows: range  # their numbers in the table, from 1
    source: Source
    empty: pl.DataFrame  # the columns to read
    groups: Sequence[tuple[Part, Sequence[int]]] = ()
    frame: Any = None  # a Dask frame's partition, in place of row groups

    def batches(self) -> Iterator[Batch]:
        height, start = int(np.clip(MOST_CELLS // self.empty.width, *_BATCH_ROWS)), self.rows.start
        for cells in _evened(self._frames(height), height):
            self.source.check_cells(batch := Batch(cells, range(start, start + len(cells))))
            start += len(cells)
            yield batch
        if start != self.rows.stop:
            raise HedgerowError(f"{self.source.name} changed while it was being read. Try again.")

    def _frames(self, height: int) -> Iterator[pl.DataFrame]:
        for part, groups in self.groups:
            yield from read_groups(part, groups, self.empty, height)
        for start in range(0, 0 if self.frame is None else len(self.frame), height):
            yield as_polars(self.frame.iloc[start : start + height][self.empty.columns])


def _evened(frames: Iterable[pl.DataFrame], height: int) -> Iterator[pl.DataFrame]:
    """Small files are joined, since each batch has a cost of its own."""
    waiting: list[pl.DataFrame] = []
    for frame in frames:
        if waiting and sum(map(len, waiting)) + len(frame) > height:
            yield pl.concat(waiting, how="diagonal_relaxed")
            waiting = []
        waiting.append(frame)
    if waiting:
        yield pl.concat(waiting, how="diagonal_relaxed")


@dataclass(frozen=True)
class Pieces:
    source: Source
    empty: pl.DataFrame
    pieces: Sequence[Piece]

    @property
    def n_rows(self) -> int:
        return self.pieces[-1].rows.stop - 1

    def of_columns(self, names: Iterable[str]) -> "Pieces":
        empty = pl.DataFrame([self.empty.get_column(name) for name in dict.fromkeys(names)])
        return Pieces(self.source, empty, [replace(own, empty=empty) for own in self.pieces])

    def tasks(self, label: str, function: Callable[[Piece], Any]) -> list[Any]:
        return [piece_task(label, function, own) for own in self.pieces]


def piece_task(
    label: str, function: Callable[[Piece], Any], piece: Piece, worker: str | None = None
) -> Any:
    bound = functools.partial(_with_frame, function, replace(piece, frame=None))
    return task(label, bound, piece.frame, worker=worker)


def _with_frame(function: Callable[[Piece], Any], piece: Piece, frame: Any) -> Any:
    return function(replace(piece, frame=frame))


def open_pieces(cluster: Cluster, data: Any, options: ReadOptions) -> Pieces:
    """`data` is a folder of Parquet parts, or a Dask frame."""
    pieces = (
        _of_folder(cluster, data, options) if is_path(data) else _of_frame(cluster, data, options)
    )
    if not pieces.pieces:
        raise HedgerowError(f"There are no rows in {pieces.source.name}. Add some.")
    return pieces


def _of_folder(cluster: Cluster, folder: Any, options: ReadOptions) -> Pieces:
    source = Source(str(folder), options)
    parts = list_parts(Path(folder).absolute(), source)
    check_visible(
        cluster, [Path(own.name) for own in (parts[0], parts[-1])], Path(folder).absolute()
    )
    empty, sizes = look_over(parts, source)
    enough = min(_PIECE_CELLS // empty.width, (source.n_rows or 0) // _FEWEST_PIECES)
    groups = [
        (part, *own)
        for part, each in zip(parts, sizes, strict=True)
        for own in enumerate(each)
        if own[1]
    ]
    pieces: list[Piece] = []
    first = start = stop = 0
    for last, (_, _, n_rows) in enumerate(groups, 1):
        stop += n_rows
        if stop - start >= enough or last == len(groups):
            by_part = itertools.groupby(groups[first:last], lambda own: own[0])
            own = [(part, [group for _, group, _ in each]) for part, each in by_part]
            pieces.append(Piece(len(pieces), range(start + 1, stop + 1), source, empty, own))
            first, start = last, stop
    return Pieces(source, empty, pieces)


def _of_frame(cluster: Cluster, frame: Any, options: ReadOptions) -> Pieces:
    source, empty = Source("the table", options, "frame"), as_polars(frame._meta)
    partitions, pieces, start = frame.to_delayed(), list[Piece](), 1
    sizes = cluster.gather([task("count", len, own) for own in partitions])
    for partition, n_rows in zip(partitions, sizes, strict=True):
        if n_rows:
            pieces.append(
                Piece(len(pieces), range(start, start + n_rows), source, empty, (), partition)
            )
            start += n_rows
    return Pieces(source, empty, pieces)


def check_visible(cluster: Cluster, paths: Sequence[Path], folder: Path) -> None:
    """A file of another size is another file."""
    ours = _sizes(paths)
    for address, theirs in cluster.ask_all(_sizes, paths).items():
        if theirs != ours:
            raise ClusterError(
                f"The worker at {address} cannot see {folder}. Use a folder that every "
                "machine has mounted at the same path."
            )


def _sizes(paths: Sequence[Path]) -> list[int | None]:
    return [own.stat().st_size if os.access(own, os.R_OK) else None for own in paths]
