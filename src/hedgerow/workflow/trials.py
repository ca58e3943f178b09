"""One learner with one set of settings, and what its fits on the folds gave."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hedgerow.catalogue.learner import Fit, Learner, Settings, Variant
from hedgerow.catalogue.preparing import with_selected
from hedgerow.engine.arrays import Floats, Ints
from hedgerow.models.pipeline import Predictor
from hedgerow.trees.training_data import TrainingData
from hedgerow.trees.training_table import TrainingTable


class Fitted(NamedTuple):
    variants: list[Variant]  # with their answers for the held-out rows
    seconds: float  # by the clock
    again: Callable[[], list[Variant]]

    def without_models(self) -> "Fitted":
        """To free their memory. One that is wanted after all is fitted again, and is the same."""
        again = self.again
        variants = [
            own._replace(predictor=functools.partial(_predictor_from, again, at))
            for at, own in enumerate(self.variants)
        ]
        return self._replace(variants=variants)


def _predictor_from(fit: Callable[[], list[Variant]], option: int) -> Predictor:
    return fit()[option].predictor()


@dataclass(eq=False)
class Trial:
    learner: Learner
    settings: Settings
    cost: float  # of a fold, in the plan's seconds: a guess, and then what the folds needed
    folds: list[Fitted] = field(default_factory=list)
    failure: str | None = None

    @property
    def options(self) -> list[Settings]:
        """The variants' own settings. A fold that ended early stands by its last one."""
        longest = max((fold.variants for fold in self.folds), key=len)
        return [variant.settings for variant in longest]

    def variant(self, fold: int, option: int) -> Variant:
        variants = self.folds[fold].variants
        return variants[min(option, len(variants) - 1)]

    def answers(self, option: int, n_folds: int) -> Floats:
        return np.concatenate([self.variant(fold, option).answers for fold in range(n_folds)])


class Fitter(NamedTuple):
    """Fits on rows of one table, which is ranked once. All that sees the target is in here."""

    data: TrainingData
    table: TrainingTable
    seed: int
    select: tuple[str, int | None] | None

    def variants(
        self,
        learner: Learner,
        settings: Settings,
        rows: Ints,
        held: Ints | None,
        n_threads: int,
        check: Callable[[], None],
    ) -> list[Variant]:
        data, watched = self.data.of_rows(rows), None if held is None else self.data.of_rows(held)
        ranked = (self.table, rows)
        if self.select:
            data = with_selected(data, *self.select)
        job = Fit(
            data, settings, self.seed, n_threads, watched, None if self.select else ranked, check
        )
        with np.errstate(all="ignore"):
            variants = list(learner.fit(job))
            for at, own in enumerate(variants if watched else ()):
                assert watched
                answers = (
                    own.predictor().answers(watched.matrix, n_threads)
                    if own.answers is None
                    else own.answers
                )
                if not (np.abs(answers) < 1e150).all():
                    raise ValueError("its predictions were not finite")
                variants[at] = own._replace(answers=answers)
        return variants

    def fold(
        self,
        trial: Trial,
        rows: Ints,
        held: Ints,
        keeps_models: bool,
        n_threads: int,
        check: Callable[[], None],
    ) -> Fitted:
        started = time.perf_counter()
        fit = functools.partial(self.variants, trial.learner, trial.settings, rows, held, n_threads)
        fitted = Fitted(fit(check), time.perf_counter() - started, lambda: fit(lambda: None))
        return fitted if keeps_models else fitted.without_models()

    def whole(
        self, learner: Learner, settings: Settings, n_threads: int, check: Callable[[], None]
    ) -> Predictor:
        rows = np.arange(self.data.n_rows, dtype=np.int32)
        return self.variants(learner, settings, rows, None, n_threads, check)[-1].predictor()
