"""The `cluster` verb: groups of alike rows."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from hedgerow.discover import density, partitioning
from hedgerow.discover.density import MOST_CLUSTERS
from hedgerow.discover.describing import describe
from hedgerow.discover.partitioning import FEW_ROWS, Grouping, Request
from hedgerow.discover.results import Clustering
from hedgerow.discover.rows import Rows, read_rows
from hedgerow.discover.scaling import (
    FOR_CENTRES,
    FOR_DENSITY,
    MAP_AXES,
    filled,
    fit_scale,
    map_places,
)
from hedgerow.discover.structure import lone_labels, telling_columns
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, check_rules, chosen, counted, listed
from hedgerow.files import PathLike, write_page
from hedgerow.models.design import Design
from hedgerow.models.distance_forms import NOISE, Centres
from hedgerow.models.pipeline import Outcome, Pipeline, Predictor
from hedgerow.report.assessment import Chart
from hedgerow.tables.options import Overrides, read_options
from hedgerow.tables.schema import Column
from hedgerow.tables.writing import check_table_outputs
from hedgerow.workflow.steadiness import steady_libraries

# With the most rows that each is fitted on. Three of them keep a distance for every pair.
METHODS = {
    "kmeans": (partitioning.kmeans, 200_000),
    "cmeans": (partitioning.cmeans, 50_000),
    "hierarchical": (partitioning.hierarchical, 6000),
    "dbscan": (density.dbscan, 5000),
    "hdbscan": (density.hdbscan, 5000),
}
LINKAGES = ("ward", "average", "complete", "single")

_MOST_CELLS, _ROWS_AT_ONCE, _MOST_PROFILES = 20_000_000, 20_000, 30


def cluster(
    data: Any,
    *,
    method: str = "kmeans",
    k: int | None = None,
    radius: float | None = None,
    min_size: int | None = None,
    linkage: str | None = None,
    fuzziness: float | None = None,
    ignore: str | Sequence[str] = (),
    all_columns: bool = False,
    out: PathLike | None = None,
    save: PathLike | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Clustering:
    """`data` is a file or a frame. `out` takes the rows, and `save` a model for `predict`."""
    method = chosen("--method", method.replace("-", ""), METHODS)
    check_rules(
        (k is None or 2 <= k <= MOST_CLUSTERS, f"--k must be from 2 to {MOST_CLUSTERS}"),
        (k is None or method != "hdbscan", "hdbscan finds the number itself. Leave out --k"),
        (radius is None or (method == "dbscan" and not k), "--radius is for dbscan, without --k"),
        (radius is None or 0 < radius < np.inf, "--radius must be a distance above 0"),
        (min_size is None or "dbscan" in method, "--min-size is for dbscan and hdbscan"),
        (min_size is None or min_size >= 2, "--min-size must be 2 or more"),
        (linkage is None or method == "hierarchical", "--linkage is for --method hierarchical"),
        (fuzziness is None or method == "cmeans", "--fuzziness is for --method cmeans"),
        (fuzziness is None or 1 < fuzziness <= 10, "--fuzziness must be above 1, and at most 10"),
    )
    linkage = chosen("--linkage", linkage or "ward", LINKAGES)
    check_table_outputs(out, [save, report], data)
    every = read_rows(data, read_options(**overrides), ignore, seed, on_progress)
    request = Request(k, radius, min_size, linkage, fuzziness, seed, on_progress)
    with steady_libraries():
        telling = telling_columns(every)
        if every.n_rows < FEW_ROWS:  # too few to tell
            telling = telling or list(range(every.schema.n_columns))
        rows = every if all_columns or not telling else every.only(telling)
        design, n_fitted, grouping = _fit(rows, method, request)
        doubt = _doubt(rows, method, request) if telling and grouping.is_real else None
        is_real = grouping.is_real and bool(telling) and not doubt
        if rows is not every and not is_real:  # slices may as well be of every column
            design, n_fitted, grouping = _fit(rows := every, method, request)
        on_progress("assigning the rows")
        pipeline, added = _assigned(rows, design, grouping)
        on_progress("describing the clusters")
        clusters = describe(every, added["cluster"])
    reason = doubt or (
        grouping.reason if telling else "No two columns go together, and none falls into groups."
    )
    unused = [name for name in every.schema.names if name not in rows.schema.names]
    found = Clustering(
        pipeline,
        rows,
        added,
        method,
        n_fitted,
        clusters,
        grouping.settings,
        is_real,
        reason,
        grouping.evidence,
        unused,
    )
    if out is not None:
        rows.write(added, out)
    if save is not None:
        found.save(save)
    if report is not None:
        on_progress("writing the report")
        write_page(report, _page(found, rows, grouping))
    return found


def _fit(rows: Rows, method: str, request: Request) -> tuple[Design, int, Grouping]:
    fit, most_rows = METHODS[method]
    design = fit_scale(rows, FOR_DENSITY if "dbscan" in method else FOR_CENTRES)
    sample = rows.sample(min(most_rows, max(1000, _MOST_CELLS // design.width)))
    points = filled(design.apply(rows.take(sample)))
    if request.k and request.k > (n_distinct := len(np.unique(points[:_ROWS_AT_ONCE], axis=0))):
        raise HedgerowError(
            f"--k is {request.k}, with only {counted(n_distinct, 'different row')}."
        )
    if request.min_size:
        request = request._replace(min_size=max(2, request.min_size * len(sample) // rows.n_rows))
    return design, len(sample), fit(points, request)


def _doubt(rows: Rows, method: str, request: Request) -> str | None:
    """Why groups that seem real are not, if they vanish with the lone labels."""
    lone = lone_labels(rows)
    others = [at for at in range(rows.schema.n_columns) if at not in lone]
    if not (lone and others):
        return None
    if _fit(rows.only(others), method, request._replace(k=None, radius=None))[2].is_real:
        return None
    return f"Only the values of {listed(rows.schema.names[at] for at in lone)} part the rows."


def _assigned(rows: Rows, design: Design, grouping: Grouping) -> tuple[Pipeline, dict[str, Any]]:
    """Clusters are numbered from the largest. Rows get what `predict` would give them."""
    form = grouping.form
    has_noise = not isinstance(form, Centres) and form.reaches is not None
    is_fuzzy = isinstance(form, Centres) and form.fuzziness is not None
    blocks = rows.blocks(_ROWS_AT_ONCE)

    def answers(block: slice) -> Floats:
        return Predictor((), form, design).answers(rows.take(block))

    labels: Longs = np.concatenate([answers(own).argmax(axis=1) for own in blocks]) - has_noise
    sizes = np.bincount(labels[labels != NOISE], minlength=form.width - has_noise)
    order = np.argsort(-sizes, kind="stable")
    numbers = np.append(order.argsort(), NOISE)
    if isinstance(form, Centres):
        form = replace(form, points=form.points[order])
    else:
        form = replace(form, labels=numbers[form.labels])
    classes = (np.arange(form.width) - has_noise,)
    outcome = Outcome(1, classes, kind="membership" if is_fuzzy else "cluster")
    pipeline = Pipeline(rows.schema, outcome, (Predictor((), form, design),))
    if is_fuzzy:
        return pipeline, pipeline.columns(np.concatenate(list(map(answers, blocks))))
    return pipeline, {"cluster": numbers[labels]}


def _page(found: Clustering, rows: Rows, grouping: Grouping) -> str:
    from hedgerow.report.finding_page import finding_page  # imports matplotlib

    names = tuple(f"cluster {own.cluster}" for own in found.clusters)
    labels = np.where(found.labels == NOISE, len(names), found.labels).astype(float)
    row_map = rows.map(
        "Alike rows lie together. Clusters that overlap here may be apart in other directions.",
        MAP_AXES,
        functools.partial(map_places, rows),
        [(Column("cluster", "category", (*names, "noise")), labels)],
    )
    profiles = [
        Chart(
            f"Cluster {own.cluster}: {counted(own.size, 'row')}",
            "Standard deviations from the mean of all the rows.",
            bars=[(one.label, one.difference) for one in own.traits],
        )
        for own in found.clusters[:_MOST_PROFILES]
        if own.traits
    ]
    sections: dict[str, Sequence[Chart]] = {"Profiles": profiles, "The evidence": grouping.charts}
    return finding_page(f"Clusters in {rows.table.source.title}", found, sections, row_map)
