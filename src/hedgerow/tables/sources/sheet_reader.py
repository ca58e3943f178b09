"""A program that turns a workbook on standard input into one sheet's cells, as JSON.

It runs apart because the parser ends its whole process on some damaged or vast sheets.
Its arguments are the most cells to accept and, if one is asked for, the sheet.
"""

import contextlib
import datetime as dt
import io
import json
import sys
from typing import Any

import python_calamine as calamine

_MOST_MEMORY_BYTES = 16 << 30


def plain_cell(value: Any) -> str | float:
    """Text, but for a number with a fraction."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else value
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" * (value.total_seconds() < 0)
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(
            ".000"
        )
    return str(value).lower() if isinstance(value, bool) else str(value)


def choose_sheet(book: Any, wanted: str | None) -> dict[str, Any]:
    """By name or number, or else the first that is not small beside the largest."""
    names = book.sheet_names
    if wanted is not None:
        matches = [name for name in names if name == wanted]
        matches += [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        matches += [name for number, name in enumerate(names, 1) if str(number) == wanted]
        return {"sheet": matches[0] if matches else None, "others": [] if matches else names}
    sizes = {}
    for own in book.sheets_metadata:
        if (own.typ, own.visible) == (
            calamine.SheetTypeEnum.WorkSheet,
            calamine.SheetVisibleEnum.Visible,
        ):
            sizes[own.name] = _size(book, own.name) if len(names) > 1 else 1
    chosen = next(
        (name for name, size in sizes.items() if 5 * size >= max(sizes.values())), names[0]
    )
    return {"sheet": chosen, "others": [name for name in sizes if sizes[name] and name != chosen]}


def _size(book: Any, name: str) -> int:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return int(sheet.height * sheet.width)


def read_sheet(sheet: Any) -> list[list[str | float]]:
    """A cell that is merged downwards gives its value to each of its rows."""
    rows = [list(map(plain_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
    with contextlib.suppress(calamine.CalamineError):  # ODS gives no merges
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
                row[left] = rows[top][left]
    return rows


def main(most_cells: str, wanted: str | None = None) -> dict[str, Any]:
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError):  # a lower limit is set already
            resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY_BYTES, _MOST_MEMORY_BYTES))
    try:
        content = sys.stdin.buffer.read()
        book, is_ods = calamine.load_workbook(io.BytesIO(content)), b"content.xml" in content
        found = choose_sheet(book, wanted)
        if found["sheet"] is not None:
            sheet = book.get_sheet_by_name(found["sheet"], load_merged_cells=not is_ods)
            if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > int(most_cells):
                return {"error": f"its sheet spans over the limit of {int(most_cells):,} cells"}
            found["rows"] = read_sheet(sheet) if sheet.end else []
    except calamine.CalamineError as error:
        return {"error": str(error)}
    return found


if __name__ == "__main__":
    sys.stdout.write(json.dumps(main(*sys.argv[1:])))
