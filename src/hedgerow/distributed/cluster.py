"""The few things that hedgerow asks of Dask, with each fault as one of two errors."""

import asyncio
import concurrent.futures
import contextlib
import functools
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import dask
import distributed

import hedgerow
from hedgerow.distributed.lockers import Janitor, Locker, Shared, locker_prefix
from hedgerow.errors import ClusterError, HedgerowError

Content = TypeVar("Content")
Check = Callable[[], None]  # raises once the work is no longer wanted

_POLL_SECONDS, _WATCH_SECONDS = 0.1, 1.0
_SECONDS_FOR_A_WORKER = 10
_SECONDS_PAUSED = 60
_FAN_IN, _MOST_SENDINGS = 8, 5


class WorkerLostError(Exception):
    """Work that was tied to one worker has gone with it, and must be done again."""


class Cluster:
    def __init__(self, client: distributed.Client) -> None:
        self.client, self._watched_at = client, time.monotonic()
        self._paused_since: dict[str, float] = {}

    def threads(self) -> dict[str, int]:
        """By worker. If there is none, as while one restarts, it waits a little."""
        deadline = time.monotonic() + _SECONDS_FOR_A_WORKER
        while not (workers := self._workers()):
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"The cluster has had no workers for {_SECONDS_FOR_A_WORKER} seconds. "
                    "If they died, their logs say why. "
                    f"Start some with: dask worker {self.client.scheduler.address}"
                )
            time.sleep(_POLL_SECONDS)
        return {address: own["nthreads"] for address, own in workers.items()}

    def least_memory(self) -> float:
        """The lowest limit of a worker, in bytes."""
        limits = [own["memory_limit"] for own in self._workers().values()]
        return float(min(filter(None, limits), default="inf"))

    @contextlib.contextmanager
    def sharing(self, content: Content) -> Iterator[Shared[Content]]:
        name = locker_prefix(self.client.id) + secrets.token_hex(4)
        try:
            self._register(Locker(content), name)
            yield Shared(name, hedgerow.__version__)
        finally:
            with contextlib.suppress(Exception):  # then the worker or the scheduler has gone too
                self.client.unregister_worker_plugin(name)

    def ask_all(self, question: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """Each live worker's answer, in one round trip: about a quarter of the time of a task."""
        with self._reaching_scheduler():
            answers = self.client.run(question, *arguments, on_error="return")
        for answer in answers.values():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):
                raise answer
        return {address: own for address, own in answers.items() if not isinstance(own, OSError)}

    def gather(
        self,
        tasks: Sequence[Any],
        check: Check = lambda: None,
        on_done: Callable[[int], None] = lambda n_done: None,
        needed: Sequence[str] = (),
    ) -> list[Any]:
        """Compute delayed tasks, which are cancelled on any error. Some workers may be `needed`."""
        with self._reaching_scheduler():
            futures = self.client.compute(list(tasks), optimize_graph=False)
        try:
            while not _have_ended(futures):
                check()
                on_done(sum(own.done() for own in futures))
                self._watch(needed)
            failed = [own for own in futures if own.status == "error"]
            return self._fetch(failed[:1] or futures, check, needed)
        except distributed.KilledWorker as error:
            raise HedgerowError(
                "Several workers died at one task, most likely short of memory. Give them more, "
                "or fewer threads."
            ) from error
        finally:
            for future in futures:  # which cancels any that has not ended
                future.release()

    def merged(
        self, tasks: Sequence[Any], merge: Callable[[Any, Any], Any], check: Check = lambda: None
    ) -> Any:
        """The tasks' results, merged in their order on the workers."""
        while len(tasks) > 1:
            groups = (tasks[at : at + _FAN_IN] for at in range(0, len(tasks), _FAN_IN))
            tasks = [task("merge", functools.partial(_fold, merge), *own) for own in groups]
        return self.gather(tasks, check)[0]

    def _fetch(
        self, futures: Sequence[distributed.Future], check: Check, needed: Sequence[str]
    ) -> list[Any]:
        """Still watching, since a worker may die between ending a task and handing it over."""

        async def fetch() -> list[Any]:
            return list(await self.client.gather(futures, asynchronous=True))

        with self._reaching_scheduler():
            fetching = asyncio.run_coroutine_threadsafe(fetch(), self.client.loop.asyncio_loop)
            try:
                while not concurrent.futures.wait([fetching], _POLL_SECONDS).done:
                    check()
                    self._watch(needed)
                return fetching.result()
            finally:
                fetching.cancel()

    def _register(self, locker: Locker, name: str) -> None:
        with self._reaching_scheduler():
            self.client.register_plugin(Janitor())
            for n_left in reversed(range(_MOST_SENDINGS)):
                try:
                    self.client.register_plugin(locker, name)
                    return
                except OSError:  # a worker died meanwhile, and the others may not have it yet
                    if not n_left:
                        raise

    def _workers(self) -> dict[str, Any]:
        with self._reaching_scheduler():
            return dict(self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"])

    def _watch(self, needed: Sequence[str]) -> None:
        """Dask would wait for ever for a worker that has gone, or that is too full to work."""
        if (now := time.monotonic()) < self._watched_at + _WATCH_SECONDS:
            return
        self._watched_at, workers = now, self._workers()
        if not set(needed) <= workers.keys():
            raise WorkerLostError
        if not workers:
            self.threads()
        paused = [address for address, own in workers.items() if own["status"] == "paused"]
        self._paused_since = {own: self._paused_since.get(own, now) for own in paused}
        for address, since in self._paused_since.items():
            if now - since > _SECONDS_PAUSED and (address in needed or len(paused) == len(workers)):
                raise ClusterError(
                    f"The worker at {address} has stopped for lack of memory. Raise its "
                    "--memory-limit, or give it fewer threads."
                )

    @contextlib.contextmanager
    def _reaching_scheduler(self) -> Iterator[None]:
        lost = ClusterError("The connection to the Dask scheduler is closed. Check that it is up.")
        if self.client.status != "running":
            raise lost
        try:
            yield
        except concurrent.futures.CancelledError as error:
            raise ClusterError(f"The cluster cancelled the work: {error}") from error
        except (OSError, AttributeError, distributed.client.ClosedClientError) as error:
            if self.client.status == "running" and not isinstance(
                error, distributed.comm.CommClosedError
            ):
                raise
            raise lost from error


def task(label: str, function: Callable[..., Any], *inputs: Any, worker: str | None = None) -> Any:
    """Only the `inputs` are searched for other tasks' results. Bind the rest to the function."""
    key = f"hedgerow-{label}-{secrets.token_hex(16)}"
    with dask.annotate(workers=[worker]) if worker else contextlib.nullcontext():
        return dask.delayed(function, name=key, pure=False)(*inputs, dask_key_name=key)


def _fold(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    return functools.reduce(merge, results)


def _have_ended(futures: Sequence[distributed.Future]) -> bool:
    """Or one has failed. It waits a moment for that."""
    waiting = [own for own in futures if not own.done()]
    if not waiting or any(own.status in ("error", "cancelled") for own in futures):
        return True
    with contextlib.suppress(TimeoutError, concurrent.futures.CancelledError):
        waiting[-1].exception(_POLL_SECONDS)
    return all(own.done() for own in futures)
