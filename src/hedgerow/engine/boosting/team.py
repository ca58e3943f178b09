"""Threads that share the steps of one tree, many thousands of times a second.

The leader posts a *ticket* that names a step and its number of tasks. Helper `k` offers to do
task `k`, and the leader does any that nobody has claimed. So a helper that is late, or has no CPU,
holds nobody up, as it would at a barrier.
"""

import numpy as np

from hedgerow.engine.arrays import Longs
from hedgerow.engine.compiling import inline
from hedgerow.engine.intrinsics import acquire, increment, pause, raise_to, release, yield_cpu

DISMISSED = -1
MAX_MEMBERS = 255

_POSTED, _ISSUED = 0, 1  # lines of the board. One for each task follows.
_TASKS = 2
_CLAIMED, _DONE = 0, 1
_SPINS = 1000


def new_board(n_members: int) -> Longs:
    return np.zeros((_TASKS + n_members, 16), np.int64)  # no two lines share a cache line


def dismiss(*boards: Longs) -> None:
    for board in boards:
        board[_POSTED, 1] = 1  # apart from the ticket, which the leader may yet overwrite


@inline
def post(board: Longs, step: int, n_tasks: int) -> int:
    """Later tickets are greater, and none needs another to be understood."""
    board[_ISSUED, 0], board[_ISSUED, 1] = board[_ISSUED, 0] + 1, n_tasks
    ticket = int(board[_ISSUED, 0] << 16 | step << 8 | n_tasks)
    if n_tasks > 1:
        release(board, (_POSTED, 0), ticket)
    return ticket


@inline
def step_and_tasks(ticket: int) -> tuple[int, int]:
    return ticket >> 8 & 255, ticket & 255


@inline
def next_ticket(board: Longs, last: int) -> int:
    n_waits = 0
    while acquire(board, (_POSTED, 0)) == last:
        if acquire(board, (_POSTED, 1)):
            return DISMISSED
        n_waits = _wait(n_waits)
    return int(acquire(board, (_POSTED, 0)))


@inline
def claim(board: Longs, task: int, ticket: int) -> bool:
    place = (_TASKS + task, _CLAIMED)
    return task == 0 or (acquire(board, place) < ticket and raise_to(board, place, ticket) < ticket)


@inline
def next_piece(board: Longs) -> int:
    """For steps with more pieces than tasks: each task starts on its own, then takes the next."""
    return int(increment(board, (_ISSUED, 1)))


@inline
def finish(board: Longs, task: int, ticket: int) -> None:
    release(board, (_TASKS + task, _DONE), ticket)


@inline
def await_tasks(board: Longs, n_tasks: int, ticket: int) -> None:
    n_waits = 0
    for task in range(1, n_tasks):
        while acquire(board, (_TASKS + task, _DONE)) != ticket:
            n_waits = _wait(n_waits)


@inline
def await_count(counts: Longs, line: int, least: int) -> None:
    n_waits = 0
    while acquire(counts, (line, 0)) < least:
        n_waits = _wait(n_waits)


@inline
def share(task: int, n_tasks: int, size: int) -> tuple[int, int]:
    """A task's part of `range(size)`."""
    return size * task // n_tasks, size * (task + 1) // n_tasks


@inline
def _wait(n_waits: int) -> int:
    if n_waits < _SPINS:
        pause()
    else:
        yield_cpu()
    return n_waits + 1
