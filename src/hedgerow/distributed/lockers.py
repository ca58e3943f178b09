"""What a run keeps on every worker, for as long as it needs it.

A locker is a worker plugin. So it is sent to each worker once, reaches those that join later, and
is never spilled or dropped as a spare copy, which Dask does to scattered data.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

import distributed

import hedgerow
from hedgerow.errors import ClusterError, StoppedError

Content = TypeVar("Content")


@dataclass(frozen=True)
class Shared(Generic[Content]):
    """The key to a locker, which is all that a task carries."""

    name: str
    version: str

    def open(self) -> Content:
        worker = distributed.get_worker()
        check_version(f"The worker at {worker.address}", hedgerow.__version__, self.version)
        if self.name not in worker.plugins:
            raise StoppedError
        return cast(Content, worker.plugins[self.name].content)


class Locker(distributed.WorkerPlugin):
    def __init__(self, content: object) -> None:
        self.content = content

    def setup(self, worker: Any) -> None:
        logging.getLogger("distributed.worker").addFilter(self._is_news)

    def teardown(self, worker: Any) -> None:
        logging.getLogger("distributed.worker").removeFilter(self._is_news)
        self.content = None

    def _is_news(self, record: logging.LogRecord) -> bool:
        """Dask logs each of boosting's questions, and there are thousands."""
        return not record.getMessage().startswith("Run out-of-band function '_hedgerow")


class Janitor(distributed.SchedulerPlugin):
    """Empties the lockers of a client that has left, as one that is killed cannot."""

    idempotent, name = True, "hedgerow-janitor"

    def remove_client(self, scheduler: Any, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.startswith(locker_prefix(client)):
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)


def locker_prefix(client_id: str) -> str:
    return f"hedgerow-{client_id}-"


def cancellation_check() -> Callable[[], None]:
    """For a running task, which Dask cannot stop. It raises once the task has been cancelled."""
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def check() -> None:
        if task.state == "cancelled":
            raise StoppedError

    return check


def check_version(who: str, theirs: str | None, ours: str | None) -> None:
    if theirs != ours:
        found = "no hedgerow" if theirs is None else f"hedgerow {theirs}"
        raise ClusterError(f"{who} has {found}, and this is {ours}. Install {ours} there.")
