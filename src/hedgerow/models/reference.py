"""Counts of the training rows, that new rows are compared with."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs, Words
from hedgerow.engine.hashing import row_keys
from hedgerow.models.archive import Document, checked, require, whole
from hedgerow.models.array_format import finite
from hedgerow.models.level_scores import level_codes
from hedgerow.models.pipeline import Pipeline
from hedgerow.tables.schema import Column

_N_BINS, _MOST_SORTED, _MOST_SCORED = 20, 100_000, 10_000
_SCORED_CELLS, _FEW_VALUES = 4_000_000, 10


class Tally(NamedTuple):
    """A bin runs up to and including its edge, and the last has no end. Levels have no edges."""

    edges: Floats | None
    counts: Longs
    n_gaps: int

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum()) + self.n_gaps

    @property
    def open_edges(self) -> NDArray[np.bool_]:
        """Those that lie just below a common value, whose own bin comes next."""
        assert self.edges is not None
        return np.nextafter(self.edges, np.inf) == np.append(self.edges[1:], np.nan)

    def of(self, cells: Floats) -> "Tally":
        """Other cells, in the same bins."""
        n_bins = len(self.counts)
        if self.edges is None:
            bins = level_codes(cells, n_bins)
        else:
            bins = np.where(np.isnan(cells), n_bins, np.searchsorted(self.edges, cells))
        counts = np.bincount(bins, minlength=n_bins + 1)
        return Tally(self.edges, counts[:-1], int(counts[-1]))

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.edges, self.counts + other.counts, self.n_gaps + other.n_gaps)


class Reference(NamedTuple):
    columns: list[Tally]
    likeness: float  # the chance that two different rows have the same cells
    predictions: Tally  # held out: of the number, or of the last class's probability
    n_scored: int
    means: Floats  # of the final model's answers for that many rows
    deviations: Floats
    target_deviation: float

    def pack(self) -> Document:
        """Many columns make few arrays."""
        tallies = [*self.columns, self.predictions]
        return self._asdict() | {
            "columns": [[len(own.counts), own.n_gaps] for own in self.columns],
            "predictions": [len(self.predictions.counts), self.predictions.n_gaps],
            "edges": np.concatenate([own.edges for own in tallies if own.edges is not None]),
            "counts": np.concatenate([own.counts for own in tallies]),
        }

    @classmethod
    def unpack(cls, stored: Document, pipeline: Pipeline) -> "Reference":
        schema, width, tallies = pipeline.schema, pipeline.outcome.width, []
        edges, counts = finite(stored["edges"], None), checked(stored["counts"], "i", None)
        require(counts.min() >= 0, "a count is out of range")
        columns = (*schema.columns[: schema.n_inputs], Column("prediction"))
        sizes = (*stored["columns"], stored["predictions"])
        for column, (size, n_gaps) in zip(columns, sizes, strict=True):
            own_counts, counts = np.split(counts, [whole(size, 0, len(counts))])
            if column.kind == "category":
                require(size == len(column.levels), "a level has no count")
                own_edges = None
            else:
                own_edges, edges = np.split(edges, [whole(size - 1, 0, len(edges))])
            tallies.append(Tally(own_edges, own_counts.astype(np.int64), whole(n_gaps, 0, 2**62)))
        return cls(
            tallies[:-1],
            float(finite(stored["likeness"])),
            tallies[-1],
            whole(stored["n_scored"], 1, 2**62),
            finite(stored["means"], width),
            finite(stored["deviations"], width),
            float(finite(stored["target_deviation"])),
        )


def summarise(pipeline: Pipeline, matrix: Floats, held_out: Floats, truth: Floats) -> Reference:
    """`held_out` has the answers that validation gave."""
    schema, rng = pipeline.schema, np.random.default_rng(len(matrix))
    rows = rng.choice(len(matrix), min(len(matrix), _MOST_SORTED), replace=False)
    sample = np.sort(rows)
    tallies = [
        Tally(None, np.zeros(len(own.levels), np.int64), 0).of(matrix[:, at])
        if own.kind == "category"
        else _binned(matrix[sample, at])
        for at, own in enumerate(schema.columns[: schema.n_inputs])
    ]
    answers = pipeline.answers(matrix[rows[: min(_MOST_SCORED, _SCORED_CELLS // matrix.shape[1])]])
    with np.errstate(over="ignore"):
        moments = [np.nan_to_num(own) for own in (answers.mean(0), answers.std(0), truth.std())]
    return Reference(
        tallies,
        likeness(row_keys(matrix[:, : schema.n_inputs])),
        _binned(held_out[:, -1]),
        len(answers),
        moments[0],
        moments[1],
        float(moments[2]),
    )


def _binned(cells: Floats) -> Tally:
    """Bins of about equal counts. A common value has one of its own, so any move from it shows."""
    values = np.sort(cells[np.isfinite(cells)])
    edges, counts = np.unique(values, return_counts=True)
    common = edges
    if len(edges) > _FEW_VALUES:
        common = edges[counts * _N_BINS > len(values)]
        with np.errstate(over="ignore"):  # empty bins, well beyond the range, catch wild values
            margin = (values[-1] - values[0]) / 2
            outer = [float(f"{own:.3g}") for own in (values[0] - margin, values[-1] + margin)]
        far = [own for own in outer if not values[0] <= own <= values[-1]]
        edges = np.union1d(values[np.arange(1, _N_BINS) * len(values) // _N_BINS], [*common, *far])
    edges = np.union1d(edges, np.nextafter(common, -np.inf))
    edges = edges[np.isfinite(edges)]
    return Tally(edges, np.zeros(len(edges) + 1, np.int64), 0).of(cells)


def likeness(keys: Words) -> float:
    counts = np.unique(keys, return_counts=True)[1].astype(float)
    return float(counts @ (counts - 1)) / max(1, len(keys) * (len(keys) - 1))
