"""`predict` on a table in parts. Each piece's rows go to a Parquet part of their own."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import distributed
import polars as pl

from hedgerow.distributed.cluster import Cluster
from hedgerow.distributed.lockers import Shared, cancellation_check
from hedgerow.distributed.pieces import Piece, check_visible, open_pieces
from hedgerow.errors import notify
from hedgerow.files import MARK, PathLike, whole_file, whole_folder
from hedgerow.tables.extending import notify_of_renaming
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.parsing.remembered import Findings
from hedgerow.tables.reading import is_path
from hedgerow.tables.writing import write_batches
from hedgerow.workflow.scoring import Scorer, Scoring


def predict_parts(
    cluster: Cluster,
    scorer: Scorer,
    data: Any,
    options: ReadOptions,
    out: PathLike,
    on_progress: Callable[[str], None],
) -> int:
    if not is_path(data) and data.index.name not in (None, *data.columns):
        data = data.reset_index()  # or the predictions could not be joined back
    table = open_pieces(cluster, data, options)
    scoring = Scoring(scorer, table.source)
    scoring.rereader.check_columns(table.empty)
    with whole_folder(out) as draft, cluster.sharing(scorer) as shared:
        check_visible(cluster, [draft / MARK], Path(out).absolute().parent)
        digits = max(5, len(str(len(table.pieces))))
        tasks = table.tasks("predict", functools.partial(_write_piece, shared, draft, digits))
        by_piece = cluster.gather(
            tasks, on_done=lambda n_done: on_progress(f"scored {n_done:,} of {len(tasks):,} parts")
        )
    for findings in by_piece:
        scoring.rereader.findings.merge(findings)
    for notice in (*table.source.all_notices(), *scoring.rereader.findings.notices()):
        notify(notice)
    notify_of_renaming(table.empty, scoring.added)
    return table.n_rows


def _write_piece(shared: Shared[Scorer], folder: Path, digits: int, piece: Piece) -> Findings:
    check = cancellation_check()
    scorer = shared.open()._replace(jobs=max(1, distributed.get_worker().state.nthreads // 2))
    scoring = Scoring(scorer, piece.source)

    def scored() -> Iterator[pl.DataFrame]:
        for batch in piece.batches():
            check()
            yield scoring.of_batch(*batch)

    with whole_file(folder / f"part-{piece.index:0{digits}}.parquet") as file:
        write_batches(scored(), file, ".parquet", {})
    return scoring.rereader.findings
