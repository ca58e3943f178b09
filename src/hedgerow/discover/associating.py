"""The `associate` verb: which items are found together."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from hedgerow.discover import mining
from hedgerow.discover.baskets import LAYOUTS, Layout, read_baskets
from hedgerow.discover.mining import Level, Miner, Rules
from hedgerow.errors import HedgerowError, check_rules, chosen
from hedgerow.files import PathLike, write_page
from hedgerow.report.association import Association
from hedgerow.tables.options import Overrides, read_options
from hedgerow.tables.writing import check_table_outputs, table_format, write_table

MOST_ITEMSETS, MOST_RULES = 3_000_000, 2_000_000

_SUPPORTS = [round(own / 10**power, 9) for power in range(1, 7) for own in (5, 3, 2, 1)]
_FEW_ITEMSETS, _FEW_RULES = 100_000, 20_000
_ENOUGH_RULES, _TELLING_LIFT, _FEWEST_BASKETS = 20, 1.2, 5


def associate(
    data: Any,
    *,
    support: float | None = None,
    confidence: float = 0.5,
    max_length: int | None = None,
    max_right: int = 1,
    layout: str | None = None,
    basket: str | None = None,
    item: str | None = None,
    ignore: str | Sequence[str] = (),
    out: PathLike | None = None,
    report: PathLike | None = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Association:
    """`data` is a file, a frame, or a list of each basket's items.

    `support` is the least share of baskets that hold a whole rule, and `confidence` the least share
    of those with its left side that hold its right. Both are inclusive.
    """
    check_rules(
        (support is None or 0 < support <= 1, "--support must be a share, such as 0.01 for 1%"),
        (0 <= confidence <= 1, "--confidence must be a share, such as 0.8 for 80%"),
        (max_length is None or max_length >= 2, "--max-length must be 2 or more"),
        (max_right >= 1, "--max-right must be 1 or more"),
    )
    check_table_outputs(out, [report], data)
    shape = Layout(layout and chosen("--layout", layout, LAYOUTS), basket, item, ignore)
    baskets = read_baskets(data, read_options(**overrides), shape)
    miner = Miner(baskets, min(max_length or 64, 64), on_progress)
    search = _Search(miner, baskets.n_baskets, confidence, max_right)
    own_support = support or search.telling_support()
    levels, batches = search.at(own_support, MOST_ITEMSETS, MOST_RULES)
    if levels is None or batches is None:
        what = f"{MOST_ITEMSETS:,} itemsets" if levels is None else f"{MOST_RULES:,} rules"
        remedy = search.remedy(own_support)
        raise HedgerowError(f"Stopped, as a support of {own_support:g} gives over {what}. {remedy}")
    commonest = np.argsort(-miner.counts, kind="stable")[:15].tolist()
    found = Association(
        mining.rule_table(batches, baskets),
        baskets.n_baskets,
        len(baskets.names),
        baskets.reading,
        own_support,
        support is None,
        mining.least_count(own_support, baskets.n_baskets),
        confidence,
        [len(own.counts) for own in levels],
        {baskets.names[at]: int(miner.counts[at]) for at in commonest},
    )
    if out is not None:
        is_flat = table_format(out) not in (".parquet", ".jsonl")
        sides = [pl.col("antecedent", "consequent").list.join(", ")] * is_flat
        write_table(found.table.with_columns(sides), out)
    if report is not None:
        from hedgerow.report.finding_page import finding_page  # imports matplotlib

        write_page(
            report, finding_page(f"Rules in {Path(baskets.source).name}", found, found.charts())
        )
    return found


class _Search(NamedTuple):
    miner: Miner
    n_baskets: int
    confidence: float
    widest: int

    def at(
        self, support: float, most_itemsets: int = _FEW_ITEMSETS, most_rules: int = _FEW_RULES
    ) -> tuple[list[Level] | None, list[Rules] | None]:
        """None for what would be too many."""
        levels = self.miner.itemsets(mining.least_count(support, self.n_baskets), most_itemsets)
        if levels is None:
            return None, None
        batches, n_rules = [], 0
        for batch in mining.rules(levels, self.confidence, self.widest):
            batches.append(batch)
            if (n_rules := n_rules + len(batch.counts)) > most_rules:
                return levels, None
        return levels, batches

    def telling_support(self) -> float:
        """The highest that gives a page of rules with some lift, short of a flood."""
        fewest, best = min(_FEWEST_BASKETS, max(2, self.n_baskets // 10)), _SUPPORTS[0]
        for support in _SUPPORTS:
            if mining.least_count(support, self.n_baskets) < fewest:
                break
            if (batches := self.at(support)[1]) is None:
                return best if support < best else self._bearable(support) or best
            best = support
            lifts = (
                own.counts * self.n_baskets / own.left_counts / own.right_counts for own in batches
            )
            if sum((own >= _TELLING_LIFT).sum() for own in lifts) >= _ENOUGH_RULES:
                break
        return best

    def remedy(self, support: float) -> str:
        if better := self._bearable(support):
            return f"Try --support {better:g}, or keep this one with --max-length 3."
        return (
            "Some items are in nearly every basket. Give --max-length 3, or --ignore those columns."
        )

    def _bearable(self, above: float) -> float | None:
        """The lowest round support that gives few enough rules to read."""
        better = None
        for support in (0.99, 0.95, 0.9, 0.8, 0.7, 0.6, *sorted([0.4, *_SUPPORTS])[::-1]):
            if support <= above or self.at(support)[1] is None:
                break
            better = support
        return better
