"""A column once it has a type, and a column of text on the way there."""

from dataclasses import dataclass, field

import polars as pl

from hedgerow.errors import HedgerowError, counted
from hedgerow.tables.parsing.labels import are_row_numbers
from hedgerow.tables.parsing.numbers import are_points
from hedgerow.tables.parsing.portable import with_spellings
from hedgerow.tables.parsing.strays import Place, Strays
from hedgerow.tables.schema import Notation
from hedgerow.tables.sources.source import Source


@dataclass
class TypedColumn:
    name: str
    values: pl.Series
    type: str  # one that `--type` takes, or "empty", or "other" for lists and the like
    notation: Notation = field(default_factory=Notation)
    notices: list[str] = field(default_factory=list)  # each follows the words 'Column "name"'


@dataclass
class Draft:
    name: str
    cells: pl.Series
    asked: str | None  # the type that the user, or the file, gives it
    source: Source
    place: Place
    notices: list[str] = field(default_factory=list)
    gap_words: tuple[str, ...] = ()

    def finish(self, values: pl.Series, notation: Notation) -> TypedColumn:
        kind = type_of(values.dtype) if values.count() else "empty"
        if self.cells.dtype == pl.String:
            notation = with_spellings(notation, kind, self.cells, values, self.gap_words)
        if self.asked == "identifier" or (not self.asked and are_row_numbers(self.name, values)):
            kind = "identifier"
        if kind == "number" and not notation.unit and are_points(values):
            notation = notation._replace(has_points=True)
        if values.dtype == pl.Duration:  # which is written to text as seconds
            notation = notation._replace(unit="s")
        return TypedColumn(self.name, values, kind, notation, self.notices)

    def error(self, problem: str) -> HedgerowError:
        return HedgerowError(f'Column "{self.name}" of {self.source.name} {problem}')

    def option(self, kind: str) -> str:
        return f'--type "{self.name}={kind}"'

    def make_gaps(self, strays: Strays, noun: str) -> None:
        if strays.share == 1:
            first = strays.first(self.place)
            raise self.error(f"has no value that is {noun}: first {first}. Give another --type.")
        if strays.n_rows:
            self.gap_words = strays.markers
            self.notices.append(
                f"has a value that is not {noun} in {counted(strays.n_rows, 'row')}, read as "
                f"missing: first {strays.first(self.place)}. To keep the words, give "
                f"{self.option('category')}."
            )

    def keep_as_labels(self, strays: Strays, kind: str) -> None:
        self.notices.append(
            f"mixes {kind}s and other text, such as {strays.first(self.place)}, and is read as "
            f"labels. For {kind}s, give {self.option(kind)}."
        )


def type_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    if dtype.is_temporal():
        return "time"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "category"
    return "boolean" if dtype == pl.Boolean else "empty" if dtype == pl.Null else "other"


def as_text(cells: pl.Series) -> pl.Series:
    """Typed values as a file would have them, with 12.0 as 12."""
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)
