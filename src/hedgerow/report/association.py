"""The result of `associate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from hedgerow.errors import counted, listed
from hedgerow.report.assessment import Chart, Line
from hedgerow.report.finding import Finding, Grid
from hedgerow.report.words import percent

_MOST_DOTS = 1500


@dataclass(frozen=True, repr=False, eq=False)
class Association(Finding):
    table: pl.DataFrame  # antecedent, consequent, support, confidence, lift and count
    baskets: int
    items: int
    reading: str
    support: float
    is_support_chosen: bool
    least_count: int
    confidence: float
    itemsets_by_size: list[int]
    commonest_items: dict[str, int]

    @property
    def rules(self) -> pl.DataFrame:
        return self.table

    @property
    def itemsets(self) -> int:
        return sum(self.itemsets_by_size)

    @property
    def verdicts(self) -> list[str]:
        support = f"{'the chosen' if self.is_support_chosen else 'a'} support of {self.support:g}"
        lines = [
            f"Read as {self.reading}: {counted(self.baskets, 'basket')} and "
            f"{counted(self.items, 'item')}.",
            f"At {support} ({counted(self.least_count, 'basket')}) and a confidence of "
            f"{self.confidence:g}: {counted(self.itemsets, 'frequent itemset')} and "
            f"{counted(len(self.table), 'rule')}.",
        ]
        if self.table.is_empty():
            has_pairs = len(self.itemsets_by_size) > 1
            return [*lines, f"Lower --support{' or --confidence' * has_pairs} to find some."]
        left, right, _, confidence, lift, _ = self.table.row(0)
        return [
            *lines,
            f"The strongest: of the baskets with {listed(left)}, {percent(confidence)} also have "
            f"{listed(right)}, against {percent(confidence / lift)} of all baskets.",
        ]

    def grids(self, most_lines: int) -> list[Grid]:
        lines = [
            [
                ", ".join(left),
                ", ".join(right),
                percent(support),
                percent(sure),
                f"{lift:.2f}",
                f"{n:,}",
            ]
            for left, right, support, sure, lift, n in self.table[:most_lines].iter_rows()
        ]
        header = ("if", "then", "support", "confidence", "lift", "baskets")
        return [Grid("Rules, by lift", header, "llrrrr", lines, len(self.table))]

    def summary(self) -> dict[str, Any]:
        facts = {name: own for name, own in vars(self).items() if name != "table"}
        return facts | {"itemsets": self.itemsets, "rules": self.table.to_dicts()}

    def charts(self) -> dict[str, Sequence[Chart]]:
        shown = self.table.gather_every(1 + len(self.table) // _MOST_DOTS)
        bars = list(self.commonest_items.items())
        charts = [Chart("The commonest items", "The baskets that hold each.", bars=bars)]
        for name, caption in (
            ("lift", "A dot for each rule. A high lift in few baskets may be chance."),
            ("confidence", "How often the right side follows from the left."),
        ):
            dots = [Line(100 * shown["support"].to_numpy(), shown[name].to_numpy(), style="dots")]
            charts += [Chart(name.title(), caption, "support, %", name, dots)] * bool(len(shown))
        return {"At a glance": charts}
