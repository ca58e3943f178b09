"""A tree as a picture. It grows from left to right, so that long names have room."""

import textwrap

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from hedgerow.errors import HedgerowError
from hedgerow.report.tree_words import Box, TreeWords

MOST_LEAVES, USUAL_LEAVES = 500, 48
_LEVEL_INCHES, _FONT_POINTS = 2.75, 8.5
_LINE_INCHES, _MARGIN_INCHES = 0.145, 0.2
_LINE_CHARACTERS, _CONDITION_LINES = 32, 4


def plot_tree(words: TreeWords, max_depth: int | None, ax: Axes | None) -> Axes:
    """Without `max_depth`, as many levels as fit a tall page."""
    if max_depth is None:
        max_depth = words.depth_for(USUAL_LEAVES)
    boxes = list(words.boxes(max_depth, in_brief=True))
    if sum(box.is_end for box in boxes) > MOST_LEAVES:
        remedy = "Lower max_depth."
        if (n_branches := sum(box.depth == 1 for box in boxes)) > MOST_LEAVES:
            name = words.name(int(words.tree.table.columns[0]))
            remedy = f'"{name}" alone has {n_branches:,} branches. If it names rows, leave it out.'
        raise HedgerowError(f"A plot shows at most {MOST_LEAVES} leaves. {remedy}")
    labels = {box.node: _label(box) for box in boxes}
    heights, height = _lay_out(boxes, labels)
    n_levels = max(box.depth for box in boxes) + 1
    if ax is None:
        ax = plt.figure(figsize=(n_levels * _LEVEL_INCHES, height)).add_axes((0, 0, 1, 1))
    room = np.array(ax.get_window_extent().size) / ax.figure.dpi
    points = _FONT_POINTS * min(room[0] / (n_levels * _LEVEL_INCHES), room[1] / height, 1.5)
    ax.set(xlim=(-0.5, n_levels - 0.5), ylim=(height, 0))
    ax.set_axis_off()

    for box in boxes:
        x, y = box.depth, heights[box.node]
        if box.node:
            xs, ys = [x - 1, x - 0.5, x - 0.5, x], [heights[box.parent]] * 2 + [y] * 2
            ax.plot(xs, ys, color="0.6", linewidth=1, zorder=1)
        frame = {
            "boxstyle": "round,pad=0.4",
            "facecolor": words.colour(box.node),
            "edgecolor": "0.25" if box.is_end and not box.hidden else "0.6",
            "linestyle": "--" if box.hidden else "-",
        }
        label = "\n".join(labels[box.node])
        ax.text(x, y, label, ha="center", va="center", size=points, bbox=frame, parse_math=False)
    return ax


def _lay_out(boxes: list[Box], labels: dict[int, list[str]]) -> tuple[dict[int, float], float]:
    """Each box's middle, in inches from the top, and the whole height.

    A branch gets a band as tall as its box or its children's bands, and its box sits mid-band.
    """
    bands, below = {}, dict.fromkeys([-1, *labels], 0.0)
    for box in reversed(boxes):
        bands[box.node] = max(
            len(labels[box.node]) * _LINE_INCHES + _MARGIN_INCHES, below[box.node]
        )
        below[box.parent] += bands[box.node]
    middles, next_top = {}, {-1: 0.0}
    for box in boxes:
        middles[box.node] = next_top[box.parent] + bands[box.node] / 2
        next_top[box.parent] += bands[box.node]
        next_top[box.node] = middles[box.node] - below[box.node] / 2
    return middles, bands[0]


def _label(box: Box) -> list[str]:
    condition = _fitted(box.condition or "all rows", _CONDITION_LINES)
    return [*condition, *_fitted(box.figures, 3), *_fitted(box.hidden, 1)]


def _fitted(text: str, n_lines: int) -> list[str]:
    """Wrap the text. If it is too long its middle goes, because the end holds the threshold."""
    lines = textwrap.wrap(text, _LINE_CHARACTERS)
    if len(lines) <= n_lines:
        return lines
    return [*lines[: n_lines - 1], "…" + text[1 - _LINE_CHARACTERS :]]
