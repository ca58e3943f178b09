"""Results on standard output; errors, notices and progress on standard error."""

import contextlib
import json
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import typer

from hedgerow.errors import HedgerowError, Notice, printable

BAD_INPUT = 2


def print_result(result: Any, as_json: bool, report: object = None) -> None:
    print(json.dumps(result.summary(), indent=2, default=str) if as_json else result)
    if report:
        print(f"Wrote the report to {report}.", file=sys.stderr)


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Print notices as plain lines, and end on bad input with one message and status 2."""

    def show(message: Any, *_: Any, **__: Any) -> None:
        print(f"note: {printable(str(message))}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", Notice)
            warnings.showwarning = show
            yield
    except (HedgerowError, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from None


@contextlib.contextmanager
def progress(first_step: str, is_quiet: bool = False) -> Iterator[Callable[[str], None]]:
    """A spinner with the current step, on a terminal only."""
    if is_quiet or not sys.stderr.isatty():
        yield lambda step: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(printable(first_step))) as status:
        yield lambda step: status.update(Text(printable(step)))
