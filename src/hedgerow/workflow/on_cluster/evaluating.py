"""`evaluate` on a table in parts: scores from sums over every row, and the rest from a sample."""

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hedgerow.distributed.cluster import Cluster
from hedgerow.distributed.lockers import Shared, cancellation_check
from hedgerow.distributed.pieces import Piece, open_pieces
from hedgerow.distributed.sampling import chances
from hedgerow.engine.arrays import Floats
from hedgerow.errors import notify
from hedgerow.models.pipeline import Pipeline
from hedgerow.report.evaluation import Evaluation
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.parsing.remembered import Findings
from hedgerow.tables.rereading import Rereader
from hedgerow.tables.schema import Schema
from hedgerow.workflow.labelled import results_of
from hedgerow.workflow.metrics import Judge
from hedgerow.workflow.totals import Totals

_SAMPLE_CELLS, _SAMPLE_ROWS = 1_500_000, (2000, 50_000)


class Scored(NamedTuple):
    totals: Totals
    n_unknown: int
    findings: Findings
    sample: Floats  # of the rows that count: each one's chance, its labels and its cells

    def plus(self, later: "Scored") -> "Scored":
        self.findings.merge(later.findings)
        return Scored(
            self.totals.plus(later.totals),
            self.n_unknown + later.n_unknown,
            self.findings,
            _luckiest(np.concatenate([self.sample, later.sample])),
        )

    def sampled(self, schema: Schema) -> list[Floats]:
        """The labels, and the matrix."""
        return np.hsplit(self.sample[:, 1:], [schema.n_columns])

    def of_all(self, sampled: Evaluation, judge: Judge) -> Evaluation:
        """The sample's interval narrows with the root of the rows."""
        if sampled.rows == (n_rows := self.totals.n_rows):
            return sampled
        metrics, (low, high) = self.totals.scores(judge), sampled.score_interval
        score = metrics[judge.metric]
        margin = np.fmax(high - sampled.score, sampled.score - low) * math.sqrt(
            sampled.rows / n_rows
        )
        low, high = np.clip([score - margin, score + margin], *judge.bounds).tolist()
        return replace(
            sampled, rows=n_rows, score=score, score_interval=(low, high), metrics=metrics
        )


def score_parts(
    cluster: Cluster, pipeline: Pipeline, schema: Schema, data: Any, options: ReadOptions
) -> tuple[Scored, str]:
    """And the table's name. `schema` is that of the labels."""
    table = open_pieces(cluster, data, options)
    for own in (pipeline.schema, schema):
        Rereader(own, table.source).check_columns(table.empty)
    with cluster.sharing((pipeline, schema)) as shared:
        tasks = table.tasks("evaluate", functools.partial(_of_piece, shared))
        scored: Scored = cluster.merged(tasks, Scored.plus)
    for notice in (*table.source.all_notices(), *scored.findings.notices()):
        notify(notice)
    return scored, table.source.name


def _of_piece(shared: Shared[tuple[Pipeline, Schema]], piece: Piece) -> Scored:
    (pipeline, schema), check = shared.open(), cancellation_check()
    reader, of_labels = Rereader(pipeline.schema, piece.source), Rereader(schema, piece.source)
    scored = None
    for cells, lines in piece.batches():
        all_labels, start = np.concatenate(list(of_labels.matrices(cells, lines))), 0
        for matrix in reader.matrices(cells, lines):
            check()
            own, start = slice(start, start + len(matrix)), start + len(matrix)
            labels, luck = all_labels[own], chances(lines[own], 0)
            results, is_kept, n_unknown = results_of(
                pipeline, pipeline.answers(matrix, 1), schema, labels
            )
            sample = _luckiest(np.column_stack([luck, labels, matrix])[is_kept])
            more = Scored(Totals.of(results), n_unknown, Findings(), sample)
            scored = scored.plus(more) if scored else more
    assert scored
    return scored._replace(findings=reader.findings)


def _luckiest(rows: Floats) -> Floats:
    return rows[np.argsort(rows[:, 0])[: np.clip(_SAMPLE_CELLS // rows.shape[1], *_SAMPLE_ROWS)]]
