"""Cutting the rows into folds, so that held-out rows are as new to a fit as later rows will be."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Ints, Longs
from hedgerow.errors import HedgerowError, counted, notify
from hedgerow.trees.inner_splits import original_rows
from hedgerow.trees.training_data import TrainingData
from hedgerow.workflow.examples import Examples

_FEWEST_PARTS = 5


class Split(NamedTuple):
    fitted: Ints
    held: Ints


class Held(NamedTuple):
    """The held-out rows of some folds, end to end.

    They fall into *parts*: the folds, or slices of them. Whatever is chosen on held-out rows, from
    the rounds of boosting to the winner, is chosen for each part on the other parts.
    """

    rows: Ints
    truth: Floats
    weights: Floats
    folds: Longs
    parts: Longs
    units: Longs  # rows of one unit are never parted
    is_forward: bool  # the parts then run from the latest to the earliest


class Splits(NamedTuple):
    splits: list[Split]
    units: Longs
    rule: str  # in words
    times: Floats | None = None

    def held(self, data: TrainingData, n_folds: int) -> Held:
        own = [split.held for split in self.splits[:n_folds]]
        rows, n_slices = np.concatenate(own), math.ceil(_FEWEST_PARTS / n_folds)
        folds = np.repeat(np.arange(n_folds), list(map(len, own)))
        slices = [self._slices(held, n_slices) for held in own]
        parts = np.unique(folds * n_slices + np.concatenate(slices), return_inverse=True)[1]
        weights = data.weights_or_ones[rows]
        is_forward, units = self.times is not None, self.units[rows]
        return Held(
            rows, data.targets[rows], weights / weights.mean(), folds, parts, units, is_forward
        )

    def _slices(self, held: Ints, n_slices: int) -> Longs:
        if self.times is None:
            return np.unique(self.units[held], return_inverse=True)[1] % n_slices
        steps = np.unique(-self.times[held], return_inverse=True)[1]
        return np.asarray(steps * n_slices // (steps.max() + 1))


def split_rows(examples: Examples, n_folds: int, holdout: float | None, seed: int) -> Splits:
    data, groups = examples.data, examples.groups
    if data.n_rows < 4:
        raise HedgerowError(
            f"There are only {counted(data.n_rows, 'row')} with a target. At least 4 are needed."
        )
    if examples.times is not None:
        return _forward(examples.times, groups, n_folds, holdout)
    units = original_rows(data) if groups is None else groups
    if groups is None and len(np.unique(units)) < 4:
        units = np.arange(data.n_rows)
    units = np.unique(units, return_inverse=True)[1]
    n_units = int(units.max()) + 1
    if n_units < 2:
        raise HedgerowError("Every row is in one group. Choose another --group.")
    most = n_units if groups is not None else n_units // 2
    if n_folds > most and not holdout:
        what = "rows" if groups is None else "groups"
        notify(f"Using {most} folds, since there are only {n_units} {what}.")
        n_folds = most
    shares = np.array([holdout, 1 - holdout]) if holdout else np.full(n_folds, 1 / n_folds)
    fold_of = _deal(data, units, shares, seed)[units]
    rows = np.arange(data.n_rows, dtype=np.int32)
    splits = [
        Split(rows[fold_of != fold], rows[fold_of == fold])
        for fold in range(1 if holdout else n_folds)
    ]
    rule = "stratified by class" if data.labels.outcome.classes else "shuffled"
    if groups is not None:
        rule = "with each group kept together"
    elif n_copies := data.n_rows - n_units:
        rule += f", with {counted(n_copies, 'repeated row')} kept beside the first"
    return Splits(_checked(splits), units, rule)


def _deal(data: TrainingData, units: Longs, shares: Floats, seed: int) -> Longs:
    """Each unit goes to the fold that is shortest of its classes, the largest units first."""
    sizes = np.bincount(units)
    order = np.random.default_rng([seed, data.n_rows]).permutation(len(sizes))
    classes = data.targets if data.labels.outcome.classes else np.zeros(data.n_rows, np.int64)
    fold_of, counts = np.empty(len(sizes), np.int64), np.zeros((len(shares), classes.max() + 1))
    by_unit, starts = np.argsort(units, kind="stable"), np.cumsum(sizes) - sizes
    totals = np.maximum(np.bincount(classes), 1)
    large = order[sizes[order] > 1]
    for unit in large[np.argsort(-sizes[large], kind="stable")]:
        own = np.bincount(
            classes[by_unit[starts[unit] : starts[unit] + sizes[unit]]], minlength=len(totals)
        )
        fullness = ((counts + own / 2) / totals) @ own / sizes[unit] + counts.sum(
            axis=1
        ) / data.n_rows
        fold_of[unit] = np.argmin(fullness / shares)
        counts[fold_of[unit]] += own
    singles = order[sizes[order] == 1]
    of_singles = classes[by_unit[starts[singles]]]
    for own_class in np.unique(of_singles):
        members = singles[of_singles == own_class]
        # Each fold's next places, in the order in which it falls short. Ties go to the smallest.
        places = (counts[:, [own_class]] + np.arange(len(members)) + 0.5) / shares[:, None]
        places += 1e-3 * (counts.sum(axis=1) / shares / data.n_rows)[:, None]
        fold_of[members] = np.argsort(places, axis=None, kind="stable")[: len(members)] // len(
            members
        )
        counts[:, own_class] += np.bincount(fold_of[members], minlength=len(shares))
    return fold_of


def _forward(times: Floats, groups: Longs | None, n_folds: int, holdout: float | None) -> Splits:
    """Each fold is a later stretch than all that it is fitted on. The latest comes first."""
    distinct, steps, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        raise HedgerowError("Every row has the same time. Choose another --time.")
    shares = [1 - holdout] if holdout else np.linspace(0.4, 1, n_folds + 1)[:-1]
    ends = np.searchsorted(np.cumsum(counts) - counts / 2, np.multiply(shares, len(times)))
    cuts = [*np.unique(np.clip(ends, 1, len(distinct) - 1)), len(distinct)]
    rows, splits = np.arange(len(times), dtype=np.int32), []
    for start, stop in zip(cuts[-2::-1], cuts[:0:-1], strict=True):
        splits.append(Split(rows[steps < start], rows[(steps >= start) & (steps < stop)]))
    if groups is None:
        return Splits(_checked(splits), rows.astype(np.int64), "forward in time", times)
    apart = [Split(fitted[~np.isin(groups[fitted], groups[held])], held) for fitted, held in splits]
    if all(
        2 * len(own.fitted) > len(whole.fitted) for own, whole in zip(apart, splits, strict=True)
    ):
        return Splits(_checked(apart), groups, "forward in time, on groups not yet seen", times)
    notify("Most groups go on through time, so the folds are by time alone.")
    return Splits(_checked(splits), groups, "forward in time", times)


def _checked(splits: Sequence[Split]) -> list[Split]:
    if usable := [own for own in splits if len(own.fitted) > 1 and len(own.held)]:
        return usable
    raise HedgerowError(
        "No fold has rows both to fit and to hold out. Change --holdout, --group or --time."
    )
