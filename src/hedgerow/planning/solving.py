"""Value iteration, policy iteration and backward induction.

Values have one more item than there are states, for the end that has no name. A policy has a
choice for each state that has any.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import notify
from hedgerow.planning.endings import refuse_loops
from hedgerow.planning.process import Process

TOLERANCE = 1e-10  # as a share of the largest value

_TIE, _MOST_SWEEPS, _SWEEPS_BETWEEN_SOLVES, _KRYLOV_STEPS = 1e-12, 3000, 100, 300
_FEW_MOVES = 10_000

Progress = Callable[[str], None]


class Solution(NamedTuple):
    policy: Longs
    values: Floats
    method: str
    n_rounds: int


def best_choices(process: Process, merits: Floats) -> Longs:
    """Of those that tie, the first."""
    best = np.zeros(len(process.states))
    best[process.deciding] = np.maximum.reduceat(merits, process.starts)
    best -= _TIE * np.abs(best)
    tied = np.flatnonzero(merits >= best[process.owners])
    return tied[np.diff(process.owners[tied], prepend=-1) > 0]


def _merits(process: Process, discount: float, values: Floats) -> Floats:
    return np.asarray(process.rewards + process.moves @ (discount * values))


def backward_induction(
    process: Process, discount: float, horizon: int, on_progress: Progress
) -> Iterator[Solution]:
    """With one step left, then two, and so on."""
    values = np.zeros(process.moves.shape[1])
    for n_left in range(1, horizon + 1):
        on_progress(f"step {n_left:,} of {horizon:,}")
        merits, values = _merits(process, discount, values), np.zeros(len(values))
        values[process.deciding] = merits[policy := best_choices(process, merits)]
        yield Solution(policy, values, "backward induction", n_left)


def value_iteration(process: Process, discount: float, on_progress: Progress) -> Solution:
    """It stops when MacQueen's bounds meet. If they are slow to, policy iteration takes over."""
    values, reach = np.zeros(process.moves.shape[1]), discount / (1 - discount)
    ends = [0.0] * bool(np.delete(process.moves.sum(axis=0), process.deciding).any())
    earlier, most_sweeps = (
        np.inf,
        _MOST_SWEEPS if process.moves.nnz > _FEW_MOVES else 20 * _MOST_SWEEPS,
    )
    for n_sweeps in itertools.count(1):
        merits = _merits(process, discount, values)
        best = np.maximum.reduceat(merits, process.starts)
        changes = best - values[process.deciding]
        values[process.deciding] = best
        low, high = min([changes.min(), *ends]), max([changes.max(), *ends])
        on_progress(f"sweep {n_sweeps:,}: values within {(error := reach * (high - low)):.2g}")
        if error <= (aim := TOLERANCE * np.abs(best).max()):
            values[process.deciding] += reach * (low + high) / 2
            return Solution(best_choices(process, merits), values, "value iteration", n_sweeps)
        if n_sweeps % _SWEEPS_BETWEEN_SOLVES == 0:
            n_spans_left = (most_sweeps - n_sweeps) / _SWEEPS_BETWEEN_SOLVES
            if error * min(1, error / earlier) ** n_spans_left > aim:
                break
            earlier = error
    notify(
        f"Value iteration would take over {most_sweeps:,} sweeps, so policy iteration took over."
    )
    return policy_iteration(process, discount, best_choices(process, merits), on_progress)


def policy_iteration(
    process: Process, discount: float, policy: Longs, on_progress: Progress
) -> Solution:
    """Sweeps between the solves carry a far reward across many states at little cost.

    A choice changes only for a better one. So without a discount, a policy that always ends goes on
    doing so, unless some loop pays.
    """
    values, solver, n_rounds = np.zeros(process.moves.shape[1]), _Solver(process, discount), 0
    while True:
        on_progress(f"policy {(n_rounds := n_rounds + 1):,}")
        values = solver.values(policy, values)
        hoped, least_gain = values.copy(), TOLERANCE * np.abs(values).max() / 10
        for sweep in range(_SWEEPS_BETWEEN_SOLVES):
            merits = _merits(process, discount, hoped)
            is_better = np.maximum.reduceat(merits, process.starts) > merits[policy] + least_gain
            if not is_better.any():
                if sweep == 0:
                    return Solution(policy, values, "policy iteration", n_rounds)
                break
            policy = np.where(is_better, best_choices(process, merits), policy)
            hoped[process.deciding] = merits[policy]
        if discount == 1:
            refuse_loops(process, policy)


class _Solver:
    """A policy's values. A well-mixed process suits iteration, and a grid or chain factoring."""

    def __init__(self, process: Process, discount: float) -> None:
        self._process, self._discount, self._iterates = process, discount, True

    def values(self, policy: Longs, guess: Floats) -> Floats:
        process, values = self._process, np.zeros(len(guess))
        moves, rewards = process.moves[policy][:, process.deciding], process.rewards[policy]
        system = sparse.eye_array(len(policy), format="csr") - self._discount * moves
        found, scale = guess[process.deciding], np.abs(rewards).max() or 1.0
        for _ in range(2 * self._iterates):  # a second start mends the first one's rounding
            with np.errstate(all="ignore"):
                residual = (rewards - system @ found) / scale
                step, _ = linalg.bicgstab(system, residual, rtol=1e-9, maxiter=_KRYLOV_STEPS)
                found = found + scale * step
        error = np.abs(rewards - system @ found).max()
        self._iterates &= bool(error <= 1e-14 * max(scale, np.abs(found).max()))
        values[process.deciding] = found if self._iterates else linalg.spsolve(system, rewards)
        return values
