"""The result of `drift`, and its text for a terminal."""

from dataclasses import asdict, dataclass
from typing import Any

from hedgerow.errors import counted, listed, printable
from hedgerow.models.record import without_nan
from hedgerow.report.evaluation import Evaluation
from hedgerow.report.figures import figure
from hedgerow.report.finding import Grid
from hedgerow.report.words import percent

_MOST_MOVED, _MOST_STEADY = 40, 10


@dataclass(frozen=True)
class ColumnDrift:
    column: str
    importance: float
    moved: bool
    shift: float  # of its values, its gaps or its new levels, whichever is largest
    p_value: float
    psi: float
    gaps_in_training: float
    gaps: float
    new_level_share: float
    new_levels: dict[str, int]  # the commonest, with their rows
    findings: list[str]

    @property
    def remark(self) -> str:
        if self.findings or not self.new_levels:
            return "; ".join(self.findings)
        commonest = next(iter(self.new_levels))[:60]
        return f'{percent(self.new_level_share)} have a new level, such as "{commonest}"'


@dataclass(frozen=True)
class PredictionDrift:
    moved: bool
    shift: float
    p_value: float
    are_probabilities: bool
    means_in_training: dict[str, float]  # by class
    means: dict[str, float]

    @property
    def verdict(self) -> str:
        label = max(reversed(self.means), key=lambda own: round(self._change(own), 12))
        before, after = self.means_in_training[label], self.means[label]
        if self.are_probabilities:
            what = f'probability of "{label}" is {percent(after)}, against {percent(before)}'
        else:
            what = f"is {figure(after)}, against {figure(before)}"
        return f"Predictions {'have moved' if self.moved else 'are steady'}: the mean {what}."

    def _change(self, label: str) -> float:
        return abs(self.means[label] - self.means_in_training[label])


@dataclass(frozen=True)
class ScoreChange:
    worse: bool  # beyond chance
    change: float | None
    evaluation: Evaluation

    @property
    def verdict(self) -> str:
        judgement = "The score is worse. " if self.worse else "The score is not clearly worse. "
        return judgement * (self.change is not None) + self.evaluation.verdict


@dataclass(frozen=True, repr=False)
class Drift:
    rows: int
    training_rows: int
    columns: list[ColumnDrift]  # those that moved first, and then by the model's reliance on them
    predictions: PredictionDrift
    score: ScoreChange | None  # where the rows have labels
    new_classes: float  # the share of rows whose label training never saw, if that is a move

    @property
    def moved(self) -> list[str]:
        return [own.column for own in self.columns if own.moved]

    @property
    def drifted(self) -> bool:
        is_worse = self.score is not None and self.score.worse
        return bool(self.moved or self.predictions.moved or is_worse or self.new_classes)

    @property
    def verdicts(self) -> list[str]:
        n_moved, reliance = (
            len(self.moved),
            sum(own.importance for own in self.columns if own.moved),
        )
        start = f"In {counted(self.rows, 'new row')}, against {self.training_rows:,} in training,"
        of_columns = f"{start} no column has moved."
        if n_moved:
            of_columns = (
                f"{start} {n_moved:,} of {counted(len(self.columns), 'column')} "
                f"{'has' if n_moved == 1 else 'have'} moved: {listed(self.moved, 5)}. "
                f"That is {percent(reliance)} of what the model relies on."
            )
        strangers = f"{percent(self.new_classes)} of the rows have a class that training never saw."
        lines = [of_columns, self.predictions.verdict, *[strangers] * bool(self.new_classes)]
        return [*lines, self.score.verdict] if self.score else lines

    def summary(self) -> dict[str, Any]:
        """The same, as plain data."""
        return without_nan({"drifted": self.drifted, "moved": self.moved, **asdict(self)})

    def __repr__(self) -> str:
        shown = self.columns[: min(len(self.moved), _MOST_MOVED) + _MOST_STEADY]
        lines = [
            (
                own.column,
                f"{own.importance:.1%}",
                f"{own.shift:.2f}",
                "MOVED: " * own.moved + own.remark,
            )
            for own in shown
        ]
        grid = Grid("", ("column", "importance", "shift", ""), "lrrl", lines, len(self.columns))
        return "\n".join([*map(printable, self.verdicts), "", grid.text()])
