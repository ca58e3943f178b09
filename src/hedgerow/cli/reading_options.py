"""The options of every verb that reads a table."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from hedgerow.cli.arguments import pairs

_OPTIONS: dict[str, Any] = {
    "sheet": Annotated[
        str | None, typer.Option(metavar="NAME", help="A workbook's sheet, by name or number.")
    ],
    "encoding": Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as utf-8, cp1251 or cp932.")
    ],
    "separator": Annotated[
        str | None, typer.Option(metavar="CHAR", help='One character, "tab" or "space".')
    ],
    "header_row": Annotated[
        int | None,
        typer.Option(metavar="N", help="The header's line, from 1. With 0 there is no header."),
    ],
    "all_rows": Annotated[
        bool | None,
        typer.Option("--all-rows", help="Keep rows that look like units, totals or notes."),
    ],
    "date_order": Annotated[str | None, typer.Option(metavar="ORDER", help="dmy, mdy or ymd.")],
    "decimal": Annotated[str | None, typer.Option(metavar="MARK", help="point or comma.")],
    "types": Annotated[
        list[str] | None,
        typer.Option(
            "--type",
            metavar="COL=TYPE",
            help="number, boolean, date, time, category, code, identifier or text.",
        ),
    ],
}


def with_reading_options(verb: Callable[..., None]) -> Callable[..., None]:
    """Show these options to Typer in place of the verb's `**overrides`, which receives them."""

    @functools.wraps(verb)
    def run(*, types: list[str] | None, **given: Any) -> None:
        verb(types=pairs(types, "--type", "zip=code"), **given)

    *own, _ = inspect.signature(verb).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _OPTIONS.items()
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return run
