"""How a model did on some labelled rows, as plain data for the page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Line(NamedTuple):
    x: Any
    y: Any
    label: str = ""
    style: str = "line"  # or "dots", "steps", "marked", "guide", "band" or "pieces"


@dataclass(frozen=True)
class Chart:
    """Users' text goes only in the title and the caption, which the page escapes."""

    title: str
    caption: str
    x_label: str = ""
    y_label: str = ""
    lines: Sequence[Line] = ()
    bars: Sequence[tuple[str, float]] = ()  # in place of lines
    is_log: bool = False
    has_x_axis: bool = True
    is_wide: bool = False


class Confusion(NamedTuple):
    labels: list[str]
    counts: list[list[float]]  # by true and predicted class


class Segment(NamedTuple):
    condition: str
    rows: int
    score: float
    share_of_loss: float


@dataclass(frozen=True)
class Assessment:
    rows: int
    metrics: dict[str, float]
    confusion: Confusion | None
    charts: list[Chart]
    dependence: list[Chart]
    segments: list[Segment]
    segment_metric: str
    curves: list[Chart] = field(default_factory=list)
