"""What the commands share whose function takes the same options, and returns a finding."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import hedgerow
from hedgerow.cli.arguments import option
from hedgerow.cli.terminal import print_result, progress, reporting

Out = Annotated[
    Path | None, option("FILE", "Write the table: .csv, .tsv, .parquet, .jsonl or .xlsx.")
]
Save = Annotated[Path | None, option("FILE", "Write a model file, for predict.")]
Ignore = Annotated[list[str] | None, option("COL", "A column to leave out. Repeatable.")]
Seed = Annotated[int, option("N", "One seed gives one result.")]


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def run(verb: str, given: dict[str, Any], whole: str = "table") -> None:
    """`given` has a command's arguments, whose names are those of the function."""
    given = {
        name: own for name, own in (given | given.get("overrides", {})).items() if own is not None
    }
    data, as_json, _ = given.pop("data"), given.pop("as_json"), given.pop("overrides", None)
    with reporting(), progress(f"reading {data}") as show:
        found = getattr(hedgerow, verb)(data, on_progress=show, **given)
    print_result(found, as_json, given.get("report"))
    for name, what in (("out", whole), ("save", "model")):
        if name in given:
            print(f"Wrote the {what} to {given[name]}.", file=sys.stderr)
    if "out" not in given and not as_json:
        print(f"--out writes the {whole}.", file=sys.stderr)
