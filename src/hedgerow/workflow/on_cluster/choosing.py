"""Whether a verb runs on a cluster, decided before Dask is imported."""

import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hedgerow.errors import HedgerowError, needs_extra, notify
from hedgerow.tables.frames import is_dask_frame

if TYPE_CHECKING:
    from hedgerow.distributed.cluster import Cluster


def is_in_parts(data: Any, scheduler: Any) -> bool:
    """Whether workers read the table, each some of it: a folder, or a Dask frame."""
    if is_dask_frame(data) and scheduler is None:
        raise HedgerowError('A Dask frame needs a cluster. Give scheduler=client, or "local".')
    is_folder = isinstance(data, str | os.PathLike) and os.path.isdir(data)  # noqa: PTH112
    return scheduler is not None and (is_dask_frame(data) or is_folder)


def notify_if_unused(scheduler: Any) -> None:
    if scheduler is not None:
        notify("Scored on this machine. A cluster scores a folder of Parquet parts.")


def cluster_of(
    scheduler: Any, jobs: int | None, on_progress: Callable[[str], None]
) -> contextlib.AbstractContextManager["Cluster"]:
    on_progress("joining the cluster")
    with needs_extra("dask"):
        from hedgerow.distributed.connecting import joined
    return joined(scheduler, jobs)
