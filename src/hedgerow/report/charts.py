"""A chart as inline SVG."""

import io
import re
from typing import Any

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hedgerow.report.assessment import Chart, Line

_COLOURS = {"": "#2f7d52", "held out": "#2f7d52", "new rows": "#2f7d52", "training": "#b0701c"}
_COLOURS |= {
    "actual": "#3d4a43",
    "forecast": "#2f9d62",
    "naive": "#b0701c",
    "seasonal-naive": "#3b528b",
}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hedgerow",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8b978f",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "text.usetex": False,
}
_STEPS = (1, 2, 5, 10)
_PLACE = (0.2, 0.19, 0.76, 0.74)  # fixed, since working out a tight layout doubles the time
_WIDE_PLACE = (0.07, 0.17, 0.91, 0.72)


def chart_svg(chart: Chart) -> Markup:
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(10, 2.8) if chart.is_wide else (3.6, 2.5))
        axes = figure.add_axes(_WIDE_PLACE if chart.is_wide else _PLACE)
        axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
        for line in chart.lines:
            _draw(axes, line)
        _set_ticks(axes, chart)
        if any(line.label for line in chart.lines):
            above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 0.97), "ncols": 3}
            axes.legend(frameon=False, **(above if chart.is_wide else {}))
        figure.savefig(
            file := io.StringIO(),
            format="svg",
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    svg = file.getvalue()
    svg = re.sub(r"font(-family)?: [^;\"]*Sans[^;\"]*", "font-size: 9px", svg[svg.index("<svg") :])
    svg = re.sub(r' xmlns(:\w+)?="[^"]*"|<style.*?</style>', "", svg, flags=re.DOTALL)
    return Markup(re.sub(r"\s+", " ", svg))


def _draw(axes: Axes, line: Line) -> None:
    colour = _COLOURS[line.label]
    if line.style == "guide":
        axes.plot(line.x, line.y, color="#a9b3ad", linestyle="--", linewidth=1)
    elif line.style == "band":
        axes.fill_between(line.x, *line.y, color=colour, alpha=0.2, linewidth=0)
    elif line.style == "pieces":
        marker = "." if len(line.x) < 3 else ""
        axes.plot(
            line.x, line.y, marker=marker, color=_COLOURS["forecast"], label=line.label, zorder=3
        )
    elif line.style == "dots":
        axes.plot(line.x, line.y, ".", color=colour, alpha=0.35, markeredgewidth=0)
    elif line.style == "steps":
        axes.stairs(line.y, line.x, fill=True, color=colour)
    else:
        axes.plot(
            line.x, line.y, ".-" if line.style == "marked" else "-", color=colour, label=line.label
        )


def _set_ticks(axes: Axes, chart: Chart) -> None:
    x = np.asarray(chart.lines[-1].x)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=_STEPS))
    if not chart.has_x_axis:
        axes.set_xticks([])
    elif chart.is_log:
        axes.set_xscale("log")
        axes.minorticks_off()
        shown = x[:: 1 + len(x) // 7]
        axes.set_xticks(shown, [f"{own:,}" for own in shown])
    elif x.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=2, maxticks=10 if chart.is_wide else 5)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.xaxis.set_major_locator(
            ticker.MaxNLocator(5, steps=_STEPS, integer=x.dtype.kind == "i")
        )
