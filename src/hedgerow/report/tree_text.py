"""A tree as indented text, or as Graphviz source."""

import textwrap
from collections.abc import Sequence

from hedgerow.models.pipeline import Pipeline
from hedgerow.report.tree_words import GAP_NOTE, TreeWords

_LABEL_CHARACTERS = 36


def tree_text(
    pipeline: Pipeline, max_depth: int | None = None, feature_names: Sequence[str] | None = None
) -> str:
    n_trees, parts = pipeline.predictors[0].ensemble.trees.n_trees, []
    for index in range(n_trees):
        words = TreeWords(pipeline, feature_names, index)
        lines = [f"Tree {index + 1} of {n_trees}"] * (n_trees > 1)
        for box in words.boxes(max_depth):
            figures = ", ".join(filter(None, [box.figures, box.hidden])) if box.is_end else ""
            if text := ": ".join(filter(None, [box.condition, figures])):
                lines.append("|   " * (box.depth - 1) + text)
        parts.append("\n".join(lines))
    if n_trees > 1:
        parts.append("The prediction comes from the mean of the trees' class shares.")
    if words.tree.shares_gaps and words.tree.n_leaves > 1:
        parts.append(GAP_NOTE)
    return "\n\n".join(parts)


def graphviz_source(words: TreeWords, max_depth: int | None = None) -> str:
    lines = [
        "digraph tree {",
        "  rankdir=LR; ordering=out; nodesep=0.15",
        '  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11]',
        '  edge [color="#999999", arrowhead=none]',
    ]
    for box in words.boxes(max_depth):
        colour = bytes(round(255 * part) for part in words.colour(box.node)).hex()
        label = _label(box.condition or "all rows", box.figures, box.hidden)
        lines.append(f'  {box.node} [label="{label}", fillcolor="#{colour}"]')
        if box.node:
            lines.append(f"  {box.parent} -> {box.node}")
    return "\n".join([*lines, "}"])


def _label(*texts: str) -> str:
    """Graphviz gives backslashes, quotes and HTML entities a meaning inside a quoted label."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    lines = (line for text in texts for line in textwrap.wrap(text, _LABEL_CHARACTERS))
    return "\\n".join(line.translate(escapes) for line in lines)
