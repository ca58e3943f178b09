"""Real worker processes on 127.0.0.1, and tables in parts."""

import contextlib
import logging
import os
import signal
import time
from pathlib import Path

import pytest

distributed = pytest.importorskip("distributed")

# Dask warns of its own affairs, and leaves sockets for the collector when a worker is killed.
QUIET = pytest.mark.filterwarnings(
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
    "ignore::DeprecationWarning:(distributed|dask|tornado)",
)


@contextlib.contextmanager
def started(n_workers=2, threads=1, **options):
    with (
        distributed.LocalCluster(
            host="127.0.0.1",
            n_workers=n_workers,
            threads_per_worker=threads,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            **options,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def in_parts(table, folder, n_parts=6):
    Path(folder).mkdir()
    for number, part in enumerate(table.iter_slices(-(-len(table) // n_parts))):
        part.write_parquet(Path(folder) / f"part-{number}.parquet")
    return folder


def killing_at(client, words):
    """A progress callback that ends one worker, the first time that it hears these words."""
    client.wait_for_workers(2)
    victims = list(client.run(os.getpid).values())[:1]

    def on_progress(step):
        if words in step and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    on_progress.victims = victims
    return on_progress


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_clear(client):
    """No task is running or kept, and no locker is left."""

    def leftovers(dask_worker):
        lockers = [name for name in dask_worker.plugins if name.startswith("hedgerow")]
        return len(lockers) + len(dask_worker.state.tasks)

    return not any(client.run(leftovers).values())
