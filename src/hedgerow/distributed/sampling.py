"""A random sample of a table in pieces. A hash of its number decides whether a row is in it."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.distributed.cluster import Cluster
from hedgerow.distributed.lockers import cancellation_check
from hedgerow.distributed.pieces import Piece, Pieces
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.engine.randomness import GOLDEN_RATIO, scrambled
from hedgerow.tables.sources.source import Batch

_SAMPLE_CELLS, _SAMPLE_ROWS = 2_500_000, (4000, 250_000)


class Drawn(NamedTuple):
    cells: pl.DataFrame
    numbers: Longs

    @classmethod
    def of(cls, batch: Batch) -> "Drawn":
        """All of a piece's batch."""
        return cls(batch.cells, np.arange(batch.lines[0], batch.lines[-1] + 1))

    def where(self, is_kept: np.ndarray | pl.Series) -> "Drawn":
        is_kept = np.asarray(is_kept)
        return Drawn(self.cells.filter(is_kept), self.numbers[is_kept])

    def plus(self, other: "Drawn") -> "Drawn":
        cells = pl.concat([self.cells, other.cells], how="diagonal_relaxed")
        return Drawn(cells, np.append(self.numbers, other.numbers))

    @property
    def batch(self) -> Batch:
        return Batch(self.cells, self.numbers.tolist())


class Sample(NamedTuple):
    rows: Drawn
    firsts: Drawn | None  # a row for each value of the target, unless there are too many


def chances(numbers: Sequence[int] | Longs, seed: int) -> Floats:
    """From 0 to 1, as if at random."""
    words: Any = np.asarray(numbers, np.uint64) * GOLDEN_RATIO + np.uint64(seed % 2**64)
    return np.asarray(scrambled(words) / 2.0**64)


def sample_share(n_rows: int, n_columns: int) -> float:
    return min(1.0, int(np.clip(_SAMPLE_CELLS // n_columns, *_SAMPLE_ROWS)) / n_rows)


def draw_sample(
    cluster: Cluster, table: Pieces, target: str, most_values: int, seed: int
) -> Sample:
    share = sample_share(table.n_rows, table.empty.width)
    merge = functools.partial(_merged, target, most_values)
    tasks = table.tasks("sample", functools.partial(_of_piece, target, most_values, share, seed))
    sample: Sample = cluster.merged(tasks, merge)
    return sample._replace(rows=sample.rows._replace(cells=sample.rows.cells.rechunk()))


def _of_piece(target: str, most_values: int, share: float, seed: int, piece: Piece) -> Sample:
    check, samples = cancellation_check(), []
    for batch in piece.batches():
        check()
        whole = Drawn.of(batch)
        drawn = whole.where(chances(whole.numbers, seed) < share)
        samples.append(Sample(drawn, _firsts(whole, target, most_values)))
    return functools.reduce(functools.partial(_merged, target, most_values), samples)


def _merged(target: str, most_values: int, one: Sample, other: Sample) -> Sample:
    firsts = one.firsts and other.firsts and one.firsts.plus(other.firsts)
    return Sample(one.rows.plus(other.rows), firsts and _firsts(firsts, target, most_values))


def _firsts(rows: Drawn, target: str, most_values: int) -> Drawn | None:
    is_first = rows.cells.get_column(target).alias("").is_first_distinct()
    return rows.where(is_first) if is_first.sum() <= most_values else None
