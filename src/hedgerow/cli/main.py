"""The verbs and their options. Each verb imports its libraries when it runs, so help is quick."""

import io
import json
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import hedgerow
from hedgerow.cli.reading_options import with_reading_options
from hedgerow.cli.terminal import progress, reporting

app = typer.Typer(
    help="From a table to a tested model, and from the model to predictions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, xlsx, xls, ods, Parquet, JSON Lines or ARFF file, a folder of Parquet parts, "
        "or - for standard input.",
    ),
]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", help="Threads to use.", show_default="every CPU")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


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
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write a page of distributions and associations."),
    ] = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Show how a file is read, and what each column holds."""
    with reporting(), progress(f"reading {data}") as show:
        inspection = hedgerow.inspect(data, report=report, on_progress=show, **overrides)
    print(json.dumps(inspection.summary(), indent=2) if as_json else inspection)
    if report:
        print(f"Wrote the report to {report}.", file=sys.stderr)


@app.command()
@with_reading_options
def train(
    data: Data,
    target: Annotated[str, typer.Option(metavar="COL", help="The column to predict.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to save the best model.")
    ] = None,
    models: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES",
            help="Some of baseline, cart, id3, c45, c50, rules, forest, extra-trees, boosting.",
            show_default="all",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="log_loss or accuracy; rmse, mae or r2.",
            show_default="log_loss or rmse",
        ),
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="classification or regression.", show_default="from the target"
        ),
    ] = None,
    folds: Annotated[int, typer.Option(metavar="N", help="Folds of cross-validation.")] = 5,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A column to leave out. May be repeated."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="One seed gives one model.")] = 0,
    jobs: Jobs = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Compare models by cross-validation, and save the best."""
    from hedgerow.report.leaderboard import leaderboard_text

    with reporting(), progress(f"reading {data}") as show:
        model = hedgerow.train(
            data,
            target,
            out=out,
            models=models,
            metric=metric,
            task=task,
            folds=folds,
            ignore=ignore or (),
            seed=seed,
            jobs=jobs,
            on_progress=show,
            **overrides,
        )
    print(json.dumps(model.summary(), indent=2) if as_json else leaderboard_text(model))
    print(
        f"Saved {model.name} to {out}." if out else "Nothing was saved: add --out FILE.",
        file=sys.stderr,
    )


@app.command()
@with_reading_options
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .tsv, .parquet, .jsonl or .xlsx file.",
            show_default="CSV on standard output",
        ),
    ] = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Add a prediction, and class probabilities, to each row."""
    from hedgerow.errors import counted
    from hedgerow.workflow.predicting import write_predictions

    # Rows that go to the terminal would be drawn over.
    is_quiet = out is None and sys.stdout.isatty()
    with reporting(), progress(f"scoring {data}", is_quiet) as show:
        if out is None:
            form = ".json" if as_json else ".csv"
            write_predictions(model, data, sys.stdout.buffer, form, jobs, show, **overrides)
            return
        n_rows = hedgerow.predict(model, data, out=out, jobs=jobs, on_progress=show, **overrides)
    print(f"Wrote {counted(n_rows, 'row')} to {out}.", file=sys.stderr)
    if as_json:
        print(json.dumps({"rows": n_rows, "out": str(out)}))


@app.command()
def explain(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")],
    max_depth: Annotated[
        int | None, typer.Option(metavar="N", help="Levels of a tree to show.", show_default="all")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the model's tree or rules, and how much each column matters."""
    with reporting():
        explanation = hedgerow.explain(model, max_depth=max_depth)
    print(json.dumps(vars(explanation), indent=2) if as_json else explanation)


def main() -> None:
    if hasattr(signal, "SIGPIPE"):  # end quietly, as other commands do, when piped into `head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):  # as standard error does, in any locale
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="hedgerow")
