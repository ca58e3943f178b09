"""The verbs that put a model to new rows: `predict`, `evaluate` and `explain`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import hedgerow
from hedgerow.cli.arguments import AsJson, Data, Jobs, ModelFile, Report, Scheduler, option
from hedgerow.cli.terminal import print_result, progress, reporting


def predict(
    model: ModelFile,
    data: Data,
    out: Annotated[
        Path | None,
        option(
            "FILE",
            "A .csv, .tsv, .parquet, .jsonl or .xlsx file. For parts on a cluster, a folder.",
            "CSV on standard output",
        ),
    ] = None,
    level: Annotated[
        float | None,
        option("SHARE", "For a number, add an interval that holds this share."),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Add a prediction, and class probabilities, to each row."""
    from hedgerow.errors import counted
    from hedgerow.workflow.on_cluster.choosing import is_in_parts, notify_if_unused
    from hedgerow.workflow.predicting import write_predictions

    # Rows that go to the terminal would be drawn over.
    is_quiet = out is None and sys.stdout.isatty()
    with reporting(), progress(f"scoring {data}", is_quiet) as show:
        if out is None and not is_in_parts(data, scheduler):
            notify_if_unused(scheduler)
            form = ".json" if as_json else ".csv"
            write_predictions(model, data, sys.stdout.buffer, form, jobs, show, level, **overrides)
            return
        n_rows = hedgerow.predict(
            model,
            data,
            out=out,
            level=level,
            jobs=jobs,
            scheduler=scheduler,
            on_progress=show,
            **overrides,
        )
    print(f"Wrote {counted(n_rows, 'row')} to {out}.", file=sys.stderr)
    if as_json:
        with reporting():
            print(json.dumps({"rows": n_rows, "out": str(out)}))


def evaluate(
    model: ModelFile,
    data: Data,
    report: Report = None,
    target: Annotated[str | None, option("COL", "The true values.", "the model's")] = None,
    metric: Annotated[str | None, option("NAME", "The headline.", "the model's")] = None,
    weight: Annotated[
        str | None,
        option("COL", "Each row's weight.", "the model's, if there"),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Score a model on new labelled rows."""
    with reporting(), progress(f"scoring {data}") as show:
        evaluation = hedgerow.evaluate(
            model,
            data,
            report=report,
            target=target,
            metric=metric,
            weight=weight,
            jobs=jobs,
            scheduler=scheduler,
            on_progress=show,
            **overrides,
        )
    print_result(evaluation, as_json, report)


def explain(
    model: ModelFile,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="Rows to give the reasons for.")
    ] = None,
    out: Annotated[Path | None, option("FILE", "Write the rows' reasons as a table.")] = None,
    reasons: Annotated[int, option("N", "Reasons for each row.")] = 3,
    max_depth: Annotated[int | None, option("N", "Levels of a tree to show.", "all")] = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Print a readable model and what it relies on, or the reasons for each row."""
    with reporting(), progress("explaining") as show:
        explanation = hedgerow.explain(
            model,
            data,
            out=out,
            reasons=reasons,
            max_depth=max_depth,
            jobs=jobs,
            on_progress=show,
            **overrides,
        )
    if out is None or as_json:
        print_result(explanation, as_json)
    if out is not None:
        print(f"Wrote the reasons to {out}.", file=sys.stderr)
