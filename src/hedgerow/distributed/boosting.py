"""Boosting on a cluster. The client leads, and each worker keeps the shards of some pieces.

Every request goes in a journal. When a worker is lost, the pieces are dealt out and read again,
and the journal brings their shards to the same state, bit for bit.
"""

import asyncio
import contextlib
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import distributed
import numpy as np

from hedgerow.distributed.cluster import Check, WorkerLostError
from hedgerow.distributed.lockers import Shared
from hedgerow.distributed.paging import Held, hold
from hedgerow.distributed.pieces import Piece
from hedgerow.distributed.residing import Residence
from hedgerow.distributed.spread import Reading, Scoring, Spread
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.engine.boosting import leader, shards
from hedgerow.engine.boosting.leaves import is_by_newton
from hedgerow.engine.boosting.shards import Layout, Reply, Request
from hedgerow.engine.boosting.state import Work
from hedgerow.engine.boosting.table import Roles, bin_matrix, table_of_bins
from hedgerow.models.boosted_trees import BoostedTrees
from hedgerow.models.pipeline import Predictor
from hedgerow.threads import run_all
from hedgerow.trees.boosting_defaults import Recipe
from hedgerow.trees.boosting_run import Task, make_rules
from hedgerow.trees.growing import weight_scale
from hedgerow.trees.losses import Loss

_WAVE_BYTES = 1 << 27  # of all the workers' histograms, which pass through the scheduler
_SHARD_CELLS = 16_000_000  # each histogram of each shard has a fixed cost
_REQUESTS_AT_ONCE = 50


@dataclass
class _Store:
    """A worker's part of one fit."""

    reading: Reading
    scoring: Scoring
    layout: Layout
    loss: Loss
    scale: float
    by_piece: dict[int, list[Held]] = field(default_factory=dict)


class ShardedRun:
    """As `Run`, within `running`."""

    def __init__(self, spread: Spread, check: Check, task: Task, recipe: Recipe) -> None:
        assert is_by_newton(task.loss.formula)  # the others need quantiles of all the rows
        data, n_rows = spread.sample.data, spread.table.n_rows
        scoring, edges, usable, one_row = spread.binning(recipe.max_bins, check)
        roles = Roles(task.directions, scoring.are_places, {})
        table = table_of_bins([one_row], edges, roles, usable)
        scale = weight_scale(data.weights_or_ones)
        rules = make_rules(task, recipe, data, n_rows, len(table.columns), scale)
        self._leader = leader.Leader(
            rules._replace(max_leaves=min(rules.max_leaves, leader.MAX_LEAVES)),
            table,
            np.array(task.loss.shapes),
            n_rows,
            data.weights is not None,
            self._ask,
            lambda: _WAVE_BYTES // (16 * self._store.layout.n_bins * len(self._residence.threads)),
        )
        layout = self._leader.layout(edges, roles)
        self._store = _Store(spread.reading, scoring, layout, task.loss, scale)
        self._spread, self._check, self._n_rounds = spread, check, 0
        self._residence = Residence(spread, check, self._store, _load_piece, self._catch_up)
        self._journal: list[Request] = []

    @contextlib.contextmanager
    def running(self) -> Iterator["ShardedRun"]:
        with contextlib.closing(self._residence):
            by_piece = self._residence.attempt(lambda: self._residence.by_piece)
            targets, weights = np.hstack([own for each in by_piece for own in each])
            self._baseline = self._store.loss.baseline(targets, weights)
            self._leader.start_from(self._baseline)
            yield self

    def advance(self, n_rounds: int) -> None:
        for _ in range(n_rounds):
            self._n_rounds += 1
            self._spread.on_progress(f"round {self._n_rounds:,}")
            self._leader.advance(1)

    def predictor(self, n_rounds: int) -> Predictor:
        trees, store = self._leader.trees(n_rounds), self._store
        trees.summaries.weights[:] *= store.scale
        form = BoostedTrees(trees, "squared_error", 1, self._baseline, store.loss.link)
        return Predictor(store.scoring.transforms, form)

    def _ask(self, request: Request) -> Reply:
        reply = self._residence.attempt(lambda: self._broadcast([request]))
        self._journal.append(request.unanswered())
        return reply

    def _catch_up(self) -> None:
        by_piece = self._residence.by_piece
        self._places = np.repeat(np.arange(len(by_piece)), list(map(len, by_piece)))
        for start in range(0, len(self._journal), _REQUESTS_AT_ONCE):
            self._spread.on_progress("catching up after the loss of a worker")
            self._broadcast(self._journal[start : start + _REQUESTS_AT_ONCE])

    def _broadcast(self, requests: Sequence[Request]) -> Reply:
        """The reply to the last."""
        self._check()
        answers = self._spread.cluster.ask_all(_hedgerow_boost, self._residence.shared, requests)
        found = [pickle.loads(own) for own in answers.values() if own]
        places = np.concatenate([self._places[:0], *(own for own, _ in found)])
        order = np.argsort(places, kind="stable")
        if not np.array_equal(places[order], self._places):
            raise WorkerLostError
        histograms, blocks, exact = shards.joined([reply for _, reply in found])
        return Reply(histograms, blocks[order[: len(blocks)]], exact[order])


def _load_piece(shared: Shared[_Store], piece: Piece) -> list[Floats]:
    """Returns each shard's targets, summed up as a few values with weights."""
    store, worker, held, summaries = shared.open(), distributed.get_worker(), [], []
    outcome = store.reading.encoder.outcome
    for batches in _by_shard(store, piece):
        bins, each_targets, each_weights = zip(*batches, strict=True)
        targets = np.concatenate(each_targets)
        weights = (
            np.concatenate(each_weights) / store.scale if store.reading.encoder.weight else None
        )
        store.loss.check(targets)
        held.append(hold(shards.new_shard(store.layout, bins, targets, weights), worker))
        if outcome.classes:
            summary: Any = np.arange(outcome.width), np.bincount(targets, weights, outcome.width)
        else:
            total = len(targets) if weights is None else weights.sum()
            summary = [np.average(targets, weights=weights)], [total]
        summaries.append(np.array(summary, float))
    store.by_piece[piece.index] = held
    return summaries


def _by_shard(store: _Store, piece: Piece) -> Iterator[list[tuple[Any, ...]]]:
    """Batches of bins, targets and weights."""
    batches: list[tuple[Any, ...]] = []
    for rows in store.reading.rows(piece):
        bins = bin_matrix(store.scoring.matrix(rows), store.layout.edges)
        batches.append((bins, rows.data.targets, rows.data.weights))
        if sum(own[0].size for own in batches) >= _SHARD_CELLS:
            yield batches
            batches = []
    if batches:
        yield batches


async def _hedgerow_boost(
    shared: Shared[_Store], requests: Sequence[Request], dask_worker: Any
) -> bytes | None:
    """Nothing from a worker with no shards. Bytes save a millisecond of Dask's own packing."""
    locker = dask_worker.plugins.get(shared.name)
    if locker is None or not any(locker.content.by_piece.values()):
        return None
    n_threads = dask_worker.state.nthreads
    return pickle.dumps(await asyncio.to_thread(_answer, locker.content, requests, n_threads))


def _answer(store: _Store, requests: Sequence[Request], n_threads: int) -> tuple[Longs, Reply]:
    """The piece of each of this worker's shards, and their reply to the last request."""
    pieces, held = zip(
        *((at, own) for at, each in store.by_piece.items() for own in each), strict=True
    )

    def in_turn(places: Longs) -> Iterator[Work]:
        for own in map(held.__getitem__, places):
            for request in requests[:-1]:
                shards.answer(store.layout, request, [own.work])
            yield own.work
            own.rest()

    def answer(places: Longs) -> Reply:
        return shards.answer(store.layout, requests[-1], in_turn(places))

    shares = np.array_split(np.arange(len(held)), min(n_threads, len(held)))
    return np.array(pieces), shards.joined(run_all(answer, shares, n_threads))
