"""Results on standard output; errors, notices and progress on standard error."""

import contextlib
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

import typer

from hedgerow.errors import HedgerowError, Notice, printable

BAD_INPUT, CLOSED_PIPE = 2, 141  # the second is what a shell shows for SIGPIPE


def print_result(result: Any, as_json: bool, report: object = None) -> None:
    with reporting():
        print(json.dumps(result.summary(), indent=2, default=str) if as_json else result)
    if report:
        _tell(f"Wrote the report to {report}.")


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Print notices as plain lines, and end on bad input with one message and status 2."""

    def show(message: Any, *_: Any, **__: Any) -> None:
        _tell(f"note: {printable(str(message))}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", Notice)
        warnings.showwarning = show
        try:
            yield
            sys.stdout.flush()
        except (HedgerowError, OSError) as error:
            with _given_up_on_failure(sys.stdout):
                sys.stdout.flush()
            if isinstance(error, BrokenPipeError):  # `head` has seen enough
                raise typer.Exit(CLOSED_PIPE) from None
            _tell(f"error: {printable(str(error))}")
            raise typer.Exit(BAD_INPUT) from None


def _tell(line: str) -> None:
    with _given_up_on_failure(sys.stderr):
        print(line, file=sys.stderr, flush=True)


@contextlib.contextmanager
def _given_up_on_failure(stream: TextIO) -> Iterator[None]:
    """What a stream could not write stays in its buffer, and would fail again on exit."""
    try:
        yield
    except OSError:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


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
