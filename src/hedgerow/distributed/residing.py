"""Work whose results stay on the workers that did it, and so must be done again if one is lost."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from hedgerow.distributed.cluster import Check, WorkerLostError
from hedgerow.distributed.lockers import Shared
from hedgerow.distributed.pieces import Piece, piece_task
from hedgerow.distributed.spread import Spread
from hedgerow.errors import ClusterError

Store = TypeVar("Store")
Result = TypeVar("Result")

_MOST_LOSSES = 5  # in a row, with no progress between


class Residence(Generic[Store]):
    """Each worker gets a copy of the empty store, and `load` adds its share of the pieces."""

    def __init__(
        self,
        spread: Spread,
        check: Check,
        store: Store,
        load: Callable[[Shared[Store], Piece], Any],
        on_loaded: Callable[[], None] = lambda: None,
    ) -> None:
        self._spread, self._check, self._store = spread, check, store
        self._load_piece, self._on_loaded = load, on_loaded
        self._locker, self._is_loaded = contextlib.ExitStack(), False

    def close(self) -> None:
        self._locker.close()

    def attempt(self, work: Callable[[], Result]) -> Result:
        """It finds the pieces loaded, and raises `WorkerLostError` if they no longer all are."""
        for _ in range(_MOST_LOSSES):
            with contextlib.suppress(WorkerLostError):
                if not self._is_loaded:
                    self._load()
                return work()
            self._is_loaded = False
        raise ClusterError(
            f"Workers were lost {_MOST_LOSSES} times in a row. Their logs will say why; most often "
            "it is lack of memory."
        )

    def _load(self) -> None:
        cluster, pieces = self._spread.cluster, self._spread.table.pieces
        self.close()
        self.threads = cluster.threads()
        self.shared = self._locker.enter_context(cluster.sharing(self._store))
        tasks, turns = [], dict.fromkeys(self.threads, 0.0)
        for piece in pieces:
            worker = min(turns, key=lambda own: turns[own] + len(piece.rows) / self.threads[own])
            turns[worker] += len(piece.rows) / self.threads[worker]
            load = functools.partial(self._load_piece, self.shared)
            tasks.append(piece_task("load", load, piece, worker))

        def on_done(n_done: int) -> None:
            self._spread.on_progress(f"reading piece {n_done + 1:,} of {len(tasks):,}")

        self.by_piece = cluster.gather(tasks, self._check, on_done, list(self.threads))
        self._on_loaded()
        self._is_loaded = True
