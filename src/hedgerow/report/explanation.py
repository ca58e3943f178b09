"""The result of `explain`, and its text for a terminal."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from hedgerow.errors import printable
from hedgerow.report.figures import figure
from hedgerow.report.importance_text import importance_text

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Reason:
    column: str
    value: str
    effect: float


@dataclass(frozen=True)
class RowReasons:
    """`usual`, the reasons' effects and `others` add up to the probability, or to the number."""

    prediction: Any
    probability: float | None
    usual: float
    reasons: list[Reason]
    others: float

    def text(self, number: int) -> str:
        is_number = self.probability is None
        scale = self.usual if is_number else 1.0
        result = (
            figure(self.prediction, scale)
            if is_number
            else f"{self.prediction}, probability {self.probability:.3f}"
        )
        lines = [f"Row {number}: {result} (usually {figure(self.usual, scale)})"]
        for own in self.reasons:
            effect = ("+" if own.effect > 0 else "") + figure(own.effect, scale)
            lines.append(f"  {effect}  {own.column}: {own.value}")
        return "\n".join(map(printable, lines))


@dataclass(frozen=True, repr=False)
class Explanation:
    text: str
    importances: dict[str, float]  # the largest first. They add up to 1, unless no column is used.
    rows: list[RowReasons]

    def summary(self) -> dict[str, Any]:
        """The same, as plain data."""
        return asdict(self)

    def to_frame(self) -> "pl.DataFrame":
        """A line for each row: its prediction, and then each reason and its effect."""
        import polars as pl

        lines = []
        for number, row in enumerate(self.rows, 1):
            line = {
                "row": number,
                "prediction": row.prediction,
                "probability": row.probability,
                "usual": row.usual,
            }
            for rank, own in enumerate(row.reasons, 1):
                line |= {
                    f"reason_{rank}": f"{own.column}: {own.value}",
                    f"effect_{rank}": own.effect,
                }
            lines.append({name: own for name, own in line.items() if own is not None})
        return pl.DataFrame(lines, infer_schema_length=None)

    def __repr__(self) -> str:
        if self.rows:
            return "\n\n".join(row.text(number) for number, row in enumerate(self.rows, 1))
        return f"{self.text}\n\n{importance_text(self.importances)}"
