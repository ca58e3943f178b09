"""A model's answers, set beside the labels of new rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, counted, notify
from hedgerow.model import Model
from hedgerow.models.pipeline import Outcome, Pipeline
from hedgerow.report.evaluation import Evaluation
from hedgerow.tables.schema import Column, Schema
from hedgerow.tables.spellings import name_key
from hedgerow.tables.values import level_text
from hedgerow.trees.targets import check_weights, true_values
from hedgerow.workflow.judging import interval
from hedgerow.workflow.metrics import Judge, Results, choose_judge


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
    results, is_kept, n_unknown = results_of(pipeline, answers, schema, labels)
    if not is_kept.any():
        raise NoLabelsError(f"No row of {source} has {needed(schema)}. Add the true values.")
    results = results._replace(weights=results.weights / results.weights.mean())
    truth, is_weighted = results.truth, schema.n_columns > 1
    notices = unknown_notices(n_unknown, schema, outcome)
    positive = (
        None if record is None or record.positive is None else outcome.classes[0][record.positive]
    )
    costs = record.options.get("costs") if record else pipeline.costs
    judge = choose_judge(
        metric or (record.metric if record else None), outcome, truth, positive, costs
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
        weight=schema.names[1] if is_weighted else None,
    )
    return Judged(evaluation, judge, results, is_kept, notices)


def results_of(
    pipeline: Pipeline, answers: Floats, schema: Schema, labels: Floats
) -> tuple[Results, NDArray[np.bool_], int]:
    """Of the rows that count, which those are, and how many lack a known label or a weight."""
    outcome, weights = pipeline.outcome, np.ones(len(labels))
    truth = true_values(labels[:, 0], schema.columns[0], outcome)
    is_known = np.isfinite(truth)
    if schema.n_columns > 1:
        is_known &= ~np.isnan(weights := labels[:, 1])
        check_weights(weights[is_known], schema.names[1])
    is_kept = is_known & (weights > 0)
    answers, truth = answers[is_kept], truth[is_kept].astype(np.int64 if outcome.classes else float)
    chosen = pipeline.choose(answers)[0] if outcome.classes else answers[:, 0]
    results = Results(truth, answers, chosen, weights[is_kept], np.zeros(len(truth), np.int64))
    return results, is_kept, int((~is_known).sum())


def needed(schema: Schema) -> str:
    weight = f', and a "{schema.names[1]}" above 0' if schema.n_columns > 1 else ""
    return f'a "{schema.names[0]}" that the model knows{weight}'


def unknown_notices(n_unknown: int, schema: Schema, outcome: Outcome) -> list[str]:
    """They are also told at once."""
    if not n_unknown:
        return []
    what = "blank, or a class that training never saw" if outcome.classes else "blank or no number"
    what += f', or the weight "{schema.names[1]}" is blank' if schema.n_columns > 1 else ""
    notify(notice := f'Left out {counted(n_unknown, "row")} where "{schema.names[0]}" is {what}.')
    return [notice]


def training_weight(trained: Model | None, names: Sequence[str]) -> str | None:
    """The column that weighed the training rows, if new rows have it too."""
    weight = trained.record.options.get("weight") if trained else None
    if weight and name_key(weight) not in map(name_key, names):
        notify(
            f'Training was weighted by "{weight}", which these rows lack, so the scores cannot be '
            "compared."
        )
        return None
    return weight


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
