"""The command and its verbs. Each imports its libraries when it runs, so help is quick."""

import io
import sys
from typing import Annotated

import typer

import hedgerow
from hedgerow.cli.discovery import associate, cluster, outliers, plan, reduce
from hedgerow.cli.production import drift, export, serve
from hedgerow.cli.reading_options import with_reading_options
from hedgerow.cli.scoring import evaluate, explain, predict
from hedgerow.cli.series_and_pictures import forecast, generate
from hedgerow.cli.train import inspect, train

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


for reader in (inspect, train, predict, evaluate, explain):
    app.command()(with_reading_options(reader))
app.command()(export)
app.command()(serve)
for verb in (drift, forecast, cluster, outliers, reduce, associate, plan):
    app.command()(with_reading_options(verb))
app.command()(generate)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # as standard error does, in any locale
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="hedgerow")
