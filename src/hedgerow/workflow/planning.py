"""What a run will try. A plan follows from the table's shape and the options, never the clock."""

import ast
import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hedgerow.catalogue.learner import Learner, Settings, Shape, uncached_columns
from hedgerow.catalogue.learners import LEARNERS
from hedgerow.errors import HedgerowError, listed, suggestion
from hedgerow.trees.training_data import TrainingData

COMBINATIONS = ("blend", "stack")
# The seconds of one core, by the learners' cost models, for a table of up to 50,000 rows.
EFFORTS = {"quick": 2.5, "normal": 36.0, "thorough": 380.0}

_SECONDS_OF_BUDGET = 1.2
QUICK = ("baseline", "cart", "boosting", "logistic", "ridge", "forest", "extra-trees")
_LONG_IN_SQL = ("forest", "extra-trees", "bagging", "id3", "c45", "c50")
_USUAL_ROWS, _ROWS_FOR_ONE_FOLD, _ROWS_TO_RACE_ON = 50_000, 100_000, 1500


@dataclass(frozen=True)
class Plan:
    effort: str
    shape: Shape  # of a fold's fitted rows
    learners: list[Learner]
    combinations: list[str]
    named: list[str] | None  # by the user, for the leaderboard
    owed: list[str]  # these are never skipped or dropped
    fixed: dict[str, Settings]  # by learner
    seconds: float
    limit: str  # what set them, in words
    n_first_folds: int  # that every candidate gets
    needs_all_folds: bool
    is_compact: bool = False  # boosting is not refitted with more rounds
    skipped: Mapping[str, str] = field(default_factory=dict)  # the reasons, by learner

    def entries(self) -> list[tuple[Learner, Settings]]:
        """The portfolio, in the order in which it is worth its cost."""
        ranked = []
        for place, learner in enumerate(self.learners):
            entries = [own | self.fixed[learner.name] for own in learner.portfolio(self.shape)]
            distinct = [own for at, own in enumerate(entries) if own not in entries[:at]]
            most = 1 + (learner.name == "boosting") if self.effort == "quick" else None
            ranked += [(place + 1.8 * at, learner, own) for at, own in enumerate(distinct[:most])]
        return [own[1:] for own in sorted(ranked, key=lambda own: own[0])]


def shape_of(data: TrainingData, n_rows: int, is_absolute: bool) -> Shape:
    sizes = [len(column.levels) for column in data.schema.columns]
    n_terms = sum(16 if size > 50 else size or 1 for size in sizes)
    n_flags = sum(column.kind == "boolean" for column in data.schema.columns)
    n_columns = len(sizes) - n_flags // 2  # trees split a flag quickly
    has_classes, y = bool(data.labels.outcome.classes), data.targets
    is_skewed = (
        not has_classes and y.min() > 0 and np.mean((y - y.mean()) ** 3) > 0.7 * y.std() ** 3
    )
    return Shape(
        n_rows,
        n_columns,
        n_terms,
        data.labels.outcome.width * has_classes,
        bool(is_skewed),
        is_absolute,
        uncached_columns(data.matrix),
    )


def make_plan(
    shape: Shape,
    n_held: Sequence[int],
    effort: str,
    named: list[str] | None,
    keep: str | None,
    settings: Mapping[str, Any],
    pca: float | None,
    budget: float | None,
    are_folds_given: bool,
) -> Plan:
    has_classes, n_rows = bool(shape.n_classes), shape.n_rows + n_held[0]
    if named and keep in (*LEARNERS, *COMBINATIONS):
        named = [*named, keep]
    learners = _learners(named, keep, effort, has_classes)
    fixed = _fixed_settings(settings, learners, has_classes)
    for learner in learners:
        if pca and not learner.is_readable:
            fixed[learner.name]["pca"] = pca
    seconds = EFFORTS[effort] * (
        max(1.0, n_rows / _USUAL_ROWS) ** 0.4 if effort != "thorough" else 1
    )
    n_first = int(np.searchsorted(np.cumsum(n_held), _ROWS_TO_RACE_ON)) + 1
    return Plan(
        effort,
        shape,
        learners,
        [own for own in COMBINATIONS if named is None or own in named],
        named,
        [*(named or ()), *filter(None, [keep])],
        fixed,
        min(seconds, affordable := _SECONDS_OF_BUDGET * (budget or math.inf)),
        "within the budget" if affordable < seconds else f"at {effort} effort",
        min(len(n_held), max(n_first, 1 if n_rows >= _ROWS_FOR_ONE_FOLD else 2)),
        are_folds_given,
    )


def for_export(plan: Plan, target: str | None) -> Plan:
    """Without the learners that the target cannot hold or, unless they are named, is slow at."""
    if target != "sql":
        return plan
    if wanted := [own.name for own in plan.learners if own.keeps_rows]:
        raise HedgerowError(
            f"SQL has no equivalent of {listed(wanted)}. Choose other models, or --export-to onnx."
        )
    barred = {*_LONG_IN_SQL} - {*plan.owed}
    learners = [own for own in plan.learners if own.name not in barred]
    return replace(plan, learners=learners, is_compact=True)


def model_names(models: str | Sequence[str] | None) -> list[str] | None:
    """From a list, or from comma-separated text."""
    if models is None:
        return None
    given = models.split(",") if isinstance(models, str) else models
    names, known = list(dict.fromkeys(map(model_name, given))), [*LEARNERS, *COMBINATIONS]
    for name in names or [""]:
        if name not in known:
            raise HedgerowError(
                f'There is no model "{name}".{suggestion(name, known)} '
                f"Choose from {listed(known, 30)}."
            )
    return names


def model_name(given: str) -> str:
    return given.strip().lower().replace("_", "-")


def _learners(
    named: list[str] | None, keep: str | None, effort: str, has_classes: bool
) -> list[Learner]:
    """The baseline is always fitted, as every score is set beside it."""
    wanted = [name for name in named or () if name in LEARNERS]
    if not has_classes and (
        unfit := [
            name
            for name, own in LEARNERS.items()
            if name in (*wanted, keep) and not own.takes_numbers
        ]
    ):
        raise HedgerowError(
            f"The target is a number, and {listed(unfit)} can only predict classes. "
            'Use "cart" or "ridge", or --task classification.'
        )
    if not wanted:
        wanted = [
            name
            for name in (QUICK if effort == "quick" else LEARNERS)
            if (has_classes or LEARNERS[name].takes_numbers) and not LEARNERS[name].keeps_rows
        ]
        if has_classes:  # there it is another name for logistic
            wanted.remove("ridge")
    return [own for name, own in LEARNERS.items() if name in (*wanted, keep, "baseline")]


def _fixed_settings(
    given: Mapping[str, Any], learners: Sequence[Learner], has_classes: bool
) -> dict[str, Settings]:
    """A key is `learner.parameter`, or a parameter alone for every learner that has it."""
    fixed: dict[str, Settings] = {learner.name: {} for learner in learners}
    for key, value in sorted(given.items(), key=lambda own: "." in own[0]):
        owner, _, name = key.rpartition(".")
        owners = [own for own in learners if model_name(owner) in ("", own.name)]
        if not owners:
            raise HedgerowError(
                f'--set names "{owner}", which is not among this run\'s models.'
                f"{suggestion(owner, fixed) or ' Name it in --models.'}"
            )
        known = list(dict.fromkeys(own for learner in owners for own in learner.parameters))
        if name not in known:
            raise HedgerowError(
                f'There is no parameter "{key}" in this run\'s models.{suggestion(name, known)} '
                + (f"Choose from {listed(known, 20)}." if known else "That model has none.")
            )
        for learner in owners:
            if name in learner.parameters:
                fixed[learner.name][name] = _value(value)
    for learner in learners:
        try:
            learner.validate(fixed[learner.name], has_classes)
        except ValueError as error:
            raise HedgerowError(f"--set is wrong for {learner.name}: {error}") from None
        fixed[learner.name] = {
            name: own for name, own in fixed[learner.name].items() if own != "auto"
        }
    return fixed


def _value(given: Any) -> Any:
    """Text from the command line is a Python literal where it can be."""
    if isinstance(given, str):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(
                given.capitalize() if given.lower() in ("true", "false", "none") else given
            )
    return given.item() if isinstance(given, np.generic) else given
