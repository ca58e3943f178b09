"""The verbs for a model in use: `export`, `serve` and `drift`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import hedgerow
from hedgerow.cli.arguments import AsJson, Data, Jobs, ModelFile, Report, option
from hedgerow.cli.terminal import print_result, progress, reporting

DRIFTED = 3


def export(
    model: ModelFile,
    to: Annotated[str | None, option("TARGET", "onnx or sql.", "from the name of --out")] = None,
    out: Annotated[Path | None, option("FILE", "Where to write.", "SQL on standard output")] = None,
    table: Annotated[
        str | None, option("NAME", "The table or view that SQL reads.", "data")
    ] = None,
    dialect: Annotated[str | None, option("NAME", "duckdb, sqlite or postgres.", "duckdb")] = None,
    carry: Annotated[
        list[str] | None, option("COL", "A column for SQL to repeat, such as a key. Repeatable.")
    ] = None,
    readable: Annotated[
        bool, typer.Option("--readable", help="Export the small model beside the winner.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write a model, with its preprocessing, as ONNX or as one SQL query."""
    with reporting(), progress(f"exporting {model}"):
        if out is None and str(to).strip().lower() == "onnx":
            raise hedgerow.HedgerowError("An ONNX file is not text. Give --out FILE.")
        content = hedgerow.export(
            model, to, out=out, table=table, dialect=dialect, carry=carry or (), readable=readable
        )
    if out is not None:
        print(f"Wrote {out}.", file=sys.stderr)
    with reporting():
        if as_json:
            print(json.dumps({"out": str(out)} if out else {"sql": content}))
        elif out is None:
            assert isinstance(content, str)
            sys.stdout.buffer.write(content.encode())


def serve(
    model: ModelFile,
    port: Annotated[int, option("N", "0 takes any free port.")] = 8000,
    host: Annotated[
        str, option("ADDRESS", "Any but this machine's own needs HEDGEROW_TOKEN.")
    ] = "127.0.0.1",
    workers: Annotated[int, option("N", "Processes that answer.")] = 1,
) -> None:
    """Answer requests over HTTP, and take up the model file again when it changes."""

    def announce(address: str) -> None:
        print(f"Serving {model} on {address}. Press Ctrl-C to stop.", file=sys.stderr)

    with reporting():
        hedgerow.serve(model, port=port, host=host, workers=workers, on_ready=announce)


def drift(
    model: ModelFile,
    data: Data,
    report: Report = None,
    threshold: Annotated[
        float, option("SHIFT", "The least shift that counts, in about standard deviations.")
    ] = 0.2,
    ignore: Annotated[
        list[str] | None, option("COL", "A column that is expected to move. Repeatable.")
    ] = None,
    target: Annotated[
        str | None, option("COL", "The true values.", "the model's, if there")
    ] = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
    **overrides: Any,
) -> None:
    """Compare new rows with the training rows. The exit status is 3 if anything has moved."""
    with reporting(), progress(f"reading {data}") as show:
        found = hedgerow.drift(
            model,
            data,
            report=report,
            threshold=threshold,
            ignore=ignore or (),
            target=target,
            jobs=jobs,
            on_progress=show,
            **overrides,
        )
    print_result(found, as_json, report)
    raise typer.Exit(DRIFTED * found.drifted)
