"""The `explain` verb: a model that can be read, what it relies on, and each row's reasons."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, check_jobs, counted, listed
from hedgerow.files import PathLike, check_outputs
from hedgerow.images.finding import are_pictures
from hedgerow.model import Model
from hedgerow.models.importances import importances
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.probing import N_TYPICAL, shapley_values, typical_rows
from hedgerow.report.explanation import Explanation, Reason, RowReasons
from hedgerow.report.figures import joined
from hedgerow.report.model_text import model_text
from hedgerow.report.training_text import Summary
from hedgerow.report.words import cell_text
from hedgerow.storage import open_image_model, open_model
from hedgerow.tables.features import NGrams
from hedgerow.tables.options import Overrides, read_options
from hedgerow.tables.schema import Schema

if TYPE_CHECKING:
    from hedgerow.images.scoring import ImageExplanation

_MOST_WORDS = 8
_MOST_PLAYERS = 24  # columns that are weighed one by one
_ROWS_BETWEEN_REPORTS = 100


class _Options(Overrides, total=False):
    """For the overloads. The type checker holds these against the keywords of `explain`."""

    out: PathLike | None
    reasons: int
    max_depth: int | None
    jobs: int | None
    on_progress: Callable[[str], None]


@overload
def explain(model: Any, data: None = None, **options: Unpack[_Options]) -> Explanation: ...
@overload
def explain(model: Model, data: Any, **options: Unpack[_Options]) -> Explanation: ...
@overload
def explain(
    model: Any, data: Any, **options: Unpack[_Options]
) -> "Explanation | ImageExplanation": ...
def explain(
    model: Any,
    data: Any = None,
    *,
    out: PathLike | None = None,
    reasons: int = 3,
    max_depth: int | None = None,
    jobs: int | None = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> "Explanation | ImageExplanation":
    """Say what a model does: in general and, with `data`, for each row.

    `model` is a model file, a `Model` or a fitted estimator. The result's `text` is its tree (to
    `max_depth` levels), rules or coefficients, or else the readable model beside it, and its
    `importances` are the shares that it relies on each column.

    `data` is a file or a frame. Each of `rows` then has a prediction and its `reasons` largest
    effects, which are Shapley values, and `out` names a table to write them to. A model of
    pictures takes a folder of them, and says where in each it looked.
    """
    check_jobs(jobs)
    if reasons < 1:
        raise HedgerowError("--reasons must be 1 or more.")
    if out is not None and data is None:
        raise HedgerowError("--out is for the reasons of rows. Name a file of rows too.")
    if are_pictures(data):
        check_outputs([out], model, data)
        model = open_image_model(model)
        from hedgerow.images.scoring import explain_images  # imports PyTorch

        return explain_images(model, data, out, jobs, on_progress)
    pipeline, trained = open_model(model, "explain")
    shares = trained.record.importances if trained else _impurity_shares(pipeline)
    explanation = Explanation(_text(pipeline, trained, max_depth), shares, [])
    if data is None:
        return explanation
    from hedgerow.tables.writing import check_table_outputs, write_table  # these import polars
    from hedgerow.workflow.new_rows import NewRows

    check_table_outputs(out, [], model, data)
    (matrix,) = NewRows(data, read_options(**overrides)).encoded([pipeline.schema])
    if pipeline.outcome.n_outputs > 1 or (trained is None and len(matrix) < N_TYPICAL):
        raise HedgerowError(
            f"For an estimator, reasons need one output and at least {N_TYPICAL} rows to compare. "
            "Use its shap_values."
        )
    typical = trained.typical if trained else typical_rows(pipeline.schema, matrix)
    for start in range(0, len(matrix), _ROWS_BETWEEN_REPORTS):
        on_progress(f"explaining row {start + 1:,} of {len(matrix):,}")
        rows = matrix[start : start + _ROWS_BETWEEN_REPORTS]
        explanation.rows.extend(row_reasons(pipeline, rows, typical, shares, reasons, jobs))
    if out is not None:
        write_table(explanation.to_frame(), out)
    return explanation


def _impurity_shares(pipeline: Pipeline) -> dict[str, float]:
    shares = importances(pipeline.predictors[0], pipeline.schema.n_columns)
    order = (-shares).argsort(kind="stable").tolist()
    return {pipeline.schema.column(index).name: float(shares[index]) for index in order}


def _text(pipeline: Pipeline, trained: Model | None, max_depth: int | None) -> str:
    if text := model_text(pipeline, max_depth):
        return text
    if trained is None:
        n_trees = pipeline.predictors[0].ensemble.trees.n_trees
        return f"This model combines {counted(n_trees, 'tree')}, and is not made to be read."
    names = joined(list(dict.fromkeys(own["model"] for own in trained.record.members)))
    what = trained.name if names == trained.name else f"a {trained.name} of {names}"
    cost = Summary(trained.record, pipeline).readable
    readable = model_text(trained.readable_pipeline, max_depth)
    return f"This model, {what}, is not made to be read. {cost}\n\n{readable}"


def row_reasons(
    pipeline: Pipeline,
    matrix: Floats,
    typical: Floats,
    shares: dict[str, float],
    most: int,
    jobs: int | None,
) -> Iterator[RowReasons]:
    """For a class, the effects are on the probability of the one that is predicted."""
    schema, has_classes = pipeline.schema, bool(pipeline.outcome.classes)
    place = {schema.column(index).name: index for index in range(schema.n_inputs)}
    players = [place[name] for name in list(shares)[: max(most, _MOST_PLAYERS)]]
    answers = pipeline.answers(matrix, jobs)
    outputs = pipeline.choose(answers)[0] if has_classes else np.zeros(len(matrix), np.int64)
    usuals, effects = shapley_values(pipeline, matrix, outputs, typical, players, jobs)
    for row, prediction in enumerate(pipeline.decide(answers).tolist()):
        own = effects[row, : len(players)]
        largest = [at for at in np.argsort(-np.abs(own), kind="stable")[:most] if own[at]]
        found = [
            Reason(
                schema.column(players[at]).name,
                _value(schema, matrix[row], players[at]),
                float(own[at]),
            )
            for at in largest
        ]
        yield RowReasons(
            prediction,
            float(answers[row, outputs[row]]) if has_classes else None,
            float(usuals[row]),
            found,
            float(effects[row].sum() - own[largest].sum()),
        )


def _value(schema: Schema, cells: Floats, source: int) -> str:
    """Free text is shown by those of its words that the model knows."""
    for feature in schema.features:
        if isinstance(feature, NGrams) and feature.source == source:
            has_term = cells[np.array(schema.sources) == source][1:]
            terms = [own for own, has in zip(feature.terms, has_term, strict=True) if has]
            if words := [
                own.strip() for own in terms if own == f" {own.strip()} " and own.count(" ") == 2
            ]:
                return f"a text with {listed(words, _MOST_WORDS)}"
    return cell_text(schema.column(source), cells[source])
