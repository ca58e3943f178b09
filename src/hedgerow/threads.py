"""Plain threads for jobs that release the GIL. They survive a fork and concurrent callers."""

import contextlib
import functools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 512


def usable_cpus() -> int:
    """CPUs left to this process by its affinity and its container's quota."""
    import joblib  # slow to import, and small predictions never ask

    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every usable CPU, -2 all but one, and so on."""
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning. Use a positive count, or None for every CPU.")
    if n_jobs is None:
        return usable_cpus()
    return n_jobs if n_jobs > 0 else max(1, usable_cpus() + 1 + n_jobs)


def in_order(
    job: Callable[[Item], Result],
    items: Iterable[Item],
    n_threads: int,
    on_exit: Callable[[], None] = lambda: None,
) -> Generator[Result, None, None]:
    """Yield `job(item)` for each item, while the caller's thread stays free for Ctrl-C.

    Jobs start only a little ahead of the reader, which bounds the memory of waiting results.
    `on_exit` runs before the threads are joined: it is the place to tell long jobs to stop.
    """
    pool = ThreadPoolExecutor(n_threads, thread_name_prefix="hedgerow")
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(job, item))
            if len(running) > 2 * n_threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        on_exit()
        pool.shutdown(cancel_futures=True)


def run_all(job: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> list[Result]:
    """Run short jobs on the caller's thread, helped by any of the pool's that are free."""
    if min(len(items), n_threads) <= 1:
        return [job(item) for item in items]
    waiting, results = deque(enumerate(items)), {}

    def work() -> None:
        try:
            while (taken := _take(waiting)) is not None:
                results[taken[0]] = job(taken[1])
        finally:
            waiting.clear()

    helpers = [_pool().submit(work) for _ in range(min(len(items), n_threads) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[index] for index in range(len(items))]


@contextlib.contextmanager
def beside(jobs: Sequence[Callable[[], object]], stop: Callable[[], None]) -> Iterator[None]:
    """Run the jobs on the pool for as long as the block lasts. `stop` makes them return."""
    running: list[Future[object]] = []
    try:
        running.extend(_pool().submit(job) for job in jobs)
        yield
    finally:
        stop()
        for job in running:
            if not job.cancel():
                job.result()


def _take(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@functools.cache
def _pool() -> ThreadPoolExecutor:
    """Threads start on demand, and stay: starting one takes as long as a small prediction."""
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="hedgerow")


if hasattr(os, "register_at_fork"):  # a child inherits the pool, but none of its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
