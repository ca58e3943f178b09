"""The target of a fit, as numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Ints, for_kernel
from hedgerow.engine.problem import Target
from hedgerow.errors import HedgerowError
from hedgerow.models.pipeline import Outcome
from hedgerow.tables.schema import Column
from hedgerow.tables.values import level_text

_FEW_CLASSES = 1 << 12
_LARGEST_VALUE = 1e100  # squared sums of larger values could overflow


@dataclass(frozen=True, eq=False)
class Labels:
    outcome: Outcome
    values: NDArray[Any]  # (output, row): numbers, or indices into the outcome's classes

    def of_rows(self, rows: NDArray[Any]) -> "Labels":
        return replace(self, values=self.values[:, rows])

    def recoded(self, outcome: Outcome, remedy: str) -> "Labels":
        """The same labels in the terms of an earlier fit, which must know all their classes."""
        pairs = list(zip(self.outcome.classes, outcome.classes, strict=False))
        is_known = all(np.isin(own, earlier).all() for own, earlier in pairs)
        if not is_known or outcome.n_outputs != self.outcome.n_outputs:
            raise HedgerowError(f"y has a class or an output that the first fit lacked. {remedy}")
        values = self.values.copy()
        for codes, (own, earlier) in zip(values, pairs, strict=False):
            codes[:] = np.searchsorted(earlier, own)[codes]
        return Labels(outcome, values)

    def channels(self) -> Floats:
        """The values as numbers to average: classes become indicators."""
        if not self.outcome.classes:
            return self.values
        pairs = zip(self.outcome.classes, self.values, strict=True)
        return np.concatenate([np.arange(len(own))[:, None] == codes for own, codes in pairs]) * 1.0

    def for_engine(self, rows: Ints, weights: Floats, needs_mass: bool) -> Target:
        n_classes = self.outcome.width if len(self.outcome.classes) == 1 else 0
        if n_classes:
            narrow = self.values[0].astype(np.min_scalar_type(n_classes))  # sorts by radix
            order, channels = np.argsort(narrow, kind="stable"), self.values
        else:
            order, channels = np.arange(len(rows)), self.channels()
        return Target(
            for_kernel(rows, np.int32),
            for_kernel(order, np.int32),
            for_kernel(channels, np.float64),
            for_kernel(weights, np.float64),
            n_classes,
            needs_mass,
        )


def class_labels(y: NDArray[Any], name: str | None = None) -> Labels:
    """`y` has a column for each output."""
    classes, codes = zip(*map(_classes_and_codes, y.T), strict=True)
    return Labels(Outcome(len(classes), classes, name), np.array(codes, np.int32))


def number_labels(y: NDArray[Any], name: str | None = None) -> Labels:
    values = np.ascontiguousarray(y.T, np.float64)
    if not np.abs(values).max() <= _LARGEST_VALUE:
        raise HedgerowError(
            f"The target contains NaN, infinity or a value beyond {_LARGEST_VALUE:g}. "
            "Correct or remove those rows."
        )
    return Labels(Outcome(len(values), (), name), values)


def true_values(cells: Floats, column: Column, outcome: Outcome) -> Floats:
    """From cells that the column encoded: numbers or class numbers, and NaN for any other."""
    if not outcome.classes:
        return cells
    labels = outcome.classes[0].tolist()
    if column.kind == "category":
        labels = [column.level_codes[level_text(own)] for own in labels]
    codes = np.array(labels, float)
    order = np.argsort(codes)
    nearest = order.take(np.searchsorted(codes[order], cells), mode="clip")
    return np.where(codes[nearest] == cells, nearest, np.nan)


def check_weights(weights: Floats, name: str) -> None:
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise HedgerowError(f'The weight "{name}" must be a number of 0 or more in every row.')


def _classes_and_codes(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    if labels.dtype.kind in "iub" and 0 <= int(labels.min()) <= int(labels.max()) < _FEW_CLASSES:
        numbers = labels.astype(np.intp)  # counting is many times quicker than sorting
        is_present = np.bincount(numbers) > 0
        return np.flatnonzero(is_present).astype(labels.dtype), (np.cumsum(is_present) - 1)[numbers]
    if labels.dtype != object:
        classes = np.unique(labels)
        return classes, np.searchsorted(classes, labels)
    items = labels.tolist()  # hashing Python objects is many times quicker than sorting them
    classes = np.array(sorted(set(items)), dtype=object)
    code_of = {label: code for code, label in enumerate(classes)}
    return classes, np.fromiter(map(code_of.__getitem__, items), np.int32, len(items))
