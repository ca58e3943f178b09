"""`evaluate` on a table in parts: scores from sums over every row, and the rest from a sample."""

import functools
import itertools
import math
from collections.abc import Callable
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
_N_GROUPS, _T_FOR_95 = 12, 2.2


class Scored(NamedTuple):
    totals: list[Totals]  # of random groups of the rows
    n_unknown: int
    findings: Findings
    sample: Floats  # of the rows that count: each one's chance, its labels and its cells

    def plus(self, later: "Scored") -> "Scored":
        self.findings.merge(later.findings)
        return Scored(
            list(map(Totals.plus, self.totals, later.totals)),
            self.n_unknown + later.n_unknown,
            self.findings,
            _luckiest(np.concatenate([self.sample, later.sample])),
        )

    def sampled(self, schema: Schema) -> list[Floats]:
        """The labels, and the matrix."""
        return np.hsplit(self.sample[:, 1:], [schema.n_columns])

    @property
    def whole(self) -> Totals:
        return functools.reduce(Totals.plus, self.totals)

    def of_all(self, sampled: Evaluation, judge: Judge) -> Evaluation:
        """The interval is by the jackknife, which leaves out one group of rows at a time."""
        if sampled.rows == (whole := self.whole).n_rows:
            return sampled
        metrics = whole.scores(judge, judge.names)
        without = [
            functools.reduce(Totals.plus, others).scores(judge, [judge.metric])[judge.metric]
            for others in itertools.combinations(self.totals, _N_GROUPS - 1)
        ]
        score, known = metrics[judge.metric], [own for own in without if not math.isnan(own)]
        margin = _T_FOR_95 * np.std(known or [math.nan]) * math.sqrt(_N_GROUPS - 1)
        low, high = np.clip([score - margin, score + margin], *judge.bounds).tolist()
        figures = {"score": score, "score_interval": (low, high), "metrics": metrics}
        return replace(sampled, rows=whole.n_rows, **figures)  # type: ignore[arg-type]


def score_parts(
    cluster: Cluster,
    pipeline: Pipeline,
    schema: Schema,
    data: Any,
    options: ReadOptions,
    on_progress: Callable[[str], None],
) -> tuple[Scored, str]:
    """And the table's name. `schema` is that of the labels."""
    table = open_pieces(cluster, data, options)
    for own in (pipeline.schema, schema):
        Rereader(own, table.source).check_columns(table.empty)
    with cluster.sharing((pipeline, schema)) as shared:
        tasks = table.tasks("evaluate", functools.partial(_of_piece, shared))
        on_progress(f"scoring {table.n_rows:,} rows in {len(tasks):,} parts")
        scored: Scored = cluster.merged(tasks, Scored.plus)
    for notice in (*table.source.all_notices(), *scored.findings.notices()):
        notify(notice)
    return scored, table.source.name


def _of_piece(shared: Shared[tuple[Pipeline, Schema]], piece: Piece) -> Scored:
    (pipeline, schema), check = shared.open(), cancellation_check()
    reader, of_labels = Rereader(pipeline.schema, piece.source), Rereader(schema, piece.source)
    scored = None
    for cells, lines in piece.batches():
        for matrix, labels, own in reader.matrices_beside(of_labels, cells, lines):
            check()
            numbers = lines[0] + np.arange(own.start, own.stop)
            results, is_kept, n_unknown = results_of(
                pipeline, pipeline.answers(matrix, 1), schema, labels
            )
            sample = _luckiest(np.column_stack([chances(numbers, 0), labels, matrix])[is_kept])
            groups = numbers[is_kept]
            groups = np.minimum(chances(groups, 1) * _N_GROUPS, _N_GROUPS - 1).astype(int)
            totals = [Totals.of(results.of_rows(groups == own)) for own in range(_N_GROUPS)]
            more = Scored(totals, n_unknown, Findings(), sample)
            scored = scored.plus(more) if scored else more
    assert scored
    return scored._replace(findings=reader.findings)


def _luckiest(rows: Floats) -> Floats:
    return rows[np.argsort(rows[:, 0])[: np.clip(_SAMPLE_CELLS // rows.shape[1], *_SAMPLE_ROWS)]]
