"""One learner with one set of settings, and what its fits on the folds gave."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hedgerow.catalogue.learner import Fit, Learner, Settings, Variant
from hedgerow.catalogue.preparing import with_selected
from hedgerow.engine.arrays import Floats, Ints
from hedgerow.errors import StoppedError
from hedgerow.models.pipeline import Predictor
from hedgerow.trees.training_data import TrainingData
from hedgerow.trees.training_table import TrainingTable
from hedgerow.workflow.splitting import Split

_COMPILED, _ROWS_TO_WARM_UP = ("cart", "boosting", "c45", "rules"), 64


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


def _so_far(fitted: Iterable[Variant], is_any_of_use: bool) -> list[Variant]:
    """A fit that is stopped keeps the stages that it has finished."""
    variants = []
    try:
        for variant in fitted:
            variants.append(variant)
    except StoppedError:
        if not (variants and is_any_of_use):
            raise
    return variants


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


class Fitter:
    """Fits on rows of one table, which is ranked once. All that sees the target is in here."""

    fits_here = True

    def __init__(
        self,
        data: TrainingData,
        splits: Sequence[Split],
        seed: int,
        select: tuple[str, int | None] | None,
        costs: Floats | None,
        n_threads: int,
    ) -> None:
        self.data, self.splits, self.seed, self.select = data, splits, seed, select
        self.costs, self.n_threads = costs, n_threads  # the threads are this process's
        self.n_rows, self.refits = data.n_rows, True

    @functools.cached_property
    def table(self) -> TrainingTable:
        return TrainingTable(self.data.schema, self.data.matrix, self.n_threads)

    def note(self, name: str) -> str:
        """For the leaderboard, on the rows that a learner is fitted to."""
        return ""

    def warm_up(self, learner: Learner, settings: Settings, check: Callable[[], None]) -> None:
        """A first fit may have kernels to compile, which must not count as some learner's time."""
        if learner.name in _COMPILED:
            rows = self.splits[0].fitted[:_ROWS_TO_WARM_UP]
            brief = {"n_estimators": 1} if learner.name == "boosting" else {}
            with contextlib.suppress(ValueError):  # so few rows may not suit it
                self.variants(learner, settings | brief, rows, rows, 1, check)

    def variants(
        self,
        learner: Learner,
        settings: Settings,
        rows: Ints,
        held: Ints | None,
        n_threads: int,
        check: Callable[[], None],
        selects: bool = True,
    ) -> list[Variant]:
        data, watched = self.data.of_rows(rows), None if held is None else self.data.of_rows(held)
        job = Fit(
            data, settings, self.seed, n_threads, watched, (self.table, rows), check, self.costs
        )
        if self.select and selects:
            job = job._replace(data=with_selected(data, *self.select), ranked=None)
        with np.errstate(all="ignore"):
            variants = _so_far(learner.fit(job), is_any_of_use=watched is not None)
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

    def timed(
        self,
        learner: Learner,
        settings: Settings,
        fold: int | None,
        n_threads: int,
        check: Callable[[], None],
    ) -> tuple[list[Variant], float]:
        """On a fold, or on every row. This is the step that a cluster takes over."""
        started, every_row = time.perf_counter(), np.arange(self.data.n_rows, dtype=np.int32)
        rows, held = (every_row, None) if fold is None else self.splits[fold]
        variants = self.variants(learner, settings, rows, held, n_threads, check)
        return variants, time.perf_counter() - started

    def fold(self, trial: Trial, fold: int, n_threads: int, check: Callable[[], None]) -> Fitted:
        """Only the first keeps its models."""
        fit = functools.partial(self.timed, trial.learner, trial.settings, fold, n_threads)
        fitted = Fitted(*fit(check), lambda: fit(lambda: None)[0])
        return fitted.without_models() if fold else fitted

    def whole(
        self, learner: Learner, settings: Settings, n_threads: int, check: Callable[[], None]
    ) -> Predictor:
        return self.timed(learner, settings, None, n_threads, check)[0][-1].predictor()
