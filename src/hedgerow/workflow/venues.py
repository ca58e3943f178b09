"""Where a run's table lies, and where its fits are done."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from hedgerow.tables.options import ReadOptions
from hedgerow.tables.reading import read_cells
from hedgerow.threads import thread_count
from hedgerow.workflow.examples import Examples, Roles, load_examples
from hedgerow.workflow.on_cluster.choosing import cluster_of, is_in_parts
from hedgerow.workflow.planning import Plan
from hedgerow.workflow.splitting import Splits, split_rows
from hedgerow.workflow.trials import Fitter
from hedgerow.workflow.workers import Workers

_USUAL_FOLDS = 5


class Venue:
    """This process, for both. A cluster's venues replace some of the steps."""

    def __init__(self, n_threads: int, on_progress: Callable[[str], None]) -> None:
        self.n_threads, self.on_progress = n_threads, on_progress
        self.options: dict[str, Any] = {}  # that a repeat of the run would need

    def load(
        self,
        data: Any,
        options: ReadOptions,
        roles: Roles,
        task: str | None,
        export_to: str | None,
        seed: int,
    ) -> Examples:
        return load_examples(read_cells(data, options, self.on_progress), roles, task, export_to)

    def split(
        self, examples: Examples, folds: int | None, holdout: float | None, seed: int
    ) -> tuple[Splits, int]:
        """And how many of the table's rows the first fold fits."""
        splits = split_rows(examples, folds or _USUAL_FOLDS, holdout, seed)
        return splits, len(splits.splits[0].fitted)

    def suited(self, plan: Plan) -> Plan:
        return plan

    @contextlib.contextmanager
    def fitting(self, fitter: Fitter) -> Iterator[tuple[Fitter, Workers]]:
        yield fitter, Workers(self.n_threads, self.on_progress)


@contextlib.contextmanager
def venue_for(
    data: Any, scheduler: Any, jobs: int | None, on_progress: Callable[[str], None]
) -> Iterator[Venue]:
    in_parts = is_in_parts(data, scheduler)
    if scheduler is None:
        yield Venue(thread_count(jobs), on_progress)
        return
    with cluster_of(scheduler, jobs, on_progress) as cluster:
        from hedgerow.workflow.on_cluster.in_parts import InParts
        from hedgerow.workflow.on_cluster.whole import Whole

        yield (InParts if in_parts else Whole)(cluster, thread_count(jobs), on_progress)
