"""Without a discount, values are bounded only where the process can come to rest."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from hedgerow.engine.arrays import Longs
from hedgerow.errors import HedgerowError
from hedgerow.planning.process import Process

_REMEDY = "Give a --discount below 1, or a --horizon."


def with_rests(process: Process) -> tuple[Process, Longs]:
    """A state that can go on for ever with no reward gets one more choice: to end at once.

    Also gives, for each choice, the real one that it stands for.
    """
    idle = np.flatnonzero(_can_idle(process))
    idle = idle[np.diff(process.owners[idle], prepend=-1) > 0]
    n_columns = process.moves.shape[1]
    places = np.arange(len(idle)), np.full(len(idle), n_columns - 1)
    rests = sparse.csr_array((np.ones(len(idle)), places), (len(idle), n_columns))
    real = np.append(np.arange(len(process.owners)), idle)
    order = np.argsort(process.owners[real], kind="stable")
    moves, real = sparse.vstack([process.moves, rests], "csr")[order], real[order]
    owners, rewards = process.owners[real], process.rewards[real]
    return replace(process, owners=owners, moves=moves, rewards=rewards), real


def _can_idle(process: Process) -> NDArray[np.bool_]:
    """The choices of no reward that lead only to ends, or to states with such a choice."""
    is_idle = process.rewards == 0
    n_idle = np.bincount(process.owners[is_idle], minlength=process.moves.shape[1])
    waiting = process.deciding[n_idle[process.deciding] == 0].tolist()
    free = np.flatnonzero(is_idle)
    into = process.moves[free].tocsc()
    starts, sources = into.indptr.tolist(), free[into.indices].tolist()
    owners, flags, counts = process.owners.tolist(), is_idle.tolist(), n_idle.tolist()
    while waiting:
        state = waiting.pop()
        for choice in sources[starts[state] : starts[state + 1]]:
            if flags[choice]:
                flags[choice] = False
                counts[owners[choice]] -= 1
                waiting += [owners[choice]] * (counts[owners[choice]] == 0)
    return np.array(flags)


def ending_policy(process: Process) -> Longs:
    """In each state, the choice that is likeliest to come nearer to an end."""
    distances = _distances_to_an_end(process, np.arange(len(process.owners)))
    if np.isinf(distances).any():
        raise HedgerowError(
            f"The value of state {process.name(_in_a_loop(process, distances))} has no bound, or "
            f"never settles: no actions lead from it to an end of its rewards. {_REMEDY}"
        )
    moves = process.moves.tocoo()
    is_nearer = distances[moves.col] < distances[process.owners[moves.row]]
    chances = np.bincount(moves.row, moves.data * is_nearer, len(process.owners))
    return np.lexsort((-chances, process.owners))[process.starts]


def refuse_loops(process: Process, policy: Longs) -> None:
    if np.isinf(distances := _distances_to_an_end(process, policy)).any():
        state = process.name(_in_a_loop(process, distances, policy))
        raise HedgerowError(
            f"The value of state {state} has no bound: it lies on a loop that gains more each "
            f"time round. {_REMEDY}"
        )


def _links(process: Process, choices: Longs | slice) -> Any:
    moves, size = process.moves[choices].tocoo(), process.moves.shape[1]
    places = process.owners[choices][moves.row].astype(np.int32), moves.col.astype(np.int32)
    return sparse.csr_array((moves.data, places), (size, size))


def _distances_to_an_end(process: Process, choices: Longs) -> NDArray[Any]:
    ends = np.delete(np.arange(process.moves.shape[1]), process.deciding)
    backwards = _links(process, choices).T.tocsr()
    return np.asarray(csgraph.dijkstra(backwards, indices=ends, unweighted=True, min_only=True))


def _in_a_loop(process: Process, distances: NDArray[Any], policy: Longs | None = None) -> int:
    """A state that never ends, of a group that nothing leaves."""
    links = _links(process, slice(None) if policy is None else policy).tocoo()
    _, groups = csgraph.connected_components(links, connection="strong")
    left = groups[links.row[groups[links.row] != groups[links.col]]]
    return int(np.argmax(np.isinf(distances) & ~np.isin(groups, left)))
