"""A table in parts. The search sees a sample, and boosting and forests fit all the other rows."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from hedgerow.catalogue.boosting_learner import fit_rounds
from hedgerow.catalogue.learner import Fit, Learner, Settings, Variant
from hedgerow.catalogue.learners import FORESTS
from hedgerow.distributed.boosting import ShardedRun
from hedgerow.distributed.cluster import Check, Cluster
from hedgerow.distributed.encoding import Barred
from hedgerow.distributed.forests import fit_forest, shard_rows
from hedgerow.distributed.spread import Reading, Spread
from hedgerow.errors import HedgerowError, counted
from hedgerow.tables.options import ReadOptions
from hedgerow.workflow.examples import Examples, Roles
from hedgerow.workflow.on_cluster.sampled import Sampled, load_sampled
from hedgerow.workflow.planning import QUICK, Plan
from hedgerow.workflow.splitting import Splits
from hedgerow.workflow.trials import Fitter
from hedgerow.workflow.venues import Venue
from hedgerow.workflow.workers import Workers

_HELD_SHARE, _MOST_OF_SAMPLE = 0.2, 0.5
_NEGLIGIBLE_SHARE = 0.02  # of the rows: to add fewer, a second fit is not worth its time
_BY_QUANTILES = ("absolute_error", "huber", "quantile")


class InParts(Venue):
    def __init__(self, cluster: Cluster, n_threads: int, on_progress: Callable[[str], None]):
        super().__init__(n_threads, on_progress)
        self._cluster, self.options = cluster, {"scheduler": "ADDRESS"}

    def load(
        self,
        data: Any,
        options: ReadOptions,
        roles: Roles,
        task: str | None,
        export_to: str | None,
        seed: int,
    ) -> Examples:
        self.on_progress("sampling the table")
        examples, self._sampled = load_sampled(
            self._cluster, data, options, roles, task, export_to, seed
        )
        return examples

    def split(
        self, examples: Examples, folds: int | None, holdout: float | None, seed: int
    ) -> tuple[Splits, int]:
        """Rows held out by time or group take their like with them. Others go alone."""
        n_rows, n_sampled = examples.n_rows, examples.data.n_rows
        goes_alone = examples.times is None and examples.groups is None
        if folds is None and holdout is None:
            holdout = min(_HELD_SHARE * (n_rows / n_sampled if goes_alone else 1), _MOST_OF_SAMPLE)
        splits, n_fitted = super().split(examples, folds, holdout, seed)
        n_copies = n_sampled - splits.units.max() - 1
        if goes_alone and n_copies < _NEGLIGIBLE_SHARE * n_sampled:
            self._n_fitted = n_rows - (n_sampled - n_fitted)
        else:
            self._n_fitted = n_rows * n_fitted // n_sampled
        return splits, self._n_fitted

    def suited(self, plan: Plan) -> Plan:
        if any("pca" in own for own in plan.fixed.values()):
            raise HedgerowError("A table in parts takes no --pca. Leave it out.")
        if (loss := plan.fixed.get("boosting", {}).get("loss")) in _BY_QUANTILES:
            raise HedgerowError(
                f'The loss "{loss}" needs quantiles of all the rows, which no worker has when a '
                "table is in parts. Choose another loss."
            )
        learners = [
            self._as_fitted(own) for own in plan.learners if own.name in (*QUICK, *plan.owed)
        ]
        others = (own.name for own in plan.learners if own.name not in (*QUICK, *plan.owed))
        skipped = dict.fromkeys(others, "not tried on a table in parts, unless --models names them")
        return replace(plan, learners=learners, skipped=skipped)

    def _as_fitted(self, learner: Learner) -> Learner:
        """With the settings and the cost that suit the rows which one of its models sees."""
        if learner.name == "boosting":
            return replace(
                learner,
                portfolio=lambda shape: learner.portfolio(shape._replace(is_absolute=False)),
            )
        n_rows = _rows_seen(self._sampled, learner.name)
        return replace(
            learner,
            portfolio=lambda shape: learner.portfolio(shape._replace(n_rows=n_rows)),
            cost=lambda shape, settings: learner.cost(shape._replace(n_rows=n_rows), settings),
        )

    @contextlib.contextmanager
    def fitting(self, fitter: Fitter) -> Iterator[tuple[Fitter, Workers]]:
        if fitter.select:
            raise HedgerowError(
                "A table in parts takes no --select. Leave columns out with --ignore."
            )
        workers = Workers(1, self.on_progress)  # each fit has the whole cluster
        sharded = _ShardedFitter(fitter, self._cluster, self._sampled, workers.say)
        sharded.refits = self._n_fitted < (1 - _NEGLIGIBLE_SHARE) * sharded.n_rows
        yield sharded, workers


def _rows_seen(sampled: Sampled, name: str) -> int:
    data = sampled.rows.data
    return (
        shard_rows(sampled.table.n_rows, data.schema.n_columns) if name in FORESTS else data.n_rows
    )


class _ShardedFitter(Fitter):
    fits_here = False

    def __init__(
        self, local: Fitter, cluster: Cluster, sampled: Sampled, on_progress: Callable[[str], None]
    ) -> None:
        super().__init__(local.data, local.splits, local.seed, None, local.costs, local.n_threads)
        self._cluster, self._sampled, self._on_progress = cluster, sampled, on_progress
        self._spreads: dict[int | None, Spread] = {}
        self.n_rows = sampled.n_rows

    def note(self, name: str) -> str:
        if name in FORESTS:
            return f"each tree on about {counted(_rows_seen(self._sampled, name), 'row')}"
        is_sampled = name != "boosting" and self.data.n_rows < self.n_rows
        return f"on a sample of {len(self.splits[0].fitted):,} rows" * is_sampled

    def timed(
        self, learner: Learner, settings: Settings, fold: int | None, n_threads: int, check: Check
    ) -> tuple[list[Variant], float]:
        if learner.name == "boosting":
            learner = replace(learner, fit=functools.partial(_boost, self._spread(fold)))
        elif trees := FORESTS.get(learner.name):
            learner = replace(learner, fit=functools.partial(fit_forest, trees, self._spread(fold)))
        return super().timed(learner, settings, fold, self.n_threads, check)

    def _spread(self, fold: int | None) -> Spread:
        if fold not in self._spreads:
            table, encoder, fitted, rare, _ = self._sampled
            barred = Barred()
            if fold is not None:
                fitted, held = map(fitted.of_rows, self.splits[fold])
                barred = Barred.by(held, fitted, self.n_rows)
            reading = Reading(encoder, barred)
            self._spreads[fold] = Spread(
                self._cluster, table, reading, fitted, rare, self._on_progress
            )
        return self._spreads[fold]


def _boost(spread: Spread, job: Fit) -> Iterator[Variant]:
    return fit_rounds(
        job, spread.table.n_rows, lambda *given: ShardedRun(spread, job.check, *given).running()
    )
