"""The arguments and options that several verbs have."""

from pathlib import Path
from typing import Annotated, Any

import typer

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
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help='A Dask cluster to work on, or "local" to start one.'),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")]


def option(metavar: str, text: str, default: str | bool = True) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=default)


def pairs(entries: list[str] | None, option: str, example: str) -> dict[str, str]:
    """From the values of a repeated NAME=VALUE option."""
    parts = [entry.rpartition("=") for entry in entries or ()]
    if not all(name for name, _, _ in parts):
        raise typer.BadParameter(f"write it as in {example}.", param_hint=option)
    return {name: value for name, _, value in parts}
