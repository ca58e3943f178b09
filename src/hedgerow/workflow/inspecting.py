"""The `inspect` verb: how a file was read, and what each column holds."""

from collections.abc import Callable
from typing import Any, Unpack

from hedgerow.files import PathLike, check_writable, write_page
from hedgerow.report.inspection import Inspection
from hedgerow.tables.associations import associations
from hedgerow.tables.options import Overrides, read_options
from hedgerow.tables.profiling import profile
from hedgerow.tables.reading import read_cells

_MOST_COLUMNS_PAIRED = 100


def inspect(
    data: Any,
    *,
    report: PathLike | None = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Inspection:
    """For a file or a frame. `report` names an HTML page to write as well."""
    if report is not None:
        check_writable(report, data)
    table = read_cells(data, read_options(**overrides), on_progress)
    on_progress("summarising the columns")
    typed, source = table.typed(), table.source
    inspection = Inspection(
        source=source.name,
        format=source.format,
        encoding=source.encoding,
        separator=source.separator,
        sheet=source.sheet,
        header_row=source.header_row,
        rows=len(table.cells),
        notices=source.all_notices(),
        columns=list(map(profile, typed)),
    )
    if report is not None:
        from hedgerow.report.inspection_page import inspection_page  # imports Jinja

        kinds = ("number", "boolean", "date", "time", "category", "code")
        paired = [own for own in typed if own.type in kinds][:_MOST_COLUMNS_PAIRED]
        page = inspection_page(
            inspection, [own.name for own in paired], associations([own.values for own in paired])
        )
        write_page(report, page)
    return inspection
