"""Asking any pipeline what its columns do, by changing them and scoring again.

A column changes together with the features that are made from it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.models.pipeline import Pipeline
from hedgerow.tables.schema import Schema

N_TYPICAL = 8

_BLOCK_CELLS, _MOST_SORTED = 2_000_000, 20_000


def typical_rows(schema: Schema, matrix: Floats) -> Floats:
    """Made-up rows. Each column has values from all through its range, in an order of its own."""
    rng, sources = np.random.default_rng(len(matrix)), np.array(schema.sources)
    typical = np.empty((N_TYPICAL, schema.n_columns))
    places = (np.arange(N_TYPICAL) + 0.5) / N_TYPICAL
    if len(matrix) > _MOST_SORTED:
        matrix = matrix[np.sort(rng.choice(len(matrix), _MOST_SORTED, replace=False))]
    for source in range(schema.n_inputs):
        rows = np.argsort(matrix[:, source], kind="stable")[(places * len(matrix)).astype(int)]
        own = np.flatnonzero(sources == source)
        typical[:, own] = matrix[np.ix_(rng.permutation(rows), own)]
    return typical


def rises_in_loss(
    pipeline: Pipeline, matrix: Floats, loss: Callable[[Floats], float], n_jobs: int | None
) -> Floats:
    """For each of the table's columns, when it is shuffled."""
    donors = matrix[np.random.default_rng(len(matrix)).permutation(len(matrix))]
    usual, sources = loss(pipeline.answers(matrix, n_jobs)), np.array(pipeline.schema.sources)
    masks = [sources == own for own in range(pipeline.schema.n_inputs)]
    step, rises = max(1, _BLOCK_CELLS // matrix.size), []
    for start in range(0, len(masks), step):
        changed = [np.where(own, donors, matrix) for own in masks[start : start + step]]
        answers = pipeline.answers(np.concatenate(changed), n_jobs)
        rises += [loss(own) - usual for own in np.split(answers, len(changed))]
    return np.array(rises)


def mean_answers(pipeline: Pipeline, matrix: Floats, source: int, donors: Floats) -> Floats:
    """Partial dependence: the mean answer when every row takes each donor's value of the column."""
    is_own = np.array(pipeline.schema.sources) == source
    changed = np.where(is_own, donors[:, None], matrix).reshape(-1, matrix.shape[1])
    return np.asarray(pipeline.answers(changed).reshape(len(donors), len(matrix), -1).mean(axis=1))


def shapley_values(
    pipeline: Pipeline,
    matrix: Floats,
    outputs: Longs,
    typical: Floats,
    players: Sequence[int],
    n_jobs: int | None,
) -> tuple[Floats, Floats]:
    """For each row, the typical rows' mean answer, and what each player's column adds to it.

    A typical row becomes this row a column at a time, in a shuffled order and in its reverse. The
    columns that are not players move as one more, so the values always add up to the answer.
    """
    place = {source: at for at, source in enumerate(players)}
    n_moves = len(players) + (len(players) < pipeline.schema.n_inputs)
    player_of = np.array([place.get(own, len(players)) for own in pipeline.schema.sources])
    rng = np.random.default_rng(n_moves)
    turns = np.array(
        [
            own
            for _ in typical
            for order in [rng.permutation(n_moves)]
            for own in (order, n_moves - 1 - order)
        ]
    )
    has_moved = turns[:, None, player_of] < np.arange(1, n_moves)[:, None]  # by walk, step, column
    starts = typical.repeat(2, axis=0)
    first = pipeline.answers(starts, n_jobs)
    values = np.empty((len(matrix), n_moves))
    height = max(1, _BLOCK_CELLS // max(1, has_moved.size))
    for top in range(0, len(matrix), height):
        rows, own = matrix[top : top + height], outputs[top : top + height]
        between = np.where(has_moved, rows[:, None, None], starts[:, None]).reshape(
            -1, matrix.shape[1]
        )
        answers = pipeline.answers(np.concatenate([rows, between]), n_jobs)
        path = np.empty((len(rows), len(starts), n_moves + 1))
        path[..., 0], path[..., -1] = first[:, own].T, answers[np.arange(len(rows)), own][:, None]
        steps = answers[len(rows) :].reshape(len(rows), len(starts), n_moves - 1, answers.shape[1])
        path[..., 1:-1] = steps[np.arange(len(rows)), ..., own]
        values[top : top + height] = np.take_along_axis(np.diff(path), turns[None], axis=2).mean(
            axis=1
        )
    return first.mean(axis=0)[outputs], values
