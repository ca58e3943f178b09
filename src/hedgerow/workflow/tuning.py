"""Asking Optuna for one learner's next settings."""

import optuna

from hedgerow.catalogue.learner import Learner, Range, Settings


class Tuner:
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
