"""The rule form: the first rule whose conditions all hold gives the answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.models.archive import Document, checked, require, whole
from hedgerow.models.conditions import Condition
from hedgerow.tables.schema import Matrix, Schema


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


def pack_rules(form: RuleList) -> Document:
    flat = [condition for rule in form.conditions for condition in rule]
    return {
        "rules": [
            [
                [own.column, None if own.levels is None else sorted(own.levels), own.takes_gaps]
                for own in rule
            ]
            for rule in form.conditions
        ],
        "bounds": np.array([(own.low, own.high) for own in flat], np.float64).reshape(-1, 2),
        "answers": form.values,
        "coverages": form.coverages,
        "means": form.means,
    }


def unpack_rules(stored: Document, schema: Schema) -> RuleList:
    n_lines = len(stored["rules"]) + 1
    bounds = iter(checked(stored["bounds"], "f", sum(map(len, stored["rules"])), 2).tolist())

    def condition(column: int, codes: list[int] | None, takes_gaps: bool) -> Condition:
        own = schema.column(whole(column, 0, schema.n_columns - 1))
        require((codes is not None) == (own.kind == "category"), "a condition is of the wrong type")
        levels = (
            None
            if codes is None
            else frozenset(whole(code, 0, len(own.levels) - 1) for code in codes)
        )
        low, high = (None if np.isnan(bound) else bound for bound in next(bounds))
        return Condition(column, low, high, levels, takes_gaps is True)

    values = checked(stored["answers"], "f", n_lines, None)
    figures = (
        values,
        checked(stored["coverages"], "f", n_lines),
        checked(stored["means"], "f", *values.shape),
    )
    require(all(np.isfinite(own).all() for own in figures), "a rule's figures are wrong")
    require(figures[1].min() >= 0 < figures[1].sum(), "a rule's figures are wrong")
    rules = tuple(tuple(condition(*own) for own in rule) for rule in stored["rules"])
    return RuleList(rules, *(own.astype(np.float64) for own in figures))
