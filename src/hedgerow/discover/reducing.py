"""The `reduce` verb: a few coordinates in place of many columns."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl

from hedgerow.discover import projecting
from hedgerow.discover.projecting import Projected
from hedgerow.discover.results import Reduction
from hedgerow.discover.rows import Rows, read_rows
from hedgerow.discover.scaling import FOR_COMPONENTS, fit_scale
from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, check_rules, chosen
from hedgerow.files import PathLike, write_page
from hedgerow.models.design import Design
from hedgerow.report.assessment import Chart, Line
from hedgerow.tables.options import Overrides, read_options
from hedgerow.tables.schema import Column, Schema
from hedgerow.tables.writing import check_table_outputs
from hedgerow.workflow.steadiness import steady_libraries

METHODS = {"pca": "pc", "lda": "ld", "factor": "factor", "tsne": "tsne"}  # and their columns' stems

_MOST_CELLS, _TSNE_ROWS, _MOST_CLASSES = 30_000_000, 3000, 200
_CELLS_AT_ONCE, _MOST_PROFILES, _MOST_BARS = 1_000_000, 8, 10


def reduce(
    data: Any,
    *,
    method: str = "pca",
    components: int | None = None,
    target: str | None = None,
    colour: str | None = None,
    ignore: str | Sequence[str] = (),
    out: PathLike | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Reduction:
    """`data` is a file or a frame. `target` is no input, and lda parts its classes.

    The report's plot starts with the colours of `colour`, or else of `target`.
    """
    method = chosen("--method", method.replace("-", ""), METHODS)
    check_rules(
        (components is None or components >= 1, "--components must be 1 or more"),
        (
            target is not None or method != "lda",
            "lda parts classes. Name their column with --target",
        ),
    )
    check_table_outputs(out, [report], data)
    rows = read_rows(data, read_options(**overrides), ignore, seed, on_progress, target)
    colours = [rows.column(name) for name in (colour, target) if name]
    design = fit_scale(rows, FOR_COMPONENTS)
    sample = rows.sample(_TSNE_ROWS if method == "tsne" else max(2000, _MOST_CELLS // design.width))
    on_progress(f"fitting {method} to {len(sample):,} rows")
    with steady_libraries():
        points = design.apply(rows.take(sample))
        if method == "lda":
            classes = _classes(*colours[-1])[sample]
            projected = projecting.lda(points[classes >= 0], classes[classes >= 0], components)
        elif method == "factor":
            projected = projecting.factor(points, components)
        else:
            fit = projecting.pca if method == "pca" else projecting.tsne
            projected = fit(points, components, seed)
        on_progress("placing the rows")
        blocks = map(rows.take, rows.blocks(1 + _CELLS_AT_ONCE // design.width))
        places = np.concatenate([projected.place(design.apply(own)) for own in blocks])
    added = {f"{METHODS[method]}{number}": own for number, own in enumerate(places.T, 1)}
    shares = loadings = None
    if projected.loadings is not None and projected.shares is not None:
        shares, weights = projected.shares[: len(added)].tolist(), projected.loadings.T
        names = {"column": _term_names(rows.schema, design)}
        loadings = pl.DataFrame(names | dict(zip(added, weights, strict=True)))
    found = Reduction(rows, added, method, len(sample), shares, loadings, projected.reason)
    if out is not None:
        rows.write(added, out)
    if report is not None:
        write_page(report, _page(found, rows, projected, list(added), colours))
    return found


def _classes(column: Column, cells: Floats) -> Floats:
    """Codes, with -1 for a gap."""
    values = np.unique(cells[~np.isnan(cells)])
    if not 2 <= len(values) <= min(_MOST_CLASSES, len(cells) // 2):
        raise HedgerowError(
            f'lda needs a few classes, and "{column.name}" has {len(values):,} different values. '
            "Choose another --target."
        )
    return np.where(np.isnan(cells), -1, np.searchsorted(values, cells))


def _term_names(schema: Schema, design: Design) -> list[str]:
    return [schema.names[own.column] for own in design.curves] + [
        f"{schema.names[own.column]}={(*schema.column(own.column).levels, '(gap)')[code]}"
        for own in design.indicators
        for code in own.codes
    ]


def _page(
    found: Reduction,
    rows: Rows,
    projected: Projected,
    names: list[str],
    colours: list[tuple[Column, Floats]],
) -> str:
    from hedgerow.report.finding_page import finding_page  # imports matplotlib

    charts, places = [], found.coordinates[:, :2]
    if found.loadings is not None and projected.shares is not None:
        shares = 100 * projected.shares
        line = Line(np.arange(1, len(shares) + 1), shares, style="marked")
        scree = Chart("Explained variance", "By each component.", "component", "%", [line])
        charts += [scree] * (len(shares) > 1)
        for name in names[:_MOST_PROFILES]:
            bars = sorted(
                found.loadings.select("column", name).rows(), key=lambda own: -abs(own[1])
            )
            charts.append(Chart(name, "Its largest loadings.", bars=bars[:_MOST_BARS]))
    row_map = rows.map("Alike rows lie together.", names, lambda shown: places[shown], colours)
    title = f"{rows.table.source.title} in few dimensions"
    return finding_page(title, found, {"The components": charts}, row_map)
