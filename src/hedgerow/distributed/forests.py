"""Forests on a cluster. The rows are dealt at random into shards, and each grows some trees."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import dask.array
import distributed
import numpy as np

from hedgerow.catalogue.learner import Fit, Variant
from hedgerow.catalogue.tree_learners import Trees, vote_smoothing
from hedgerow.distributed.cluster import task
from hedgerow.distributed.lockers import Shared, cancellation_check
from hedgerow.distributed.pieces import Piece, piece_task
from hedgerow.distributed.spread import Reading, Scoring, Spread
from hedgerow.engine.arrays import Floats
from hedgerow.engine.nodes import join_trees
from hedgerow.engine.ranks import rank_table
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.pipeline import Predictor
from hedgerow.trees.categories import backed_levels
from hedgerow.trees.targets import Labels
from hedgerow.trees.training_data import TrainingData
from hedgerow.trees.training_table import Fold

_SHARD_CELLS, _DEALT_CELLS = 12_000_000, 8_000_000
_FEWEST_SHARDS = 2
_DRAWS_FOR_EACH_ROW = 2  # a shard is a sample already, so a tree's own can leave out fewer rows

Recipe = Shared[tuple[Reading, Scoring]]


def shard_rows(n_rows: int, n_columns: int) -> int:
    """About how many rows a tree is grown on."""
    n_shards = max(_FEWEST_SHARDS, math.ceil(n_rows * (n_columns + 2) / _SHARD_CELLS))
    return math.ceil(n_rows / n_shards)


def fit_forest(trees: Trees, spread: Spread, job: Fit) -> Iterator[Variant]:
    n_rows, n_trees = spread.table.n_rows, job.settings["n_estimators"]
    height = shard_rows(n_rows, job.data.schema.n_columns)
    n_shards = min(n_trees, math.ceil(n_rows / height))
    scoring = spread.scoring(0 if trees.bootstraps else backed_levels(height), job.check)
    n_threads = max(1, sum(spread.cluster.threads().values()) // n_shards)
    with spread.cluster.sharing((spread.reading, scoring)) as shared:
        tasks = []
        for at, shard in enumerate(_mixed(spread, shared, n_shards, height / n_rows, job.seed)):
            settings = job.settings | {"n_estimators": len(range(at, n_trees, n_shards))}
            grow = functools.partial(_grow, shared, trees, settings, job.seed + at, n_threads)
            tasks.append(task("forest", grow, shard))

        def on_done(n_done: int) -> None:
            spread.on_progress(f"shard {n_done + 1} of {n_shards}")

        on_done(0)
        parts = list(filter(None, spread.cluster.gather(tasks, job.check, on_done)))
    form = replace(parts[0], trees=join_trees([own.trees for own in parts]))
    predictor = Predictor(scoring.transforms, form, smoothing=vote_smoothing(job))
    yield Variant({}, lambda: predictor)


def _mixed(spread: Spread, shared: Recipe, n_shards: int, share: float, seed: int) -> list[Any]:
    """Each shard takes that share of every piece. Dask's shuffle moves them, by way of disk."""
    width, hands = spread.sample.data.schema.n_columns + 2, []
    for piece in spread.table.pieces:
        step = max(1, int(_DEALT_CELLS / (width * n_shards * share)))
        for start in range(0, len(piece.rows), step):
            wanted = piece.rows[start : start + step]
            shape = n_shards, math.ceil(share * len(wanted)), width
            deal = functools.partial(_deal, shared, shape, seed)
            dealt = piece_task("deal", deal, replace(piece, wanted=wanted))
            hands.append(dask.array.from_delayed(dealt, shape, float))
    shards = dask.array.concatenate(hands, axis=1).rechunk((1, -1, -1), method="p2p")
    return list(shards.to_delayed().ravel())


def _deal(shared: Recipe, shape: tuple[int, int, int], seed: int, piece: Piece) -> Floats:
    """(shard, row, cell), with the target and the weight last. A place with no row weighs 0."""
    (reading, scoring), wanted = shared.open(), piece.wanted or piece.rows
    dealt = np.zeros((shape[0] * shape[1], shape[2]))
    places = np.random.default_rng([seed, wanted.start]).permutation(max(len(dealt), len(wanted)))
    for rows in reading.rows(piece):
        rows = rows.where(places[rows.numbers - wanted.start] < len(dealt))  # noqa: PLW2901
        own = places[rows.numbers - wanted.start]
        dealt[own, :-2] = scoring.matrix(rows)
        dealt[own, -2], dealt[own, -1] = rows.data.targets, rows.data.weights_or_ones
    return dealt.reshape(shape)


def _grow(
    shared: Recipe, trees: Trees, settings: dict[str, Any], seed: int, n_threads: int, shard: Floats
) -> Ensemble | None:
    (reading, scoring), cells = shared.open(), shard[0][shard[0, :, -1] > 0]
    if not len(cells):
        return None
    encoder, n_threads = reading.encoder, min(n_threads, distributed.get_worker().state.nthreads)
    targets = cells[None, :, -2].astype(np.int32 if encoder.outcome.classes else float)
    labels, weights = Labels(encoder.outcome, targets), cells[:, -1].copy()
    data = TrainingData(encoder.schema, cells[:, :-2], labels, weights if encoder.weight else None)
    rows, ranks = np.arange(len(cells), dtype=np.int32), rank_table(data.matrix, n_threads)
    fold = Fold(ranks, rows, labels, weights, scoring.are_places, (), {})
    job = Fit(data, settings, seed, n_threads, check=cancellation_check())
    return trees.grow_on(fold, job, _DRAWS_FOR_EACH_ROW * len(cells)).ensemble
