"""Joining a cluster, or starting one on this machine, and checking that it can do the work."""

import asyncio
import collections
import contextlib
import importlib
import importlib.machinery
import logging
import signal
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import dask
import distributed
from distributed.deploy.utils import nprocesses_nthreads

from hedgerow.distributed.cluster import Cluster
from hedgerow.distributed.lockers import check_version
from hedgerow.errors import ClusterError
from hedgerow.threads import thread_count

LOCAL = "local"
_SECONDS_TO_CONNECT, _SECONDS_TO_ANSWER = 3, 15


@contextlib.contextmanager
def joined(scheduler: Any, jobs: int | None) -> Iterator[Cluster]:
    """`scheduler` is a `Client`, which stays open, or a cluster, an address, or "local"."""
    with contextlib.ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            stack.enter_context(_dask_silenced())
            if isinstance(scheduler, str) and scheduler.strip().lower() == LOCAL:
                scheduler = stack.enter_context(_local_cluster(thread_count(jobs)))
            client = stack.enter_context(_connected(scheduler))
        cluster = Cluster(client)
        _check_versions(cluster)
        yield cluster


@contextlib.contextmanager
def _connected(scheduler: Any) -> Iterator[distributed.Client]:
    """TLS follows Dask's own settings."""
    client = distributed.Client.__new__(distributed.Client)  # one that fails must be closed too
    try:
        try:
            if not scheduler:
                raise ValueError("it is empty")
            client.__init__(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rpartition(">: ")[2]
            cause = "that is a worker" if "Worker." in cause else cause.rstrip(".") or "no answer"
            raise ClusterError(
                f'Cannot reach a Dask scheduler at "{scheduler}": {cause}. '
                'Give the address that it printed as it started, or "local".'
            ) from error
        yield client
    finally:
        with contextlib.suppress(Exception):
            client.close(timeout=_SECONDS_TO_CONNECT)


def _check_versions(cluster: Cluster) -> None:
    def version() -> str | None:  # Dask sends an inner function whole, so it needs no hedgerow
        try:
            return str(importlib.import_module("hedgerow").__version__)
        except ImportError:
            return None

    async def ask(address: str) -> dict[str, Any]:
        try:
            asking = client.run(version, workers=[address], on_error="ignore")
            return dict(await asyncio.wait_for(asking, _SECONDS_TO_ANSWER))
        except TimeoutError:
            raise ClusterError(
                f"The worker at {address} has not answered in {_SECONDS_TO_ANSWER} seconds. "
                "Restart it, or take it out of the cluster."
            ) from None

    async def ask_all() -> dict[str, Any]:
        return dict(collections.ChainMap(*await asyncio.gather(*map(ask, addresses))))

    client, addresses = cluster.client, cluster.threads()
    for address, own in client.sync(ask_all).items():
        check_version(f"The worker at {address}", own, version())
    check_version("The scheduler", client.run_on_scheduler(version), version())


@contextlib.contextmanager
def _local_cluster(n_threads: int) -> Iterator[distributed.LocalCluster]:
    n_workers, n_each = nprocesses_nthreads(n_threads)
    # A new process would run the user's script again, unless that is known by this name.
    script = importlib.machinery.ModuleSpec("__main__", None)
    with (
        mock.patch.object(sys.modules["__main__"], "__spec__", script, create=True),
        distributed.LocalCluster(
            host="127.0.0.1",
            n_workers=n_workers,
            threads_per_worker=n_each,
            memory_limit=1 / n_workers,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            plugins=[_DeafToCtrlC()],
        ) as cluster,
    ):
        yield cluster


class _DeafToCtrlC(distributed.WorkerPlugin):
    """A terminal signals every process. The command decides what becomes of its workers."""

    def setup(self, worker: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextlib.contextmanager
def _dask_silenced() -> Iterator[None]:
    """Its faults reach the user as one message, or are mended."""
    with (
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}),
        distributed.utils.silence_logging_cmgr(logging.CRITICAL),
    ):
        yield
