"""The `evaluate` verb: a model's metrics on new labelled rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from hedgerow.errors import HedgerowError, check_jobs, notify
from hedgerow.files import PathLike, check_outputs, write_page
from hedgerow.images.finding import are_pictures
from hedgerow.models.record import fingerprint
from hedgerow.storage import open_image_model, open_model
from hedgerow.tables.frames import is_dask_frame
from hedgerow.tables.options import Overrides, read_options
from hedgerow.workflow.labelled import judged, label_schema, training_weight, unknown_notices
from hedgerow.workflow.new_rows import NewRows
from hedgerow.workflow.on_cluster.choosing import cluster_of, is_in_parts, notify_if_unused


def evaluate(
    model: Any,
    data: Any,
    *,
    report: PathLike | None = None,
    target: str | None = None,
    metric: str | None = None,
    weight: str | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Any:
    """Score a model on new labelled rows.

    `model` is a model file, a `Model` or a fitted estimator, which needs its `target` named.
    Rows are weighed as in training, if they have that column. `weight=""` weighs them alike.
    """
    check_outputs([report], model, data)
    if are_pictures(data):
        notify_if_unused(scheduler)
        model = open_image_model(model)
        from hedgerow.images.scoring import evaluate_images  # imports PyTorch

        return evaluate_images(model, data, report, jobs)
    pipeline, trained = open_model(model, "evaluate")
    outcome = pipeline.outcome
    if not (name := target or outcome.name):
        raise HedgerowError("An estimator does not know its target's name. Give --target.")
    if outcome.n_outputs > 1:
        raise HedgerowError("evaluate needs a model of one output.")
    check_jobs(jobs)
    if report is not None and trained is None:
        raise HedgerowError("A report needs a model from train. Leave out --report.")
    options, parts = read_options(**overrides), None
    if is_in_parts(data, scheduler):
        if weight is None and trained and "weight" in trained.record.options:
            names = list(data.columns) if is_dask_frame(data) else NewRows(data, options).names
            weight = training_weight(trained, names)
        schema = label_schema(name, weight, outcome, trained)
        with cluster_of(scheduler, jobs, on_progress) as cluster:
            from hedgerow.workflow.on_cluster.evaluating import score_parts

            parts, source = score_parts(cluster, pipeline, schema, data, options, on_progress)
        labels, matrix = parts.sampled(schema)
    else:
        notify_if_unused(scheduler)
        rows = NewRows(data, options)
        weight = training_weight(trained, rows.names) if weight is None else weight
        schema = label_schema(name, weight, outcome, trained)
        (matrix, labels), source = rows.encoded([pipeline.schema, schema]), rows.source.name
    answers = pipeline.answers(matrix, jobs) if len(matrix) else np.empty((0, outcome.width))
    evaluation, judge, results, is_kept, notices = judged(
        pipeline, trained, answers, schema, labels, source, metric
    )
    if parts:
        evaluation = parts.of_all(evaluation, judge)
        notices += unknown_notices(parts.n_unknown, schema, outcome)
    elif trained and evaluation.rows == trained.record.rows:
        weights = labels[is_kept, 1] if weight else np.ones(evaluation.rows)
        own = fingerprint(pipeline.schema, matrix[is_kept], results.truth, weights)
        if own == trained.record.fingerprint:
            notices.append("These are the training rows, so the scores flatter the model.")
            notify(notices[-1])
    if report is not None and trained:
        from hedgerow.report.model_page import model_page  # imports matplotlib
        from hedgerow.workflow.assessing import assess, confusion

        ranked = list(trained.record.importances)
        assessment = assess(pipeline, judge, matrix[is_kept], results, ranked)
        if parts and assessment.rows < evaluation.rows:
            counts = assessment.confusion and confusion(
                judge, parts.whole.outcome_rows(outcome.width)
            )
            assessment = replace(assessment, metrics=evaluation.metrics, confusion=counts)
        write_page(
            report,
            model_page(
                trained.record,
                pipeline,
                trained.readable_pipeline,
                assessment,
                notices,
                source,
                evaluation,
            ),
        )
    return evaluation
