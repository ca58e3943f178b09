"""The page of `train` and `evaluate`."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from hedgerow.models.pipeline import Pipeline
from hedgerow.models.record import Record
from hedgerow.report.assessment import Assessment
from hedgerow.report.charts import chart_svg
from hedgerow.report.evaluation import Evaluation
from hedgerow.report.figures import figure, metric_words
from hedgerow.report.model_text import coefficients, model_text
from hedgerow.report.pages import render
from hedgerow.report.training_text import Summary

_MOST_COLUMNS, _MOST_IMPORTANCES, _MOST_LINES = 300, 15, 150
_ROUNDING_NOISE = re.compile(r"(?<=[<>=] )-?\d+\.\d{13,}\b")  # of a threshold midway between values
_FLAGS = {"types": "type", "costs": "cost"}


def model_page(
    record: Record,
    pipeline: Pipeline,
    readable: Pipeline,
    assessment: Assessment,
    notices: Sequence[str],
    source: str | None,
    evaluation: Evaluation | None = None,
) -> str:
    shares = [own for own in record.importances.items() if own[1] > 0]
    return render(
        "model.html",
        title=f"Predicting {pipeline.outcome.name}",
        summary=Summary(record, pipeline),
        record=record,
        assessment=assessment,
        evaluation=evaluation,
        notices=notices,
        source=source,
        columns=list(record.columns.items())[:_MOST_COLUMNS],
        importances=shares[:_MOST_IMPORTANCES],
        readable=_lines(model_text(readable)),
        coefficients=_lines(model_text(pipeline)) if coefficients(pipeline) else [],
        command=command(None if evaluation else source, str(pipeline.outcome.name), record.options),
        svg=chart_svg,
        figure=figure,
        metric_words=metric_words,
    )


def _lines(text: str | None) -> list[str]:
    lines = _ROUNDING_NOISE.sub(lambda own: f"{float(own[0]):.12g}", text or "").split("\n")
    return (
        lines
        if len(lines) <= _MOST_LINES
        else [*lines[:_MOST_LINES], "… hedgerow explain prints the rest."]
    )


def command(source: str | None, target: str, options: dict[str, Any]) -> str:
    words = [
        "hedgerow",
        "train",
        {None: "DATA", "standard input": "-"}.get(source, source or ""),
        "--target",
        target,
    ]
    for name, value in options.items():
        flag = "--" + _FLAGS.get(name, name).replace("_", "-")
        if isinstance(value, dict):
            words += [word for key, own in value.items() for word in (flag, f"{key}={own}")]
        elif isinstance(value, list):
            words += [
                word
                for own in ([",".join(value)] if name == "models" else value)
                for word in (flag, own)
            ]
        else:
            words += [flag] if value is True else [flag, {"\t": "tab"}.get(value, str(value))]
    return shlex.join(words)
