"""The `evaluate` verb: a model's metrics on new labelled rows."""

from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, check_jobs, counted, notify
from hedgerow.files import PathLike, check_outputs, write_page
from hedgerow.images.finding import are_pictures
from hedgerow.model import Model
from hedgerow.models.pipeline import Outcome, Pipeline
from hedgerow.report.evaluation import Evaluation
from hedgerow.storage import open_image_model, open_model
from hedgerow.tables.options import Overrides, read_options
from hedgerow.tables.schema import Column, Schema
from hedgerow.tables.values import level_text
from hedgerow.workflow.judging import interval
from hedgerow.workflow.metrics import Judge, Results, choose_judge
from hedgerow.workflow.new_rows import encode_rows


def evaluate(
    model: Any,
    data: Any,
    *,
    report: PathLike | None = None,
    target: str | None = None,
    metric: str | None = None,
    weight: str | None = None,
    jobs: int | None = None,
    **overrides: Unpack[Overrides],
) -> Any:
    """`model` is a model file, a `Model` or a fitted estimator, which needs its `target` named."""
    check_outputs([report], model, data)
    if are_pictures(data):
        model = open_image_model(model)
        from hedgerow.images.scoring import evaluate_images  # imports PyTorch

        return evaluate_images(model, data, report, jobs)
    pipeline, trained = open_model(model, "evaluate")
    outcome, record = pipeline.outcome, trained.record if trained else None
    if not (name := target or outcome.name):
        raise HedgerowError("An estimator does not know its target's name. Give --target.")
    if outcome.n_outputs > 1:
        raise HedgerowError("evaluate needs a model of one output.")
    check_jobs(jobs)
    was_weighted = record is not None and "weight" in record.options
    if was_weighted and not weight:
        notify("Training had weights, and these scores have none. To compare them, give --weight.")
    if report is not None and trained is None:
        raise HedgerowError("A report needs a model from train. Leave out --report.")
    schema = label_schema(name, weight, outcome, trained)
    (matrix, labels), source = encode_rows(
        data, read_options(**overrides), [pipeline.schema, schema]
    )
    answers = pipeline.answers(matrix, jobs)
    evaluation, judge, results, is_kept, notices = judged(
        pipeline, trained, answers, schema, labels, source, metric
    )
    if report is not None and trained:
        from hedgerow.report.model_page import model_page  # imports matplotlib
        from hedgerow.workflow.assessing import assess

        ranked = list(trained.record.importances)
        assessment = assess(pipeline, judge, matrix[is_kept], results, ranked)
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


class NoLabelsError(HedgerowError):
    pass


class Judged(NamedTuple):
    evaluation: Evaluation
    judge: Judge
    results: Results
    is_kept: NDArray[np.bool_]
    notices: list[str]


def judged(
    pipeline: Pipeline,
    trained: Model | None,
    answers: Floats,
    schema: Schema,
    labels: Floats,
    source: str,
    metric: str | None = None,
    units: Longs | None = None,
) -> Judged:
    """`labels` were encoded by `schema`. Rows of one unit count as one for the interval."""
    outcome, record = pipeline.outcome, trained.record if trained else None
    name, is_weighted = schema.names[0], schema.n_columns > 1
    truth = _truth(labels[:, 0], schema.columns[0], outcome)
    weights = labels[:, 1] if is_weighted else np.ones(len(labels))
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise HedgerowError(
            f'The weight "{schema.names[1]}" must be a number of 0 or more in every row.'
        )
    is_known = np.isfinite(truth)
    if not (is_kept := is_known & (weights > 0)).any():
        raise NoLabelsError(
            f'No row of {source} has a "{name}" that the model knows. Add the true values.'
        )
    notices = []
    if n_unknown := int((~is_known).sum()):
        what = "a class that training never saw" if outcome.classes else "no number"
        what = f"blank{',' * bool(outcome.classes)} or {what}"
        notices.append(f'Left out {counted(n_unknown, "row")} where "{name}" is {what}.')
        notify(notices[-1])
    answers, weights = answers[is_kept], weights[is_kept]
    truth = truth[is_kept].astype(np.int64 if outcome.classes else float)

    positive = (
        None if record is None or record.positive is None else outcome.classes[0][record.positive]
    )
    costs = record.options.get("costs") if record else pipeline.costs
    judge = choose_judge(
        metric or (record.metric if record else None), outcome, truth, positive, costs
    )
    chosen = pipeline.choose(answers)[0] if outcome.classes else answers[:, 0]
    results = Results(
        truth, answers, chosen, weights / weights.mean(), np.zeros(len(truth), np.int64)
    )
    is_alike = record and (record.metric, "weight" in record.options) == (judge.metric, is_weighted)
    evaluation = Evaluation(
        rows=len(truth),
        metric=judge.metric,
        score=judge.score(results),
        score_interval=interval(
            judge, results, np.arange(len(truth)) if units is None else units[is_kept]
        ),
        score_estimate=record.score_estimate if record and is_alike else None,
        metrics={own: judge.score(results, own) for own in judge.names},
        positive=None if judge.positive is None else level_text(outcome.classes[0][judge.positive]),
    )
    return Judged(evaluation, judge, results, is_kept, notices)


def label_schema(name: str, weight: str | None, outcome: Outcome, trained: Model | None) -> Schema:
    columns = (_target_column(name, outcome, trained), *([Column(weight)] if weight else []))
    return Schema(len(columns), columns, True)


def _target_column(name: str, outcome: Outcome, trained: Model | None) -> Column:
    if trained:
        return replace(trained.target_column, name=name)
    kind = outcome.classes[0].dtype.kind if outcome.classes else "f"
    if kind in "fiub":
        return Column(name, "boolean" if kind == "b" else "number")
    return Column(name, "category", tuple(map(level_text, outcome.classes[0])))


def _truth(cells: Floats, column: Column, outcome: Outcome) -> Floats:
    """Numbers or class numbers, with NaN for what the model cannot be scored on."""
    if not outcome.classes:
        return cells
    labels = outcome.classes[0].tolist()
    codes = (
        [column.level_codes[level_text(own)] for own in labels]
        if column.kind == "category"
        else labels
    )
    numbers = {float(code): at for at, code in enumerate(codes)}
    return np.array([numbers.get(cell, np.nan) for cell in cells.tolist()], float)
