"""The learners that `train` compares. Each is one entry."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hedgerow.engine.arrays import Ints
from hedgerow.engine.problem import EXACT, LADDER, RANDOM
from hedgerow.engine.resampling import new_bootstrap
from hedgerow.errors import HedgerowError, listed, suggestion
from hedgerow.models.pipeline import Pipeline, Predictor, Smoothing
from hedgerow.trees.boosting_defaults import BoostingSettings
from hedgerow.trees.boosting_run import Task
from hedgerow.trees.boosting_search import boost
from hedgerow.trees.growing import TreeSettings, grow
from hedgerow.trees.losses import choose_loss
from hedgerow.trees.multiway_fit import ID3, MultiwayLearner, MultiwaySettings
from hedgerow.trees.rule_learning import learn_rules
from hedgerow.trees.targets import Labels
from hedgerow.trees.training_data import TrainingData
from hedgerow.trees.training_table import TrainingTable

_GROUPED = MultiwaySettings(groups_levels=True)


@dataclass(frozen=True)
class Learner:
    name: str
    learn: Callable[[TrainingTable, Ints, Labels, int], Predictor]  # the labels are the rows' own
    takes_numbers: bool = True

    def fit(self, table: TrainingTable, rows: Ints, labels: Labels, seed: int) -> Pipeline:
        """Fit on these rows of the table. Everything that sees the target happens in here."""
        outcome, predictor = labels.outcome, self.learn(table, rows, labels.of_rows(rows), seed)
        # As if each class had one more row, so that no class is ever called impossible.
        calibrator = (
            Smoothing(outcome.width / (len(rows) + outcome.width)) if outcome.classes else None
        )
        return Pipeline(table.schema, outcome, (predictor,), calibrator=calibrator)


@dataclass(frozen=True)
class _Trees:
    search: int
    n_trees: int
    bootstraps: bool
    settings: Callable[[int, bool], TreeSettings]  # from the rows, and whether there are classes

    def __call__(self, table: TrainingTable, rows: Ints, labels: Labels, seed: int) -> Predictor:
        has_classes = bool(labels.outcome.classes)
        settings = self.settings(len(rows), has_classes)
        settings.criterion = "gini" if has_classes else "squared_error"
        fold = table.fold(rows, labels, np.ones(len(rows)), self.search, self.bootstraps)
        bootstrap = new_bootstrap(len(rows) if self.bootstraps else 0)
        seeds = np.random.SeedSequence(seed).generate_state(self.n_trees).astype(np.uint64)
        return grow(
            settings, self.search, table.schema, fold, bootstrap, seeds, table.n_threads, len(rows)
        )


def _boosting(table: TrainingTable, rows: Ints, labels: Labels, seed: int) -> Predictor:
    task = Task(
        choose_loss("squared_error", labels.outcome),
        np.zeros(table.schema.n_columns, np.int8),
        _mixed(seed),
    )
    return boost(
        BoostingSettings(), task, _data(table, rows, labels), None, table.n_threads
    ).predictor


def _multiway(
    settings: MultiwaySettings,
) -> Callable[[TrainingTable, Ints, Labels, int], Predictor]:
    return lambda table, rows, labels, seed: MultiwayLearner(
        settings, _data(table, rows, labels)
    ).fit()


def _rules(table: TrainingTable, rows: Ints, labels: Labels, seed: int) -> Predictor:
    return Predictor(
        (), learn_rules(_data(table, rows, labels), _GROUPED, None, True, _mixed(seed))
    )


def _data(table: TrainingTable, rows: Ints, labels: Labels) -> TrainingData:
    return TrainingData(table.schema, table.matrix[rows], labels, None)


def _mixed(seed: int) -> int:
    return int(np.random.SeedSequence(seed).generate_state(1)[0])


def _one_leaf(n_rows: int, has_classes: bool) -> TreeSettings:
    return TreeSettings(min_samples_split=n_rows + 1)


def _one_tree(n_rows: int, has_classes: bool) -> TreeSettings:
    return TreeSettings(min_samples_leaf=max(1, math.isqrt(n_rows) // (1 if has_classes else 4)))


def _many_trees(n_rows: int, has_classes: bool) -> TreeSettings:
    # Leaves grow with the table, which bounds the size of the model.
    return TreeSettings(
        max_features="sqrt" if has_classes else 0.5, min_samples_leaf=1 + n_rows // 50_000
    )


LEARNERS = {
    learner.name: learner
    for learner in (
        Learner("baseline", _Trees(EXACT, 1, False, _one_leaf)),
        Learner("cart", _Trees(EXACT, 1, False, _one_tree)),
        Learner("id3", _multiway(ID3), takes_numbers=False),
        Learner("c45", _multiway(MultiwaySettings()), takes_numbers=False),
        Learner("c50", _multiway(_GROUPED), takes_numbers=False),
        Learner("rules", _rules, takes_numbers=False),
        Learner("forest", _Trees(LADDER, 200, True, _many_trees)),
        Learner("extra-trees", _Trees(RANDOM, 200, False, _many_trees)),
        Learner("boosting", _boosting),
    )
}


def choose_learners(models: str | Sequence[str] | None) -> list[Learner]:
    """All of them, or those named in a list or in comma-separated text."""
    if models is None:
        return list(LEARNERS.values())
    given = models.split(",") if isinstance(models, str) else models
    names = dict.fromkeys(name.strip().lower() for name in given)
    for name in names or [""]:
        if name not in LEARNERS:
            raise HedgerowError(
                f'There is no model "{name}".{suggestion(name, LEARNERS)} '
                f"Choose from {listed(LEARNERS)}."
            )
    return [LEARNERS[name] for name in names]


def for_target(learners: list[Learner], has_classes: bool, are_named: bool) -> list[Learner]:
    """Those that suit the target. Naming one that does not is an error."""
    unfit = [learner.name for learner in learners if not (has_classes or learner.takes_numbers)]
    if unfit and are_named:
        raise HedgerowError(
            f"The target is a number, and {listed(unfit)} can only predict classes. "
            'Use "cart", or --task classification.'
        )
    return [learner for learner in learners if learner.name not in unfit]
