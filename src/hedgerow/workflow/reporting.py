"""Writing the report of `train`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from hedgerow.files import PathLike, write_page
from hedgerow.model import Model
from hedgerow.report.model_page import model_page
from hedgerow.workflow.assessing import assess
from hedgerow.workflow.curves import bias_and_variance
from hedgerow.workflow.search import Search
from hedgerow.workflow.standings import Verdict


def report_training(
    path: PathLike,
    model: Model,
    search: Search,
    verdict: Verdict,
    notices: Sequence[str],
    source: str | None,
) -> None:
    held, search.workers.deadline = search.bench(search.n_folds).held, math.inf
    relied_on = list(model.record.importances)
    assessment = assess(
        model.pipeline,
        search.judge,
        search.fitter.data.matrix[held.rows],
        verdict.results,
        relied_on,
    )
    assessment = replace(assessment, curves=list(bias_and_variance(search)))
    write_page(
        path,
        model_page(
            model.record, model.pipeline, model.readable_pipeline, assessment, notices, source
        ),
    )
