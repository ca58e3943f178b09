"""Tuning the blend's members with Optuna, in batches of a fixed size."""

from typing import TYPE_CHECKING

import optuna

from hedgerow.catalogue.learner import Learner, Range, Settings
from hedgerow.workflow.trials import Trial

if TYPE_CHECKING:
    from hedgerow.workflow.search import Search

_BATCH, _MOST_TRIALS = 6, 120
_SHARE = 0.55  # of the plan's seconds, by which tuning ends


def tune(search: "Search") -> None:
    plan, n_folds = search.plan, search.n_folds
    bench, tuners, n_tuned = search.bench(n_folds), {}, 0
    while n_tuned < _MOST_TRIALS and not search.workers.is_over:
        members = bench.blend_weights(search.blendable(n_folds))
        for trial in search.finished(n_folds):
            if trial.learner.space and trial not in members:
                trial.folds[0] = trial.folds[0].without_models()
        leaders = [own for own in members if own.learner.space]
        leaders = leaders or [own for own in search.finished(n_folds) if own.learner.space]
        batch, left = [], _SHARE * plan.seconds - search.spent
        for at in range(_BATCH if leaders else 0):
            leader = leaders[at % len(leaders)]
            if (name := leader.learner.name) not in tuners:
                tuners[name] = _Tuner(leader.learner, plan.fixed[name], search.fitter.seed)
            if (left := left - leader.cost * n_folds) > 0:
                ticket, settings = tuners[name].ask()
                trial = Trial(leader.learner, leader.settings | settings, leader.cost)
                batch.append((ticket, trial))
        if not batch:
            return
        search.try_out([trial for _, trial in batch])
        for ticket, trial in batch:
            is_done = trial in search.finished(n_folds)
            loss = bench.mean_loss(bench.best_of([trial])[1]) if is_done else None
            tuners[trial.learner.name].tell(ticket, loss)
        n_tuned += len(batch)


class _Tuner:
    def __init__(self, learner: Learner, fixed: Settings, seed: int) -> None:
        self._space = {name: own for name, own in learner.space.items() if name not in fixed}
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=6, constant_liar=True)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # it announces each new study
        self._study = optuna.create_study(sampler=sampler)
        optuna.logging.set_verbosity(verbosity)

    def ask(self) -> tuple[int, Settings]:
        trial, settings = self._study.ask(), Settings()
        for name, own in self._space.items():
            if not isinstance(own, Range):
                settings[name] = own[trial.suggest_categorical(name, range(len(own)))]
            elif isinstance(own.low, int):
                settings[name] = trial.suggest_int(name, own.low, int(own.high), log=own.is_log)
            else:
                settings[name] = float(f"{trial.suggest_float(name, *own[:2], log=own.is_log):.3g}")
        return trial.number, settings

    def tell(self, ticket: int, loss: float | None) -> None:
        state = optuna.trial.TrialState.FAIL if loss is None else None
        self._study.tell(ticket, loss, state)
