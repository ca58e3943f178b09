"""The page of a verb without a target."""

from collections.abc import Sequence

from markupsafe import Markup

from hedgerow.report.assessment import Chart
from hedgerow.report.charts import chart_svg
from hedgerow.report.finding import Finding
from hedgerow.report.pages import render
from hedgerow.report.row_map import RowMap
from hedgerow.report.training_text import figure

_LINES_ON_A_PAGE = 200


def finding_page(
    title: str,
    finding: Finding,
    sections: dict[str, Sequence[Chart]],
    row_map: RowMap | None = None,
) -> str:
    return render(
        "finding.html",
        title=title,
        verdicts=finding.verdicts,
        grids=[own for own in finding.grids(_LINES_ON_A_PAGE) if own.lines],
        sections={name: own for name, own in sections.items() if own},
        map=row_map,
        svg=lambda chart: Markup(chart_svg(chart)),
        figure=figure,
    )
