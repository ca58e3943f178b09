"""The page of a verb without a target."""

from collections.abc import Sequence
from typing import NamedTuple

from hedgerow.report.assessment import Chart, Confusion
from hedgerow.report.charts import chart_svg
from hedgerow.report.figures import figure
from hedgerow.report.finding import Finding
from hedgerow.report.pages import render
from hedgerow.report.row_map import RowMap

_LINES_ON_A_PAGE = 200


class Tile(NamedTuple):
    addresses: list[str]  # of pictures that stand side by side, as data
    caption: str
    name: str
    is_wide: bool = False


def finding_page(
    title: str,
    finding: Finding,
    sections: dict[str, Sequence[Chart]],
    row_map: RowMap | None = None,
    confusion: Confusion | None = None,
    galleries: dict[str, list[Tile]] | None = None,
) -> str:
    return render(
        "finding.html",
        title=title,
        verdicts=finding.verdicts,
        grids=[own for own in finding.grids(_LINES_ON_A_PAGE) if own.lines],
        sections={name: own for name, own in sections.items() if own},
        map=row_map,
        confusion=confusion,
        galleries={name: own for name, own in (galleries or {}).items() if own},
        svg=chart_svg,
        figure=figure,
    )
