"""The search: a portfolio on the first folds, tuning, and then the other folds for the best.

Work is counted in the learners' own estimates of seconds, so the search is the same on any machine.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from hedgerow.catalogue.learner import Learner, Settings
from hedgerow.catalogue.learners import SMALL_TREE
from hedgerow.errors import HedgerowError
from hedgerow.workflow.judging import Bench
from hedgerow.workflow.metrics import Judge
from hedgerow.workflow.planning import Plan
from hedgerow.workflow.splitting import Splits
from hedgerow.workflow.trials import Fitter, Trial
from hedgerow.workflow.workers import StoppedError, Workers

_SURE = ("baseline", "cart", SMALL_TREE.name)  # quick, and run to the end whatever the budget
_FIRST_SHARE, _REFIT_SHARE = 0.6, 0.25  # of the plan's seconds
_AFTER_SCOUTS = 0.24  # is left for other learners, however costly boosting has proved
_MOST_FOR_A_LONG_SHOT, _TRIFLE = 0.04, 0.008
_MOST_SHARES = {"forest": 0.25, "extra-trees": 0.25, "mlp": 0.2, "svm": 0.12}
_CLOSE = 0.01  # a loss within this share of the best goes on to the other folds
_ENOUGH_HELD_ROWS = 3000
_ROWS_TO_WARM_UP = 64
_TUNING_BATCH, _MOST_TUNED, _TUNING_SHARE = 6, 120, 0.55


class Search:
    def __init__(
        self, plan: Plan, fitter: Fitter, splits: Splits, judge: Judge, workers: Workers
    ) -> None:
        self.plan, self.fitter, self.splits, self.judge, self.workers = (
            plan,
            fitter,
            splits,
            judge,
            workers,
        )
        self.trials: list[Trial] = []
        self._benches: dict[int, Bench] = {}
        self.unrefitted: list[str] = []
        self.skipped: dict[str, str] = {}
        self.spent, self.n_folds = 0.0, plan.n_first_folds
        entries = [(SMALL_TREE, {}), *plan.entries()]
        self._waiting = [self._trial(*entry) for entry in entries]

    def bench(self, n_folds: int) -> Bench:
        if n_folds not in self._benches:
            self._benches[n_folds] = Bench(self.splits.held(self.fitter.data, n_folds), self.judge)
        return self._benches[n_folds]

    def finished(self, n_folds: int) -> list[Trial]:
        return [own for own in self.trials if len(own.folds) >= n_folds and not own.failure]

    def blendable(self, n_folds: int) -> list[Trial]:
        """Neighbours add little to a blend, and would make it slow and full of training rows."""
        apart = (SMALL_TREE.name, *(() if "knn" in self.plan.owed else ("knn",)))
        return [own for own in self.finished(n_folds) if own.learner.name not in apart]

    def warm_up(self) -> None:
        """A first fit may have kernels to compile, which must not count as some learner's time."""
        rows = self.splits.splits[0].fitted[:_ROWS_TO_WARM_UP]
        for trial in {own.learner.name: own for own in self._waiting}.values():
            if trial.learner.name in ("cart", "boosting", "c45", "rules"):
                settings = trial.settings | (
                    {"n_estimators": 1} if "learning_rate" in trial.settings else {}
                )
                self.workers.run(
                    [
                        (
                            "loading the kernels",
                            functools.partial(
                                self.fitter.variants, trial.learner, settings, rows, rows, 1
                            ),
                        )
                    ]
                )

    def run(self) -> None:
        deadline, self.workers.deadline = self.workers.deadline, math.inf
        sure = [own for own in self._waiting if own.learner.name in _SURE]
        self._try(sure)
        self.workers.deadline = deadline
        waiting = [own for own in self._waiting if own not in sure]
        # How many rounds boosting needs depends on the table, so its first fits price the others.
        boosted = [own for own in waiting if own.learner.name == "boosting"]
        scouts = boosted[: 2 if self.n_folds == 1 else 1]
        guesses = [own.cost for own in scouts]
        self._try(scouts)
        for trial in boosted[len(scouts) :]:
            trial.cost *= scouts[0].cost / guesses[0]
        self._try(self._affordable([own for own in waiting if own not in scouts]))
        if self.plan.effort == "thorough":
            self._tune()
        self._finish()
        if self.workers.is_interrupted and len(self.finished(1)) < len(sure):
            raise KeyboardInterrupt
        self._note_absences()

    def _trial(self, learner: Learner, settings: Settings) -> Trial:
        return Trial(learner, settings, learner.cost(self.plan.shape, settings))

    def _affordable(self, trials: Sequence[Trial]) -> list[Trial]:
        left = max(_FIRST_SHARE * self.plan.seconds - self.spent, _AFTER_SCOUTS * self.plan.seconds)
        chosen: list[Trial] = []
        if self.plan.effort == "thorough":
            left /= 2
        for trial in trials:
            name, cost = trial.learner.name, trial.cost * self.n_folds
            is_first = all(own.learner is not trial.learner for own in (*self.trials, *chosen))
            most = min(left, _MOST_SHARES.get(name, _MOST_FOR_A_LONG_SHOT) * self.plan.seconds)
            if name == "boosting":
                most = left - max(
                    0, self.spent - (_FIRST_SHARE - _AFTER_SCOUTS) * self.plan.seconds
                )
            elif self.plan.effort == "quick" or (name in ("logistic", "ridge") and is_first):
                most = left
            if cost <= max(most, _TRIFLE * self.plan.seconds) or (
                is_first and name in self.plan.owed
            ):
                chosen.append(trial)
                left -= cost
            elif is_first:
                self.skipped[name] = f"skipped as too slow for this table {self.plan.limit}"
        return chosen

    def _try(self, trials: Sequence[Trial]) -> None:
        self.trials += trials
        self._fit_folds(trials, self.plan.n_first_folds)

    def _fit_folds(self, trials: Sequence[Trial], n_folds: int) -> None:
        work = [(trial, fold) for trial in trials for fold in range(len(trial.folds), n_folds)]
        n_each = max(1, self.workers.n_threads // max(1, len(work)))
        jobs = [
            (
                f"{trial.learner.name}, fold {fold + 1}",
                functools.partial(
                    self.fitter.fold, trial, *self.splits.splits[fold], fold == 0, n_each
                ),
            )
            for trial, fold in work
        ]
        for (trial, fold), result in zip(work, self.workers.run(jobs, n_each), strict=True):
            if isinstance(result, Exception):
                if not isinstance(result, StoppedError):
                    trial.failure = str(result).strip().partition("\n")[0] or type(result).__name__
            elif fold == len(trial.folds):
                trial.folds.append(result)
                self.spent += result.variants[-1].seconds or trial.cost
        for trial in trials:
            if costs := [
                own.variants[-1].seconds for own in trial.folds if own.variants[-1].seconds
            ]:
                trial.cost = float(np.mean(costs))

    def _tune(self) -> None:
        from hedgerow.workflow.tuning import Tuner  # imports Optuna

        bench, tuners, n_tuned = self.bench(self.n_folds), {}, 0
        while n_tuned < _MOST_TUNED and not self.workers.is_stopped:
            shares = {
                own: share
                for own, share in bench.blend_weights(self.blendable(self.n_folds)).items()
                if own.learner.space
            }
            leaders = list(shares) or [
                own for own in self.finished(self.n_folds) if own.learner.space
            ]
            batch, left = [], _TUNING_SHARE * self.plan.seconds - self.spent
            for at in range(_TUNING_BATCH if leaders else 0):
                leader = leaders[at % len(leaders)]
                name = leader.learner.name
                if name not in tuners:
                    tuners[name] = Tuner(leader.learner, self.plan.fixed[name], self.fitter.seed)
                if (left := left - leader.cost * self.n_folds) > 0:
                    ticket, settings = tuners[name].ask()
                    batch.append(
                        (ticket, Trial(leader.learner, leader.settings | settings, leader.cost))
                    )
            if not batch:
                return
            self._try([trial for _, trial in batch])
            for ticket, trial in batch:
                is_done = trial in self.finished(self.n_folds)
                loss = bench.mean_loss(bench.best_of([trial])[1]) if is_done else None
                tuners[trial.learner.name].tell(ticket, loss)
            n_tuned += len(batch)

    def _finish(self) -> None:
        """Drop the weak, and give the rest every fold, unless the first have rows enough."""
        n_all, trials = len(self.splits.splits), self.finished(self.n_folds)
        if self.n_folds == n_all or not trials or self.workers.is_stopped:
            return
        bench = self.bench(self.n_folds)
        losses = {trial: bench.mean_loss(bench.best_of([trial])[1]) for trial in trials}
        by_loss = sorted(trials, key=losses.__getitem__)
        firsts = {trial.learner.name: trial for trial in reversed(by_loss)}
        owed = (*_SURE, "rules", *self.plan.owed)
        kept = dict.fromkeys(
            [
                by_loss[0],
                *bench.blend_weights(self.blendable(self.n_folds)),
                *(firsts[own] for own in owed if own in firsts),
            ]
        )
        left = (1 - _REFIT_SHARE) * self.plan.seconds - self.spent
        left -= sum(trial.cost for trial in kept) * (n_all - self.n_folds)
        if left < 0 and len(bench.held.rows) >= _ENOUGH_HELD_ROWS and not self.plan.needs_all_folds:
            return
        # The metric may prefer a learner that the loss does not.
        scores = (
            {
                name: self.judge.demerit(bench.single(name, [own]).results)
                for name, own in firsts.items()
            }
            if self.judge.metric not in ("log_loss", "rmse")
            else {}
        )
        if scores:
            kept.setdefault(firsts[min(scores, key=scores.__getitem__)])
        for trial in by_loss:
            cost = trial.cost * (n_all - self.n_folds)
            if (
                trial not in kept
                and losses[trial] <= (1 + _CLOSE) * losses[by_loss[0]]
                and cost <= left
            ):
                kept[trial], left = None, left - cost
        self._fit_folds(list(kept), n_all)
        if all(len(trial.folds) == n_all or trial.failure for trial in kept):
            self.n_folds = n_all

    def _note_absences(self) -> None:
        done = {trial.learner.name for trial in self.finished(self.plan.n_first_folds)}
        for trial in self.trials:
            if trial.learner.name not in done:
                reason = f"failed: {trial.failure}" if trial.failure else "not finished in time"
                self.skipped.setdefault(trial.learner.name, reason)
        self.skipped = {name: reason for name, reason in self.skipped.items() if name not in done}
        named = [own for own in self.plan.named or () if own in self.skipped]
        wanted = done & set(self.plan.named or done) if named else done
        if not wanted and any(
            self.skipped[own].startswith("failed") for own in named or self.skipped
        ):
            name = (named or list(self.skipped))[0]
            raise HedgerowError(f"No model could be fitted. {name} {self.skipped[name]}")
