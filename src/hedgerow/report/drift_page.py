"""The page of `drift`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from hedgerow.models.pipeline import Pipeline
from hedgerow.models.reference import Reference, Tally
from hedgerow.report.assessment import Chart, Line
from hedgerow.report.charts import chart_svg
from hedgerow.report.drift import ColumnDrift, Drift
from hedgerow.report.pages import render
from hedgerow.report.words import cell_text, percent
from hedgerow.tables.schema import Column
from hedgerow.tables.values import level_text

_MOST_CARDS, _MOST_STEADY_CARDS, _MOST_LINES, _MOST_BARS = 30, 8, 300, 8

Pairs = list[tuple[str, float, float]]  # a label, and its share in training and now


class Card(NamedTuple):
    title: str
    caption: str
    has_moved: bool
    svg: Markup | None
    pairs: Pairs


def drift_page(
    found: Drift,
    pipeline: Pipeline,
    reference: Reference,
    tallies: Sequence[Tally],
    predicted: Tally,
    source: str,
) -> str:
    schema, cards = pipeline.schema, [_of_predictions(found, pipeline, reference, predicted)]
    for own in found.columns[: min(_MOST_CARDS, len(found.moved) + _MOST_STEADY_CARDS)]:
        at = schema.names.index(own.column)
        cards.append(_of_column(own, schema.column(at), reference.columns[at], tallies[at]))
    return render(
        "drift.html",
        title=f"{'Drift' if found.drifted else 'No drift'} in the rows for {pipeline.outcome.name}",
        found=found,
        source=source,
        cards=cards,
        columns=found.columns[:_MOST_LINES],
        percent=percent,
    )


def _of_predictions(found: Drift, pipeline: Pipeline, reference: Reference, now: Tally) -> Card:
    own, classes = found.predictions, pipeline.outcome.classes
    if pipeline.outcome.width > 2:
        pairs = [(label, own.means_in_training[label], mean) for label, mean in own.means.items()]
        return Card("Predictions", "Each class's mean probability.", own.moved, None, _few(pairs))
    what = f'probability of "{level_text(classes[0][-1])}"' if classes else "prediction"
    caption = f"The {what}, against that for rows held out of training."
    plot = _plot(Column(""), reference.predictions, now)
    return Card("Predictions", caption, own.moved, *plot)


def _of_column(found: ColumnDrift, column: Column, before: Tally, after: Tally) -> Card:
    svg, pairs = _plot(column, before, after)
    for label, *shares in (
        ("(a new level)", 0.0, found.new_level_share),
        ("(gap)", found.gaps_in_training, found.gaps),
    ):
        pairs += [(label, shares[0], shares[1])] * any(shares)
    return Card(column.name, found.remark, found.moved, svg, pairs)


def _plot(column: Column, before: Tally, after: Tally) -> tuple[Markup | None, Pairs]:
    """Bars for levels and for a few values, and otherwise the share up to each value."""
    is_used = before.counts + after.counts > 0
    if before.edges is None or is_used.sum() <= _MOST_BARS:
        labels = column.levels if before.edges is None else _bin_labels(column, before)
        shares = [(own.counts / own.n_rows).tolist() for own in (before, after)]
        return None, _few([own for own in zip(labels, *shares, strict=True) if any(own[1:])])
    is_date = column.kind in ("date", "datetime")
    # An outer edge is shown only where the new rows have come near it.
    counts, shown = np.array([before.counts, after.counts]), np.ones(len(before.edges), bool)
    shown[[0, -1]] = counts[:, [0, -1]].any(axis=0) | (counts[1, [1, -2]] > 0.2 * counts[1].sum())
    x = (before.edges.astype("M8[s]") if is_date else before.edges)[shown]
    lines = [
        Line(x, 100 * own.counts.cumsum()[:-1][shown] / own.counts.sum(), label)
        for own, label in ((before, "training"), (after, "new rows"))
        if own.counts.any()
    ]
    x_label = {"text": "characters", "duration": "seconds"}.get(column.kind, "")
    return chart_svg(Chart("", "", x_label, "% at or below", lines)), []


def _bin_labels(column: Column, tally: Tally) -> list[str]:
    assert tally.edges is not None
    if not len(tally.edges):
        return ["any value"]
    is_open = tally.open_edges
    ends = [cell_text(column, own) for own in tally.edges[np.arange(len(is_open)) + is_open]]
    labels = [
        end if at and is_open[at - 1] else f"{'below' if is_open[at] else 'up to'} {end}"
        for at, end in enumerate(ends)
    ]
    labels.append(f"above {ends[-1]}")
    if column.kind == "boolean":
        return [{"below true": "false", "above false": "true"}.get(own, own) for own in labels]
    return labels


def _few(pairs: Pairs) -> Pairs:
    if len(pairs) <= _MOST_BARS + 1:
        return pairs
    pairs = sorted(pairs, key=lambda own: -max(own[1:]))
    _, before, after = zip(*pairs[_MOST_BARS:], strict=True)
    return [*pairs[:_MOST_BARS], (f"({len(before):,} others)", sum(before), sum(after))]
