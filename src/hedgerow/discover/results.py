"""What `cluster`, `outliers` and `reduce` return."""

import functools
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from hedgerow.discover.describing import Cluster
from hedgerow.discover.rows import Rows
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import counted, listed
from hedgerow.model import Discovered
from hedgerow.models.oddness import Flags
from hedgerow.report.finding import Finding, Grid
from hedgerow.report.words import brief_cell, percent

_TRAITS_SHOWN = 3


@dataclass(frozen=True, eq=False, repr=False)
class OfRows(Finding):
    _rows: Rows
    _added: dict[str, Any]
    method: str
    fitted_rows: int  # fewer than all, where the method needs a sample

    @functools.cached_property
    def table(self) -> pl.DataFrame:
        """The input's rows in order, with the new columns."""
        return self._rows.with_columns(self._added)

    @property
    def _facts(self) -> dict[str, Any]:
        sizes = {"rows": self._rows.n_rows, "fitted_rows": self.fitted_rows}
        return {"method": self.method, **sizes, "columns": self._rows.schema.names}

    def _sampling(self, fate: str) -> list[str]:
        n_rows = self._rows.n_rows
        words = (
            f"It was fitted on a sample of {self.fitted_rows:,} of the {n_rows:,} rows, and {fate}."
        )
        return [words] * (self.fitted_rows < n_rows)


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(OfRows, Discovered):
    clusters: list[Cluster]  # the largest first
    settings: dict[str, Any]
    has_real_clusters: bool
    reason: str
    evidence: list[dict[str, Any]]
    unused_columns: list[str]

    @property
    def labels(self) -> Longs:
        """Each row's cluster, from 0, or -1 for noise."""
        return np.asarray(self._added["cluster"])

    @property
    def k(self) -> int:
        return len(self.clusters)

    @property
    def noise(self) -> int:
        return int((self.labels < 0).sum())

    @property
    def verdicts(self) -> list[str]:
        shown = {name: own for name, own in self.settings.items() if name != "k"}
        settings = ", ".join(
            f"{name.replace('_', ' ')} {own if isinstance(own, str) else f'{own:.3g}'}"
            for name, own in shown.items()
        )
        lines = [
            f"{counted(self.k, 'cluster')} in {counted(self._rows.n_rows, 'row')}, by {self.method}"
            + f" ({settings})" * bool(settings)
            + f". {counted(self.noise, 'row')} in none, as noise (cluster -1)" * bool(self.noise)
            + ".",
            self.reason,
        ]
        if not self.has_real_clusters:
            lines[1:1] = [
                "This method finds no real clusters: the rows form one cloud, with no gaps in it."
                + " These are only slices of it." * (self.k > 1)
            ]
        if self.unused_columns:
            lines.append(
                f"Left out {listed(self.unused_columns)}: unrelated to the other columns, and "
                "with no groups of their own. --all-columns keeps them."
            )
        return lines + self._sampling("then every row was assigned")

    def grids(self, most_lines: int) -> list[Grid]:
        shown = self.clusters[:most_lines]
        sizes = [
            [*own_line] if at == 0 else ["", "", "", own_line[3]]
            for own in shown
            for at, text in enumerate(
                [one.text for one in own.traits[:_TRAITS_SHOWN]] or ["nothing"]
            )
            for own_line in [(str(own.cluster), f"{own.size:,}", percent(own.share), text)]
        ]
        rules = [
            [str(own.cluster), percent(own.precision or 0), percent(own.coverage or 0), own.rule]
            for own in shown
            if own.rule
        ]
        return [
            Grid("Clusters", ("cluster", "rows", "share", "against the other rows"), "rrrl", sizes),
            Grid("Rules", ("cluster", "precision", "coverage", "rule"), "rrrl", rules, self.k),
        ]

    def summary(self) -> dict[str, Any]:
        names = (
            "k",
            "noise",
            "settings",
            "has_real_clusters",
            "reason",
            "evidence",
            "unused_columns",
        )
        own = {name: getattr(self, name) for name in names}
        return self._facts | own | {"clusters": list(map(asdict, self.clusters))}


@dataclass(frozen=True, eq=False, repr=False)
class Outliers(OfRows, Discovered):
    _flags: Flags
    reason: str

    @property
    def scores(self) -> Floats:
        return np.asarray(self._added["outlier_score"])

    @functools.cached_property
    def _order(self) -> Longs:
        return np.argsort(-self.scores[self._flags.rows], kind="stable")

    @property
    def flagged(self) -> Longs:
        """Their places, from 0, the oddest first."""
        return self._flags.rows[self._order]

    @property
    def verdicts(self) -> list[str]:
        n_flagged, n_rows = len(self.flagged), self._rows.n_rows
        method = "an isolation forest" if self.method == "forest" else "local outlier factor"
        return [
            f"{n_flagged or 'None':{',' * bool(n_flagged)}} of {counted(n_rows, 'row')} "
            f"{'is' if n_flagged < 2 else 'are'} flagged, by {method}.",
            f"A higher score is odder, and the median is {np.median(self.scores):.3f}.",
            self.reason,
            *self._sampling("then every row was scored"),
        ]

    def _oddest(self, most: int | None = None) -> list[dict[str, Any]]:
        schema, cells = self._rows.schema, self._rows.columns
        columns = self._flags.columns[self._order[:most]].tolist()
        return [
            {
                "row": row + 1,
                "outlier_score": float(self.scores[row]),
                "odd_columns": {
                    schema.names[at]: brief_cell(schema.column(at), float(cells[at][row]))
                    for at in places
                    if at >= 0
                },
            }
            for row, places in zip(self.flagged[:most].tolist(), columns, strict=True)
        ]

    def grids(self, most_lines: int) -> list[Grid]:
        lines = [
            [
                f"{own['row']:,}",
                f"{own['outlier_score']:.3f}",
                "; ".join(map(": ".join, own["odd_columns"].items())),
            ]
            for own in self._oddest(most_lines)
        ]
        header = ("row", "score", "what is odd")
        return [Grid("The oddest rows", header, "rrl", lines, len(self.flagged))]

    def summary(self) -> dict[str, Any]:
        return self._facts | {"threshold": self.pipeline.threshold, "flagged": self._oddest()}


@dataclass(frozen=True, eq=False, repr=False)
class Reduction(OfRows):
    explained_variance: list[float] | None  # each component's share
    loadings: pl.DataFrame | None  # a row for each `column`, and a column for each component
    reason: str

    @property
    def coordinates(self) -> Floats:
        return np.column_stack(list(self._added.values()))

    @property
    def verdicts(self) -> list[str]:
        n_columns, n_made = self._rows.schema.n_columns, len(self._added)
        first = f"{counted(n_columns, 'column')} became {n_made}, by {self.method}."
        fate = "every row was then placed" + " among its nearest" * (self.method == "tsne")
        return [first, self.reason, *self._sampling(fate)]

    def grids(self, most_lines: int) -> list[Grid]:
        if self.loadings is None or self.explained_variance is None:
            return []
        names, weights = self.loadings["column"], self.loadings[:, 1:].to_numpy()
        parts = []
        for name, share, own in zip(self._added, self.explained_variance, weights.T, strict=True):
            largest = np.argsort(-np.abs(own), kind="stable")[:_TRAITS_SHOWN].tolist()
            parts.append(
                [name, percent(share), ", ".join(f"{names[at]} {own[at]:+.2f}" for at in largest)]
            )
        shown = np.sort(
            np.argsort(-np.abs(weights).max(axis=1), kind="stable")[:most_lines]
        ).tolist()
        lines = [
            [names[at], *(f"{round(own, 2) + 0:.2f}" for own in weights[at, :8])] for at in shown
        ]
        header = self.loadings.columns[:9]
        return [
            Grid("Components", ("", "variance", "mostly"), "lrl", parts[:most_lines], len(parts)),
            Grid("Loadings", header, "l".ljust(len(header), "r"), lines, len(names)),
        ]

    def summary(self) -> dict[str, Any]:
        loadings = self.loadings is not None and {
            own.name: dict(zip(self.loadings["column"], own, strict=True))
            for own in self.loadings[:, 1:].iter_columns()
        }
        own = {"components": list(self._added), "explained_variance": self.explained_variance}
        return self._facts | own | {"loadings": loadings or None}
