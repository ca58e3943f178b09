"""The result of `evaluate`, and its text for a terminal."""

from dataclasses import asdict, dataclass
from typing import Any

from hedgerow.errors import counted, printable
from hedgerow.models.record import without_nan
from hedgerow.report.figures import figure, metric_words


@dataclass(frozen=True, repr=False)
class Evaluation:
    rows: int
    metric: str
    score: float
    score_interval: tuple[float, float]
    score_estimate: float | None  # what training expected
    metrics: dict[str, float]  # NaN where these rows leave one undefined
    positive: str | None
    weight: str | None = None  # the column that weighs the rows

    def summary(self) -> dict[str, Any]:
        """The same, as plain data."""
        return without_nan(asdict(self))

    @property
    def verdict(self) -> str:
        score, low, high = (figure(own, self.score) for own in (self.score, *self.score_interval))
        rows, metric = counted(self.rows, "new row"), metric_words(self.metric)
        rows += f' weighted by "{self.weight}"' if self.weight else ""
        words = f"On {rows}, {metric} is {score} (95% interval {low} to {high})."
        expected = self.score_estimate
        return (
            words
            if expected is None
            else f"{words} Training expected {figure(expected, self.score)}."
        )

    def __repr__(self) -> str:
        width = max(map(len, self.metrics))
        lines = [
            self.verdict,
            "",
            *(f"{name:{width}}  {figure(own)}" for name, own in self.metrics.items()),
        ]
        if self.positive is not None:
            lines += ["", f'Precision, recall and F1 are of "{self.positive}".']
        return "\n".join(map(printable, lines))
