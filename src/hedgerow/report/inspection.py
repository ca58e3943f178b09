"""The result of `inspect`, and its text for a terminal."""

from dataclasses import asdict, dataclass
from typing import Any

from hedgerow.errors import counted, printable
from hedgerow.report.finding import Grid
from hedgerow.tables.profiling import ColumnProfile

_BARS = " ▁▂▃▄▅▆▇█"
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_WIDEST_NAME, _WIDEST_LEVEL, _MOST_LEVELS = 40, 18, 3


@dataclass(frozen=True, repr=False)
class Inspection:
    source: str
    format: str
    encoding: str | None
    separator: str | None
    sheet: str | None
    header_row: int | None
    rows: int
    notices: list[str]
    columns: list[ColumnProfile]

    def summary(self) -> dict[str, Any]:
        """The same, as plain data."""
        return asdict(self)

    @property
    def shape(self) -> str:
        return f"{counted(self.rows, 'row')}, {counted(len(self.columns), 'column')}"

    @property
    def how_read(self) -> str:
        facts = [self.format]
        if self.sheet is not None:
            facts.append(f'sheet "{self.sheet}"')
        if self.encoding:
            facts.append(f"encoding {self.encoding}")
        if self.separator and len(self.columns) > 1:
            facts.append(f"separated by {_SEPARATOR_NAMES.get(self.separator, self.separator)}")
        if self.header_row:
            facts.append(f"header in {'line' if self.encoding else 'row'} {self.header_row}")
        return f"Read as {', '.join(facts)}."

    def __repr__(self) -> str:
        header = ("column", "type", "gaps", "histogram", "values")
        table = Grid("", header, "llrll", list(map(_cells, self.columns))).text().splitlines()
        lines = [f"{self.source}: {self.shape}", self.how_read, *self.notices, "", *table]
        oddities = [f"  {own.name}: {text}" for own in self.columns for text in own.oddities]
        return "\n".join(map(printable, lines + (["", "Oddities", *oddities] if oddities else [])))


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e7 <= abs(value) < 1e15 else f"{value:.7g}"
    return str(value)


def _cells(column: ColumnProfile) -> tuple[str, ...]:
    tallest = max(column.histogram, default=0)
    bars = "".join(_BARS[-(-8 * count // tallest)] for count in column.histogram)
    values = ""
    if column.min is not None:
        values = f"{shown(column.min)} to {shown(column.max)}"
    elif column.type in ("identifier", "text"):
        bars = ""
        values = f'{column.distinct:,} values, such as "{_cut(column.levels[0]["value"], 30)}"'
    elif column.levels:
        top = column.levels[:_MOST_LEVELS]
        values = ", ".join(f"{_cut(own['value'], _WIDEST_LEVEL)} ({own['count']:,})" for own in top)
        if n_more := (column.distinct or 0) - len(top):
            values += f" and {n_more:,} more"
    if column.written_with:
        values += f", written with {' and '.join(column.written_with)}"
    return _cut(column.name, _WIDEST_NAME), column.type, f"{column.gaps:,}", bars, values


def _cut(text: str, width: int) -> str:
    text = printable(text)
    return text if len(text) <= width else text[: width - 1] + "…"
