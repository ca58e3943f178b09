"""A tree as a picture. It grows from left to right, so that long names have room."""

import textwrap
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from hedgerow.errors import HedgerowError
from hedgerow.report.tree_words import TreeWords

MOST_LEAVES = 500
_LEVEL_INCHES, _LEAF_INCHES, _FONT_POINTS = 2.45, 0.8, 8.5
_LINE_CHARACTERS = 30


def plot_tree(words: TreeWords, max_depth: int | None, ax: Axes | None) -> Axes:
    places, conditions, ends = _lay_out(words, max_depth)
    n_levels = max(depth for depth, _ in places.values()) + 1
    width, height = n_levels * _LEVEL_INCHES, len(ends) * _LEAF_INCHES
    if ax is None:
        ax = plt.figure(figsize=(width, height)).add_axes((0, 0, 1, 1))
    room = np.array(ax.get_window_extent().size) / ax.figure.dpi
    points = _FONT_POINTS * min(room[0] / width, room[1] / height, 1.5)
    ax.set(xlim=(-0.5, n_levels - 0.5), ylim=(len(ends) - 0.5, -0.5))
    ax.set_axis_off()

    for node, (depth, line) in places.items():
        if node:
            parent_line = places[words.table.descent.parents[node]][1]
            xs, ys = [depth - 1, depth - 1, depth], [parent_line, line, line]
            ax.plot(xs, ys, color="0.6", linewidth=1, zorder=1)
        is_cut = node in ends and not words.table.is_leaf[node]
        figures = _fitted(f"{words.answer(node)}, {words.size(node)}", 1 if is_cut else 2)
        label = "\n".join([conditions[node], figures, *[words.hidden(node)] * is_cut])
        box = {
            "boxstyle": "round,pad=0.4",
            "facecolor": _colour(words, node),
            "edgecolor": "0.25" if words.table.is_leaf[node] else "0.6",
            "linestyle": "--" if is_cut else "-",
        }
        ax.text(
            depth, line, label, ha="center", va="center", size=points, bbox=box, parse_math=False
        )
    return ax


def _lay_out(
    words: TreeWords, max_depth: int | None
) -> tuple[dict[int, tuple[int, float]], dict[int, str], set[int]]:
    """Each end takes the next line, and a split sits midway between its children."""
    table, conditions, shown, waiting = words.table, {0: "all rows"}, [], [0]
    lines: dict[int, float] = {}
    while waiting:
        shown.append(node := waiting.pop())
        if table.is_leaf[node] or table.descent.depths[node] == max_depth:
            lines[node] = len(lines)
            if len(lines) > MOST_LEAVES:
                raise HedgerowError(f"A plot shows at most {MOST_LEAVES} leaves. Lower max_depth.")
            continue
        left = int(table.lefts[node])
        for child, side in zip((left, left + 1), words.sides(node, in_brief=True), strict=True):
            conditions[child] = _fitted(f"{words.column(node)} {side}", 2)
        waiting += [left + 1, left]
    ends = set(lines)
    for node in reversed(shown):
        if node not in ends:
            lines[node] = (lines[table.lefts[node]] + lines[table.lefts[node] + 1]) / 2
    return (
        {node: (int(table.descent.depths[node]), lines[node]) for node in shown},
        conditions,
        ends,
    )


def _fitted(text: str, n_lines: int) -> str:
    """Wrap the text. If it is too long its middle goes, because the end holds the threshold."""
    lines = textwrap.wrap(text, _LINE_CHARACTERS)
    if len(lines) <= n_lines:
        return "\n".join(lines)
    return "\n".join([*lines[: n_lines - 1], "…" + text[1 - _LINE_CHARACTERS :]])


def _colour(words: TreeWords, node: int) -> Any:
    """A hue for the class, stronger as the node is purer. For numbers, stronger is higher."""
    values = words.outcome.by_output(words.table.values)[0]
    if words.outcome.classes:
        hue = mpl.colormaps["tab10"](values[node].argmax() % 10)[:3]
        even = 1 / values.shape[1]
        strength = (values[node].max() - even) / (1 - even or 1)
    else:
        hue = mpl.colormaps["tab10"](0)[:3]
        strength = (values[node, 0] - values.min()) / (np.ptp(values) or 1)
    return 1 - np.clip(0.55 * strength, 0, 1) * (1 - np.array(hue))
