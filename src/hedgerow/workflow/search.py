"""The search: a portfolio on the first folds, tuning, and then the other folds for the best.

Work is counted in the learners' own estimates of seconds, so the search is the same on any machine.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from hedgerow.catalogue.learner import Learner, Settings
from hedgerow.catalogue.learners import SMALL_TREE
from hedgerow.errors import HedgerowError, StoppedError
from hedgerow.workflow.admitting import admit
from hedgerow.workflow.judging import Bench
from hedgerow.workflow.metrics import Judge
from hedgerow.workflow.planning import Plan
from hedgerow.workflow.precompiling import compiling_ahead
from hedgerow.workflow.splitting import Splits
from hedgerow.workflow.trials import Fitter, Trial
from hedgerow.workflow.workers import Workers

_SURE = ("baseline", "cart", SMALL_TREE.name)  # quick, and run to the end whatever the budget
_REFIT_SHARE = 0.25  # of the plan's seconds
_CLOSE = 0.01  # a loss within this share of the best goes on to the other folds
_ENOUGH_HELD_ROWS = 3000


class Search:
    def __init__(
        self, plan: Plan, fitter: Fitter, splits: Splits, judge: Judge, workers: Workers
    ) -> None:
        self.plan = plan
        self.fitter = fitter
        self.splits = splits
        self.judge = judge
        self.workers = workers
        self.trials: list[Trial] = []
        self._benches: dict[int, Bench] = {}
        self.unrefitted: list[str] = []
        self.skipped = dict(plan.skipped)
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
        return [own for own in self.finished(n_folds) if own.learner.name != SMALL_TREE.name]

    def warm_up(self) -> None:
        trials, workers = {own.learner.name: own for own in self._waiting}, self.workers

        def load(trial: Trial, check: Callable[[], None]) -> None:
            wait(trial.learner.name, check)
            self.fitter.warm_up(trial.learner, trial.settings, check)

        with compiling_ahead(trials if self.fitter.fits_here else (), workers.n_threads) as wait:
            for trial in trials.values():
                workers.run([("loading the kernels", functools.partial(load, trial))])

    def run(self) -> None:
        deadline, self.workers.deadline = self.workers.deadline, math.inf
        sure = [own for own in self._waiting if own.learner.name in _SURE]
        self.try_out(sure)
        self.workers.deadline = deadline
        waiting = [own for own in self._waiting if own not in sure]
        # How many rounds boosting needs depends on the table, so its first fits price the others.
        boosted = [own for own in waiting if own.learner.name == "boosting"]
        scouts = boosted[: 2 if self.n_folds == 1 else 1]
        guesses = [own.cost for own in scouts]
        self.try_out(scouts)
        for trial in boosted[len(scouts) :]:
            trial.cost *= scouts[0].cost / guesses[0]
        others = [own for own in waiting if own not in scouts]
        chosen, too_slow = admit(self.plan, others, self.trials, self.spent)
        self.skipped |= too_slow
        self.try_out(chosen)
        if self.plan.effort == "thorough":
            from hedgerow.workflow.tuning import tune  # imports Optuna

            tune(self)
        self._finish()
        if self.workers.is_interrupted and len(self.finished(1)) < len(sure):
            raise KeyboardInterrupt
        self._note_absences()

    def _trial(self, learner: Learner, settings: Settings) -> Trial:
        return Trial(learner, settings, learner.cost(self.plan.shape, settings))

    def try_out(self, trials: Sequence[Trial]) -> None:
        self.trials += trials
        self._fit_folds(trials, self.plan.n_first_folds)

    def _fit_folds(self, trials: Sequence[Trial], n_folds: int) -> None:
        work = [(trial, fold) for trial in trials for fold in range(len(trial.folds), n_folds)]
        n_each = self.workers.threads_for(len(work))
        jobs = [
            (
                f"{trial.learner.name}, fold {fold + 1}",
                functools.partial(self.fitter.fold, trial, fold, n_each),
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

    def _finish(self) -> None:
        """Drop the weak, and give the rest every fold, unless the first have rows enough."""
        n_all, trials = len(self.splits.splits), self.finished(self.n_folds)
        if self.n_folds == n_all or not trials or self.workers.is_over:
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
        if self.judge.metric not in ("log_loss", "rmse"):  # it may prefer another learner
            singles = (bench.single(name, [own]) for name, own in firsts.items())
            kept.setdefault(
                firsts[min(singles, key=lambda own: self.judge.demerit(own.results)).name]
            )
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
        failed = [own for own in named or self.skipped if self.skipped[own].startswith("failed")]
        if failed and not wanted:
            raise HedgerowError(f"No model could be fitted. {failed[0]} {self.skipped[failed[0]]}")
