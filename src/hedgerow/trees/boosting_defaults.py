"""Boosting's parameters, and what "auto" makes of each for a table of a given shape."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.engine.bins import MAX_BINS

AUTO = "auto"
MOST_ROUNDS = 3000
_FEWEST_ROWS_TO_VALIDATE = 40

# Depths and leaves. A search starts at two neighbours, and goes on in the direction that wins.
TREE_SIZES = ((2, 4), (4, 16), (6, 32), (10, 64), (14, 200))

_UNVALIDATED_ROUNDS = 200
_GREATEST_RATE = 0.1  # so that a short fit is a sound start for a longer one
_FEW_SCORES = 3
_FEWEST_DRAWN = 3.125  # columns, before rounding down. With fewer, one idle column stunts trees.
_SCOUTING_RATE_FOR_MANY = 0.25
_FINAL_ROUNDS, _FINAL_ROUNDS_FOR_MANY = 1000, 300  # for few scores, and for many
_ROWS_FOR_DEEP_TREES, _ROWS_FOR_ONE_SIZE = 20_000, 500_000
_VALIDATION_ROWS, _MOST_FOLDS = 6000, 4


@dataclass(frozen=True)
class Recipe:
    """The settings of the trees, with nothing left to choose."""

    learning_rate: float
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    subsample: float
    max_features: int | float | str | None
    max_bins: int
    random_cuts: bool


@dataclass(kw_only=True, repr=False, eq=False)
class BoostingSettings:
    n_estimators: int | str = AUTO
    learning_rate: float | str = AUTO
    max_leaf_nodes: int | str | None = AUTO
    max_depth: int | str | None = AUTO
    min_samples_leaf: int | str = AUTO
    l2_regularization: float | str = AUTO
    subsample: float | str = AUTO
    max_features: int | float | str | None = AUTO
    max_bins: int = MAX_BINS
    random_cuts: bool | str = AUTO
    early_stopping: bool | str = AUTO
    validation_fraction: float | str = AUTO
    n_iter_no_change: int | str = AUTO


def chosen(value: Any, automatic: Any) -> Any:
    return automatic if value == AUTO else value


def with_settings(recipe: Recipe, settings: BoostingSettings) -> Recipe:
    """The recipe, overruled by whatever the user has set."""
    own = dataclasses.asdict(recipe)
    return Recipe(**{name: chosen(getattr(settings, name), own[name]) for name in own})


def stops_early(settings: BoostingSettings, n_rows: int, has_eval_set: bool) -> bool:
    is_asked_for = (settings.n_iter_no_change, settings.validation_fraction) != (AUTO, AUTO)
    is_useful = settings.n_estimators == AUTO and (
        has_eval_set or n_rows >= _FEWEST_ROWS_TO_VALIDATE
    )
    return bool(chosen(settings.early_stopping, is_asked_for or is_useful))


def unvalidated_rounds(settings: BoostingSettings, n_rows: int) -> int:
    """The rounds of a fit that does not stop early."""
    rate = chosen(
        settings.learning_rate, min(_GREATEST_RATE, _total_rate(n_rows) / _UNVALIDATED_ROUNDS)
    )
    enough = min(MOST_ROUNDS, max(1, round(_total_rate(n_rows) / rate)))
    return int(chosen(settings.n_estimators, enough))


def default_recipe(
    settings: BoostingSettings, shape: tuple[int, int], row_hessian: float, size: int | None
) -> Recipe:
    """`size` is a place in `TREE_SIZES` for a fit that stops early, and otherwise None."""
    n_rows, n_columns = shape
    is_tiny = n_rows < _FEWEST_ROWS_TO_VALIDATE
    depth: int | None
    if size is None:
        rate = _total_rate(n_rows) / chosen(settings.n_estimators, _UNVALIDATED_ROUNDS)
        depth, leaves = TREE_SIZES[1 if n_rows < 2000 else 2]
        depth = depth if n_rows < _ROWS_FOR_DEEP_TREES else None
    else:
        most_rounds = chosen(settings.n_estimators, _FINAL_ROUNDS // 2)
        rate = max(_least_rate(n_rows), _total_rate(n_rows) / most_rounds)
        depth, leaves = TREE_SIZES[size]
    # A limit that the user sets is not undercut by one that they did not.
    if settings.max_leaf_nodes != AUTO:
        depth = None
    elif settings.max_depth != AUTO:
        leaves = 2 ** min(chosen(settings.max_depth, None) or 8, 8)
    # Chance steadies a fit, but slows it: a large table with few rounds is better without.
    is_random = size is not None or n_rows < _ROWS_FOR_DEEP_TREES // 2
    share = max(_by_rows(n_rows, (2000, 0.45), (20_000, 0.65)), _FEWEST_DRAWN / n_columns)
    automatic = Recipe(
        learning_rate=min(rate, _GREATEST_RATE),
        max_leaf_nodes=leaves,
        max_depth=depth,
        min_samples_leaf=1 if is_tiny else round(_by_rows(n_rows, (2000, 4), (200_000, 20))),
        l2_regularization=2.0 * row_hessian,
        subsample=0.9 if is_random and not is_tiny and n_rows < _ROWS_FOR_DEEP_TREES else 1.0,
        max_features=min(share, 1.0) if is_random and not is_tiny else 1.0,
        max_bins=MAX_BINS,
        random_cuts=is_random and not is_tiny and settings.max_features == AUTO,
    )
    return with_settings(automatic, settings)


def first_sizes(settings: BoostingSettings, n_rows: int) -> list[int]:
    """Places in `TREE_SIZES`. Just one means that there is no search."""
    if (settings.max_leaf_nodes, settings.max_depth) != (
        AUTO,
        AUTO,
    ) or n_rows >= _ROWS_FOR_ONE_SIZE:
        return [3]
    return [1, 2] if n_rows < _ROWS_FOR_DEEP_TREES else [2, 3]


def usual_most_rounds(n_scores: int) -> int:
    return _FINAL_ROUNDS if n_scores <= _FEW_SCORES else _FINAL_ROUNDS_FOR_MANY


def scouting(recipe: Recipe, n_rows: int, n_scores: int) -> Recipe:
    """Long strides find the right size of tree, and how far to go, in a fraction of the time."""
    rate = _by_rows(n_rows, (5000, 0.07), (40_000, 0.12), (200_000, 0.2))
    is_few = n_scores <= _FEW_SCORES
    return dataclasses.replace(recipe, learning_rate=rate if is_few else _SCOUTING_RATE_FOR_MANY)


def retraced(scouted: Recipe, n_rounds: float, n_rows: int, n_scores: int) -> tuple[Recipe, int]:
    """The recipe and the rounds that go as far as the scouts did, in shorter strides."""
    distance = scouted.learning_rate * n_rounds
    most_rounds = usual_most_rounds(n_scores)
    rate = min(scouted.learning_rate, max(_least_rate(n_rows), round(distance / most_rounds, 3)))
    return dataclasses.replace(scouted, learning_rate=rate), round(distance / rate)


def inner_splits(settings: BoostingSettings, n_rows: int, n_scores: int) -> tuple[float, int]:
    """The share of the rows that each split holds out, and how many splits there are."""
    share = chosen(settings.validation_fraction, _by_rows(n_rows, (6000, 0.25), (100_000, 0.1)))
    n_needed = np.ceil(_VALIDATION_ROWS / (share * n_rows * np.sqrt(n_scores)))
    n_splits = min(_MOST_FOLDS, int(1 / share), int(n_needed))
    return share, n_splits - (n_splits == 3)  # an even number shares out better among threads


def _least_rate(n_rows: int) -> float:
    return _by_rows(n_rows, (5000, 0.03), (40_000, 0.05), (500_000, 0.1))


def _total_rate(n_rows: int) -> float:
    """The rounds times the rate that suit a typical table of this size."""
    return _by_rows(n_rows, (30, 4.0), (1000, 8.0), (10_000, 14.0), (100_000, 30.0))


def _by_rows(n_rows: int, *anchors: tuple[int, float]) -> float:
    """Straight lines between the anchors on a logarithmic scale of rows, and level outside."""
    rows, values = zip(*anchors, strict=True)
    return round(float(np.interp(np.log(n_rows), np.log(rows), values)), 3)
