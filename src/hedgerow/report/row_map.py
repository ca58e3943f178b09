"""Rows as dots, which the reader can colour by any column. The page needs no script for that."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.report.words import cell_text
from hedgerow.tables.schema import Column

MOST_DOTS, MOST_COLOURINGS = 2000, 40
WIDTH, HEIGHT = 760, 480

_MARGIN, _GREY = 10, "#b9c0bb"
# Paul Tol's colours, which readers with colour blindness can tell apart.
_DISTINCT = (
    *("#117733", "#cc6677", "#332288", "#ddaa33", "#44aa99", "#aa4499", "#88ccee", "#882255"),
    *("#999933", "#ee7733", "#0077bb", "#000000"),
)
_RISING = ("#e3c04b", "#7ab648", "#21918c", "#3b528b", "#440154")


class Colouring(NamedTuple):
    name: str
    keys: list[tuple[str, str]]  # a label and its colour
    codes: Longs  # for each dot


class RowMap(NamedTuple):
    caption: str
    axes: Sequence[str]
    dots: list[tuple[int, int, str]]  # with their classes, one for each colouring
    colourings: list[Colouring]
    size: tuple[int, int] = (WIDTH, HEIGHT)


def row_map(
    caption: str, axes: Sequence[str], points: Floats, columns: Sequence[tuple[Column, Floats]]
) -> RowMap:
    """`points` has one coordinate or two. With one, the dots are spread out at random."""
    if points.shape[1] == 1:
        points = np.column_stack([points, np.random.default_rng(0).random(len(points))])
        axes = [axes[0], "(spread at random)"]
    low, spans = points.min(axis=0), np.ptp(points, axis=0)
    shares = np.divide(points - low, spans, np.full(points.shape, 0.5), where=spans > 0)
    x = _MARGIN + shares[:, 0] * (WIDTH - 2 * _MARGIN)
    y = HEIGHT - _MARGIN - shares[:, 1] * (HEIGHT - 2 * _MARGIN)
    colourings = list(itertools.starmap(_colouring, columns[:MOST_COLOURINGS]))
    classes = [
        " ".join(f"c{at}-{code}" for at, code in enumerate(codes))
        for codes in np.transpose([own.codes for own in colourings]).tolist()
    ]
    dots = list(zip(x.astype(int).tolist(), y.astype(int).tolist(), classes, strict=True))
    return RowMap(caption, axes, dots, colourings)


def _colouring(column: Column, cells: Floats) -> Colouring:
    is_known = ~np.isnan(cells)
    values, counts = np.unique(cells[is_known], return_counts=True)
    if column.kind == "category" or len(values) <= len(_RISING):
        shown = np.sort(values[np.argsort(-counts, kind="stable")[: len(_DISTINCT)]])
        keys = list(zip((cell_text(column, own) for own in shown), _DISTINCT, strict=False))
        codes = np.where(np.isin(cells, shown), np.searchsorted(shown, cells), len(keys))
        rest = "others" if len(shown) < len(values) else "none"
    else:
        shares = np.arange(1, len(_RISING)) / len(_RISING)
        edges = np.unique(np.quantile(cells[is_known], shares, method="lower"))
        edges = edges[edges < values[-1]] if edges[0] < values[-1] else values[-2:-1]
        ends = [cell_text(column, own) for own in edges]
        labels = [*(f"up to {own}" for own in ends), f"above {ends[-1]}"]
        places = np.linspace(0, len(_RISING) - 1, len(labels)).round().astype(int)
        keys = [(label, _RISING[at]) for label, at in zip(labels, places, strict=True)]
        codes, rest = np.where(is_known, np.searchsorted(edges, cells), len(keys)), "none"
    return Colouring(column.name, keys + [(rest, _GREY)] * bool(len(keys) in codes), codes)
