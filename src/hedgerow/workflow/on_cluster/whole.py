"""A table that fits on a worker. Each worker gets it once, and each fit is a task."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from hedgerow.catalogue.learner import Learner, Settings, Variant
from hedgerow.catalogue.learners import LEARNERS, SMALL_TREE
from hedgerow.distributed.cluster import Check, Cluster, task
from hedgerow.distributed.lockers import Shared, cancellation_check
from hedgerow.errors import ClusterError
from hedgerow.models.pipeline import Predictor
from hedgerow.workflow.steadiness import steady_libraries
from hedgerow.workflow.trials import Fitter
from hedgerow.workflow.venues import Venue
from hedgerow.workflow.workers import Workers

_COPIES_FOR_A_WORKER, _COPIES_FOR_A_FIT = 1.5, 2.0  # of the table: itself and its ranks; a fold's


class Whole(Venue):
    def __init__(self, cluster: Cluster, n_threads: int, on_progress: Callable[[str], None]):
        super().__init__(n_threads, on_progress)
        self._cluster = cluster

    @contextlib.contextmanager
    def fitting(self, fitter: Fitter) -> Iterator[tuple[Fitter, Workers]]:
        threads, limit = self._cluster.threads().values(), self._cluster.least_memory()
        needed = (_COPIES_FOR_A_WORKER + _COPIES_FOR_A_FIT) * fitter.data.matrix.nbytes
        if needed > limit:
            raise ClusterError(
                f"A worker needs about {needed / 1e9:.2g} GB for this table, and one has "
                f"{limit / 1e9:.2g} GB. Give the table as a folder of Parquet parts."
            )
        self.on_progress("sending the table")
        with self._cluster.sharing(_Guest(fitter)) as shared:
            remote = _RemoteFitter(fitter, self._cluster, shared)
            yield remote, Workers(sum(threads), self.on_progress, most_each=min(threads))


@dataclass
class _Guest:
    """The fitter on a worker."""

    fitter: Fitter
    warm: set[str] = field(default_factory=set)

    def ready_for(self, name: str, settings: Settings) -> Learner:
        learner = LEARNERS.get(name, SMALL_TREE)
        with _WARMING:
            if name not in self.warm:
                self.fitter.warm_up(learner, settings, lambda: None)
                self.warm.add(name)
        return learner


_WARMING = threading.Lock()


class _RemoteFitter(Fitter):
    fits_here = False

    def __init__(self, local: Fitter, cluster: Cluster, shared: Shared[_Guest]) -> None:
        super().__init__(
            local.data, local.splits, local.seed, local.select, local.costs, local.n_threads
        )
        self._cluster, self._shared = cluster, shared

    def warm_up(self, learner: Learner, settings: Settings, check: Check) -> None:
        """Each worker sees to its own."""

    def timed(
        self, learner: Learner, settings: Settings, fold: int | None, n_threads: int, check: Check
    ) -> tuple[list[Variant], float]:
        fit = functools.partial(_fit, self._shared, learner.name, settings, fold, n_threads)
        found: tuple[list[Variant], float] = self._cluster.gather([task(learner.name, fit)], check)[
            0
        ]
        return found


def _fit(
    shared: Shared[_Guest], name: str, settings: Settings, fold: int | None, n_threads: int
) -> tuple[list[Variant], float]:
    """Only the first fold's models are ever wanted, and the last fit's."""
    guest, check = shared.open(), cancellation_check()
    with steady_libraries():
        learner = guest.ready_for(name, settings)
        variants, seconds = guest.fitter.timed(learner, settings, fold, n_threads, check)
    made = (None if fold else own.predictor() for own in variants)
    return [
        own._replace(predictor=functools.partial(_itself, predictor))
        for own, predictor in zip(variants, made, strict=True)
    ], seconds


def _itself(predictor: Any) -> Predictor:
    return predictor
