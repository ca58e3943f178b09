"""The rule form: the first rule whose conditions all hold gives the answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.models.conditions import Condition
from hedgerow.tables.schema import Matrix


@dataclass(frozen=True, eq=False)
class RuleList:
    """The arrays have a line for each rule, and a last one for rows that meet none."""

    conditions: tuple[tuple[Condition, ...], ...]
    values: Floats  # the answers
    coverages: Floats  # the cases that each decided in training
    means: Floats  # of those cases' targets or classes

    n_outputs: ClassVar[int] = 1

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def predict(self, matrix: Matrix, n_jobs: int | None = None) -> Floats:
        return self.values[first_rules(self.conditions, matrix)]


def tested_columns(matrix: Matrix, conditions: Iterable[Condition]) -> dict[int, Floats]:
    """The cells of each column that these conditions test."""
    is_dense, columns = isinstance(matrix, np.ndarray), {}
    matrix = matrix if is_dense else matrix.tocsc()
    for index in {condition.column for condition in conditions}:
        cells = matrix[:, index] if is_dense else matrix[:, [index]].toarray()
        columns[index] = np.ascontiguousarray(cells, np.float64).ravel()
    return columns


def first_rules(rules: tuple[tuple[Condition, ...], ...], matrix: Matrix) -> Longs:
    """For each row, the number of the first rule that it meets, or the count of rules."""
    columns = tested_columns(matrix, (own for rule in rules for own in rule))
    numbers, waiting = np.full(matrix.shape[0], len(rules)), np.arange(matrix.shape[0])
    for number, rule in enumerate(rules):
        rows = waiting
        for condition in rule:
            if len(rows):
                rows = rows[condition.holds(columns[condition.column][rows])]
        if len(rows):
            numbers[rows] = number
            waiting = waiting[numbers[waiting] != number]
    return numbers
