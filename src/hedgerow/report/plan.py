"""The result of `plan`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import counted
from hedgerow.report.assessment import Chart, Line
from hedgerow.report.figures import figure
from hedgerow.report.finding import Finding, Grid

_MOST_BARS = 15


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Finding):
    table: pl.DataFrame  # state, action and value. A terminal state has no action.
    states: int
    terminal_states: int
    discount: float
    horizon: int | None
    method: str
    iterations: int
    observed_steps: int | None  # where the process was estimated from a log

    @property
    def policy(self) -> dict[Any, Any]:
        """Each state's action, at the first step."""
        return dict(self._first.select("state", "action").iter_rows())

    @property
    def values(self) -> dict[Any, float]:
        return dict(self._first.select("state", "value").iter_rows())

    @property
    def _first(self) -> pl.DataFrame:
        return self.table[: self.states]

    @property
    def verdicts(self) -> list[str]:
        span = "from there on" if self.horizon is None else f"over {counted(self.horizon, 'step')}"
        weighing = "no discount" if self.discount == 1 else f"a discount of {self.discount:g}"
        lines = [
            f"The best plan for {counted(self.states, 'state')}, {self.terminal_states or 'none':} "
            f"of them terminal, by {self.method} in {counted(self.iterations, 'round')}.",
            f"A state's value is the reward that it can expect {span}, with {weighing}.",
        ]
        if self.observed_steps is not None:
            steps = counted(self.observed_steps, "observed step")
            lines.append(f"The process was estimated from {steps}. Only actions in them are known.")
        if self.horizon and "step" not in self.table.columns:
            lines.append("These are the actions of the first step. --all-steps gives every step's.")
        return lines

    def grids(self, most_lines: int) -> list[Grid]:
        scale = float(np.abs(self.table["value"].to_numpy()).max())
        lines = [
            [*("(terminal)" if own is None else str(own) for own in cells), figure(value, scale)]
            for *cells, value in self.table[:most_lines].iter_rows()
        ]
        sides = "rllr"[-self.table.width :]
        return [Grid("The plan", self.table.columns, sides, lines, len(self.table))]

    def summary(self) -> dict[str, Any]:
        facts = {name: own for name, own in vars(self).items() if name != "table"}
        return facts | {"policy": self.table.to_dicts()}

    def charts(self) -> dict[str, Sequence[Chart]]:
        first = self._first
        counts = (
            first["action"].drop_nulls().value_counts().sort("count", "action", descending=True)
        )
        best = first.sort("value", descending=True, maintain_order=True).select("state", "value")
        uses, worths = (
            [(str(name), own) for name, own in frame[:_MOST_BARS].iter_rows()]
            for frame in (counts, best)
        )
        charts = [
            Chart("Actions", "The states in which each is the best.", bars=uses),
            Chart("The best states", "Their values.", bars=worths),
        ]
        values = first["value"].to_numpy()
        if self.states > _MOST_BARS and np.ptp(values) > 1e-9 * np.abs(values).max():
            heights, edges = np.histogram(values, 30)
            spread = [Line(edges, heights, style="steps")]
            charts.append(Chart("Values", "Of all the states.", "value", "states", spread))
        return {"At a glance": charts}
