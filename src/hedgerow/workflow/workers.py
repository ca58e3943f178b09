"""Running a batch of fits side by side, until they are done or the run is stopped."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

from hedgerow.clock import Deadline
from hedgerow.errors import ClusterError, StoppedError

Result = TypeVar("Result")

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 0.7  # for a stopped fit to hand in what it has


class Workers(Deadline):
    """Threads that can be walked away from, since a library's fit may not be interruptible."""

    def __init__(
        self, n_threads: int, on_progress: Callable[[str], None], most_each: int | None = None
    ) -> None:
        """On a cluster, the threads only wait for its own, and one fit can use `most_each`."""
        super().__init__()
        self.n_threads, self.on_progress = n_threads, on_progress
        self.most_each, self._detail = most_each or n_threads, ""
        self.was_cut_short = False

    def threads_for(self, n_jobs: int) -> int:
        """For each of that many, side by side."""
        return min(self.most_each, max(1, self.n_threads // max(1, n_jobs)))

    def say(self, detail: str) -> None:
        """From a long job, on how far it has come."""
        self._detail = f": {detail}"

    def run(
        self, jobs: Sequence[tuple[str, Callable[[Callable[[], None]], Result]]], n_each: int = 1
    ) -> list[Result | Exception]:
        """Each job has a label, and is passed a function that raises once it should give up."""
        results: list[Result | Exception] = [StoppedError()] * len(jobs)
        waiting, has_ended = deque(enumerate(jobs)), threading.Event()

        def check() -> None:
            if has_ended.is_set():
                raise StoppedError

        def work() -> None:
            with contextlib.suppress(IndexError):
                while not has_ended.is_set():
                    index, (label, job) = waiting.popleft()
                    labels.append(label)
                    self._detail = ""
                    try:
                        results[index] = job(check)
                    except ClusterError as error:
                        faults.append(error)
                        has_ended.set()
                    except Exception as error:  # a learner that fails is reported, and no more
                        results[index] = error

        labels: list[str] = []
        faults: list[ClusterError] = []
        n_workers = 0 if self.is_over else min(len(jobs), max(1, self.n_threads // n_each))
        threads = [threading.Thread(target=work, daemon=True) for _ in range(n_workers)]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive() and not (self.is_over or faults):
                    thread.join(_POLL_SECONDS)
                    if labels:
                        self.on_progress(
                            f"{labels[-1]} ({len(labels)} of {len(jobs)}){self._detail}"
                        )
        finally:
            has_ended.set()
        if faults:
            raise faults[0]
        last_call = time.monotonic() + _GRACE_SECONDS
        for thread in filter(threading.Thread.is_alive, threads):
            self.was_cut_short = True
            thread.join(max(0, last_call - time.monotonic()))
        finished = list(results)
        self.was_cut_short |= any(isinstance(own, StoppedError) for own in finished)
        return finished
