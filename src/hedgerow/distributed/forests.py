"""Forests on a cluster. The rows are dealt at random into shards, and each grows some trees.

Dealt rows wait on their reader's disk, and only a few shards at a time are brought together. Dask's
own shuffles hold more in memory than a small worker has.
"""

import contextlib
import functools
import math
import os
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import IO

import distributed
import numpy as np

from hedgerow.catalogue.learner import Fit, Settings, Variant
from hedgerow.catalogue.tree_learners import Trees, vote_smoothing
from hedgerow.distributed.cluster import WorkerLostError, task
from hedgerow.distributed.lockers import Shared, cancellation_check
from hedgerow.distributed.pieces import Piece
from hedgerow.distributed.residing import Residence
from hedgerow.distributed.sampling import chances
from hedgerow.distributed.spread import Reading, Scoring, Spread
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.engine.nodes import join_trees
from hedgerow.engine.ranks import rank_table
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.pipeline import Predictor
from hedgerow.trees.categories import backed_levels
from hedgerow.trees.targets import Labels
from hedgerow.trees.training_data import TrainingData
from hedgerow.trees.training_table import Fold

_SHARD_CELLS, _FEWEST_SHARDS = 10_000_000, 2
_DRAWS_FOR_EACH_ROW = 2  # a shard is a sample already, so a tree's own can leave out fewer rows
_BYTES_FOR_EACH_CELL = 80  # of a worker's limit, for each shard that it grows on at once

Hands = dict[int, Floats]  # a shard's rows, by the first row of the batch that they came from
_FILING = threading.Lock()


@dataclass
class _Store:
    """A worker's dealt rows. Each has its cells, its target and its weight."""

    reading: Reading
    scoring: Scoring
    n_shards: int
    share: float  # of the table, in each shard
    seed: int
    n_pieces: int
    dealt: set[int] = field(default_factory=set)  # pieces
    file: IO[bytes] | None = None
    bounds: dict[int, Longs] = field(default_factory=dict)  # by batch: of the shards in the file


def shard_rows(n_rows: int, n_columns: int) -> int:
    """About how many rows a tree is grown on."""
    n_shards = max(_FEWEST_SHARDS, math.ceil(n_rows * (n_columns + 2) / _SHARD_CELLS))
    return math.ceil(n_rows / n_shards)


def fit_forest(trees: Trees, spread: Spread, job: Fit) -> Iterator[Variant]:
    n_rows, n_trees, cluster = spread.table.n_rows, job.settings["n_estimators"], spread.cluster
    height = shard_rows(n_rows, job.data.schema.n_columns)
    n_shards = min(n_trees, math.ceil(n_rows / height))
    scoring = spread.scoring(0 if trees.bootstraps else backed_levels(height), job.check)
    store = _Store(
        spread.reading, scoring, n_shards, height / n_rows, job.seed, len(spread.table.pieces)
    )
    residence, grown = Residence(spread, job.check, store, _deal), list[Ensemble | None]()

    def grow_some() -> list[Ensemble | None]:
        shared, threads, tasks = residence.shared, residence.threads, []
        room = cluster.least_memory() / (_BYTES_FOR_EACH_CELL * _SHARD_CELLS)
        n_each = int(max(1, min(room, *threads.values(), -(-n_shards // len(threads)))))
        for shard, worker in zip(range(len(grown), n_shards), [*threads] * n_each, strict=False):
            collect = functools.partial(_collect, shared, shard)
            settings = job.settings | {"n_estimators": len(range(shard, n_trees, n_shards))}
            grow = functools.partial(
                _grow, shared, trees, settings, shard, threads[worker] // n_each
            )
            hands = [task("collect", collect, worker=own) for own in threads]
            tasks.append(task("forest", grow, *hands, worker=worker))
        spread.on_progress(f"shard {len(grown) + 1} of {n_shards}")
        return cluster.gather(tasks, job.check, needed=list(threads))

    with contextlib.closing(residence):
        while len(grown) < n_shards:
            grown += residence.attempt(grow_some)
    parts = list(filter(None, grown))
    form = replace(parts[0], trees=join_trees([own.trees for own in parts]))
    predictor = Predictor(scoring.transforms, form, smoothing=vote_smoothing(job))
    yield Variant({}, lambda: predictor)


def _deal(shared: Shared[_Store], piece: Piece) -> None:
    store = shared.open()
    for rows in store.reading.rows(piece):
        shards = (chances(rows.numbers, store.seed) / store.share).astype(np.int64)
        order = np.argsort(shards, kind="stable")
        starts = np.searchsorted(shards[order], np.arange(store.n_shards + 1))
        dealt = rows.of_rows(order[: starts[-1]])
        cells = np.empty((starts[-1], dealt.data.schema.n_columns + 2))
        cells[:, :-2] = store.scoring.matrix(dealt)
        cells[:, -2], cells[:, -1] = dealt.data.targets, dealt.data.weights_or_ones
        with _FILING:
            folder = distributed.get_worker().local_directory
            store.file = store.file or tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            end = store.file.seek(0, os.SEEK_END)
            store.file.write(cells.data)
            store.bounds[int(rows.numbers[0])] = end + starts * cells.itemsize * cells.shape[1]
    store.dealt.add(piece.index)


def _collect(shared: Shared[_Store], shard: int) -> tuple[Hands, int]:
    """And how many pieces they are from."""
    store, hands = shared.open(), {}
    for first_row, bounds in store.bounds.items():
        assert store.file
        with _FILING:
            store.file.seek(bounds[shard])
            content = store.file.read(bounds[shard + 1] - bounds[shard])
        hands[first_row] = np.frombuffer(content)
    return hands, len(store.dealt)


def _grow(
    shared: Shared[_Store],
    trees: Trees,
    settings: Settings,
    shard: int,
    n_threads: int,
    *collected: tuple[Hands, int],
) -> Ensemble | None:
    store, (hands, n_pieces) = shared.open(), zip(*collected, strict=True)
    if sum(n_pieces) < store.n_pieces:  # a worker has come back at its old address, empty
        raise WorkerLostError
    encoder, by_batch = store.reading.encoder, functools.reduce(dict.__or__, hands)
    cells = np.concatenate([by_batch[own] for own in sorted(by_batch)])
    if not len(cells := cells.reshape(-1, encoder.schema.n_columns + 2)):
        return None
    targets = cells[None, :, -2].astype(np.int32 if encoder.outcome.classes else float)
    labels, weights = Labels(encoder.outcome, targets), cells[:, -1].copy()
    data = TrainingData(encoder.schema, cells[:, :-2], labels, weights if encoder.weight else None)
    rows, ranks = np.arange(len(cells), dtype=np.int32), rank_table(data.matrix, n_threads)
    fold = Fold(ranks, rows, labels, weights, store.scoring.are_places, (), {})
    job = Fit(data, settings, store.seed + shard, n_threads, check=cancellation_check())
    return trees.grow_on(fold, job, _DRAWS_FOR_EACH_ROW * len(cells)).ensemble
