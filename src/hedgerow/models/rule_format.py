"""The rule form in a model file."""

import numpy as np

from hedgerow.models.archive import Document, checked, require, whole
from hedgerow.models.conditions import Condition
from hedgerow.models.rule_list import RuleList
from hedgerow.tables.schema import Schema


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
