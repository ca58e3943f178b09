"""Growing the trees of one round side by side, where there are several outputs.

A *crew* is a team of threads with buffers of its own, which grows one tree at a time. Crews meet
only twice in a round, where a team meets twice for each split. They take *jobs* in order from one
queue: for each round, a piece of the softmax's normalisers for each crew, and then the trees.
"""

import numpy as np

from hedgerow.engine.arrays import Longs
from hedgerow.engine.boosting.team import await_count
from hedgerow.engine.compiling import inline
from hedgerow.engine.intrinsics import increment

_TAKEN, _DONE = 0, 1
# The share of a tree's time that more threads in its team do not shorten.
_LEAST_SERIAL_SHARE, _SERIAL_CELLS = 0.25, 150_000
_MOST_BYTES, _ROW_BYTES, _COLUMN_BYTES = 1 << 30, 24, 16 * 256


def crew_count(n_threads: int, n_outputs: int, n_rows: int, n_columns: int, n_leaves: int) -> int:
    """The number that should end a round soonest. The model does not depend on it."""
    serial = min(1.0, _LEAST_SERIAL_SHARE + _SERIAL_CELLS / (n_rows * n_columns))
    crew_bytes = n_rows * (_ROW_BYTES + n_columns) + n_columns * n_leaves * _COLUMN_BYTES
    counts = range(1, min(n_threads, n_outputs, 1 + _MOST_BYTES // crew_bytes) + 1)
    return min(
        counts, key=lambda n: -(-n_outputs // n) * (serial + (1 - serial) / (n_threads // n))
    )


def new_queue(first_job: int) -> Longs:
    return np.full((2, 16), first_job, np.int64)  # the two counts share no cache line


def abandon(queue: Longs, stop: int) -> None:
    """No job is left, and none is awaited."""
    queue[:] = stop


@inline
def first_job_of(tree: int, n_outputs: int, n_pieces: int) -> int:
    """For the first tree of a round, that is the first piece of its normalisers."""
    return tree + n_pieces * ((tree + n_outputs - 1) // n_outputs)


@inline
def take_job(queue: Longs) -> int:
    return int(increment(queue, (_TAKEN, 0)))


@inline
def begin_job(queue: Longs, job: int, n_outputs: int, n_pieces: int) -> tuple[int, int]:
    """Wait for the jobs that it needs. Returns its piece or -1, and its tree."""
    n_rounds, place = divmod(job, n_pieces + n_outputs)
    is_piece = place < n_pieces
    await_count(queue, _DONE, job - place + (0 if is_piece else n_pieces))
    return place if is_piece else -1, n_rounds * n_outputs + place - n_pieces


@inline
def finish_job(queue: Longs) -> None:
    increment(queue, (_DONE, 0))
