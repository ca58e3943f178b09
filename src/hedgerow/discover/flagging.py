"""The `outliers` verb: how odd each row is, and why."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from hedgerow.discover.isolation import fit_forest
from hedgerow.discover.results import Outliers
from hedgerow.discover.rows import Rows, read_rows
from hedgerow.discover.scaling import (
    FOR_OUTLIERS,
    MAP_AXES,
    fit_scale,
    map_places,
)
from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, check_jobs, check_rules, chosen
from hedgerow.files import PathLike, write_page
from hedgerow.models.distance_forms import LocalOutliers
from hedgerow.models.oddness import Flags
from hedgerow.models.pipeline import Outcome, Pipeline, Predictor
from hedgerow.report.assessment import Chart, Line
from hedgerow.report.row_map import MOST_DOTS
from hedgerow.report.words import percent
from hedgerow.tables.options import Overrides, read_options
from hedgerow.tables.schema import Column
from hedgerow.tables.writing import check_table_outputs
from hedgerow.threads import in_order, thread_count

METHODS = ("forest", "lof")

_NEIGHBOURS, _MOST_STORED, _CELLS_AT_ONCE = 20, 10_000, 400_000
_MOST_FLAGGED, _FAR = 0.05, 3  # a share of the rows, and a number of interquartile ranges
_PLAINLY_ODD = {"forest": 0.55, "lof": 2.0}


def outliers(
    data: Any,
    *,
    method: str = "forest",
    share: float | None = None,
    ignore: str | Sequence[str] = (),
    out: PathLike | None = None,
    save: PathLike | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Outliers:
    """`data` is a file or a frame. `out` takes the rows, and `save` a model for `predict`.

    `share` flags that much of the rows. Without it, only those are flagged whose score stands out.
    """
    method = chosen("--method", "forest" if "isolation" in method.lower() else method, METHODS)
    check_rules((share is None or 0 < share < 1, "--share must be between 0 and 1, such as 0.01"))
    check_jobs(jobs)
    check_table_outputs(out, [save, report], data)
    rows = read_rows(data, read_options(**overrides), ignore, seed, on_progress)
    predictor = fit_forest(rows) if method == "forest" else _fit_local(rows)
    pipeline, parts = Pipeline(rows.schema, Outcome(kind="outlier_score"), (predictor,)), []
    blocks = rows.blocks(max(256, _CELLS_AT_ONCE // rows.schema.n_columns))
    for part in in_order(
        lambda own: pipeline.answers(rows.take(own), 1), blocks, thread_count(jobs)
    ):
        parts.append(part[:, 0])
        on_progress(f"scoring the rows, {len(parts) / len(blocks):.0%}")
    threshold, reason = _threshold(scores := np.concatenate(parts), share, _PLAINLY_ODD[method])
    pipeline = replace(pipeline, threshold=threshold)
    on_progress("finding the odd columns")
    flags = Flags.of(pipeline, rows.take, scores, jobs)
    added = {"outlier_score": scores, **flags.as_columns(rows.schema.names, rows.n_rows)}
    n_fitted = rows.n_rows if method == "forest" else min(rows.n_rows, _MOST_STORED)
    found = Outliers(pipeline, rows, added, method, n_fitted, flags, reason)
    if out is not None:
        rows.write(added, out)
    if save is not None:
        found.save(save)
    if report is not None:
        write_page(report, _page(found, rows, flags, threshold))
    return found


def _fit_local(rows: Rows) -> Predictor:
    """Copies of a row would make its neighbourhood infinitely dense, so each counts once."""
    design = fit_scale(rows, FOR_OUTLIERS)
    points = design.apply(rows.take(rows.sample(_MOST_STORED)))
    points = points[np.unique(points.round(4), axis=0, return_index=True)[1]]
    if len(points) < 3:
        raise HedgerowError("lof needs at least 3 different rows. Use --method forest.")
    return Predictor((), LocalOutliers.of(points, min(_NEIGHBOURS, len(points) // 2)), design)


def _threshold(scores: Floats, share: float | None, plainly_odd: float) -> tuple[float, str]:
    n_most = (
        max(1, round(share * len(scores))) if share else max(3, int(_MOST_FLAGGED * len(scores)))
    )
    place = max(0, len(scores) - n_most - 1)
    lowest = float(np.partition(scores, place)[place])
    low, high = np.quantile(scores, [0.25, 0.75])
    if share or lowest > (far := max(plainly_odd, float(high + _FAR * (high - low)))):
        words = "as asked" if share else "though more stand out. --share flags more"
        return (
            lowest,
            f"The oddest {percent(n_most / len(scores))} are flagged, above {lowest:.3f}, {words}.",
        )
    return far, f"A score stands out above {far:.3f}. --share flags a set share instead."


def _page(found: Outliers, rows: Rows, flags: Flags, threshold: float) -> str:
    from hedgerow.report.finding_page import finding_page  # imports matplotlib

    is_flagged, scores = found.scores > threshold, found.scores
    usual = rows.sample(MOST_DOTS * 3 // 4)
    row_map = rows.map(
        "The oddest rows are here, with far ones drawn in. Some are odd in other directions.",
        MAP_AXES,
        functools.partial(map_places, rows),
        [
            (Column("flagged", "category", ("ordinary", "flagged")), is_flagged.astype(float)),
            (Column("outlier_score"), scores),
        ],
        np.append(usual[~is_flagged[usual]], found.flagged[: MOST_DOTS // 4]),
    )
    heights, edges = np.histogram(scores.clip(max=2 * threshold), 40)
    lines = [
        Line([threshold] * 2, [0, heights.max()], style="guide"),
        Line(edges, heights, style="steps"),
    ]
    charts = [Chart("Scores", "Rows beyond the dashed line are flagged.", "score", "rows", lines)]
    counts = np.bincount(flags.columns[flags.columns >= 0])
    ranked = np.argsort(-counts, kind="stable")[: min(12, np.count_nonzero(counts))]
    if bars := [(rows.schema.names[at], int(counts[at])) for at in ranked]:
        charts.append(Chart("Odd columns", "The flagged rows that name each.", bars=bars))
    return finding_page(
        f"Outliers in {rows.table.source.title}", found, {"At a glance": charts}, row_map
    )
