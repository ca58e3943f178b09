"""The verbs and their options. Each verb imports its libraries when it runs, so help is quick."""

import io
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import hedgerow
from hedgerow.cli.arguments import AsJson, Data, Jobs, ModelFile, Report, Scheduler
from hedgerow.cli.discovery import associate, cluster, outliers, plan, reduce
from hedgerow.cli.production import drift, export, serve
from hedgerow.cli.reading_options import with_reading_options
from hedgerow.cli.series_and_pictures import forecast, generate
from hedgerow.cli.terminal import print_result, progress, reporting
from hedgerow.cli.train import train

app = typer.Typer(
    help="From a table to a tested model, and from the model to predictions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hedgerow {hedgerow.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


@app.command()
@with_reading_options
def inspect(
    data: Data,
    report: Report = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Show how a file is read, and what each column holds."""
    with reporting(), progress(f"reading {data}") as show:
        inspection = hedgerow.inspect(data, report=report, on_progress=show, **overrides)
    print_result(inspection, as_json, report)


app.command()(with_reading_options(train))


@app.command()
@with_reading_options
def predict(
    model: ModelFile,
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .tsv, .parquet, .jsonl or .xlsx file. For parts on a cluster, a folder.",
            show_default="CSV on standard output",
        ),
    ] = None,
    level: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="For a number, add an interval that holds this share."),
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


@app.command()
@with_reading_options
def evaluate(
    model: ModelFile,
    data: Data,
    report: Report = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The true values.", show_default="the model's")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="The headline.", show_default="the model's")
    ] = None,
    weight: Annotated[
        str | None,
        typer.Option(
            metavar="COL", help="Each row's weight.", show_default="the model's, if there"
        ),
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


@app.command()
@with_reading_options
def explain(
    model: ModelFile,
    data: Annotated[
        str | None, typer.Argument(metavar="[DATA]", help="Rows to give the reasons for.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rows' reasons as a table.")
    ] = None,
    reasons: Annotated[int, typer.Option(metavar="N", help="Reasons for each row.")] = 3,
    max_depth: Annotated[
        int | None, typer.Option(metavar="N", help="Levels of a tree to show.", show_default="all")
    ] = None,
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


app.command()(export)
app.command()(serve)
for verb in (drift, forecast, cluster, outliers, reduce, associate, plan):
    app.command()(with_reading_options(verb))
app.command()(generate)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # as standard error does, in any locale
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="hedgerow")
