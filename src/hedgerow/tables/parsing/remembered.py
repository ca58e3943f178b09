"""Parsing a scoring table's text as the same columns were parsed in training."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.errors import HedgerowError, counted
from hedgerow.tables.parsing import conventions
from hedgerow.tables.parsing.dates import Dates
from hedgerow.tables.parsing.labels import tidy
from hedgerow.tables.parsing.numbers import Numbers, are_points, is_currency
from hedgerow.tables.parsing.small_types import times, truth_values
from hedgerow.tables.parsing.strays import Place, Strays
from hedgerow.tables.schema import Column
from hedgerow.tables.sources.source import Source
from hedgerow.tables.spellings import name_key

_ENOUGH_PROOFS = 3  # to overrule training. Fewer may be slips of the hand.
_NOUNS = {"number": "a number", "boolean": "true or false", "duration": "a time"}


class Findings:
    """Counts of rows, added up over batches, each with the first example."""

    def __init__(self) -> None:
        self._counts = collections.Counter[tuple[str, str, str]]()
        self._firsts: dict[tuple[str, str, str], str] = {}

    def add(
        self, name: str, finding: str, n_rows: int, first: str, result: str = "missing"
    ) -> None:
        self._counts[name, finding, result] += n_rows
        self._firsts.setdefault((name, finding, result), first)

    def merge(self, later: "Findings") -> None:
        self._counts += later._counts
        self._firsts = later._firsts | self._firsts

    def notices(self, but: str | None = None) -> list[str]:
        return [
            f'Column "{name}" has {finding} in {counted(count, "row")}, scored as {result}: '
            f"first {self._firsts[name, finding, result]}."
            for (name, finding, result), count in self._counts.items()
            if finding != but
        ]


class RememberedParser:
    def __init__(self, columns: Sequence[Column], source: Source, findings: Findings) -> None:
        self.columns, self.source, self.findings = columns, source, findings
        self._relied_on: dict[str, str] = {}  # in earlier batches

    def parse(self, texts: dict[int, pl.Series], place: Place) -> dict[int, pl.Series]:
        """One batch's columns of text, by their places in the schema."""
        parsed: dict[int, Numbers | Dates] = {}
        for at, cells in texts.items():
            if self.columns[at].kind == "number":
                parsed[at] = Numbers(cells)
            elif self.columns[at].kind in ("date", "datetime"):
                parsed[at] = Dates(cells, are_certain=True)
        proven = {at: own.evidence.proven for at, own in parsed.items()}
        values = {}
        for at, cells in texts.items():
            column = self.columns[at]
            if column.kind == "text":
                values[at] = tidy(cells)
                continue
            if (own := parsed.get(at)) is None:
                is_boolean = column.kind == "boolean"
                read = truth_values if is_boolean else times
                values[at] = read(cells, is_boolean or column.notation.unit == "s")
            elif isinstance(own, Numbers):
                values[at] = self._numbers(column, own, self._convention(column, own, proven))
            else:
                values[at] = self._dates(
                    column.name, own, self._convention(column, own, proven), place
                )
            if (strays := Strays(cells, values[at])).n_rows:
                finding = f"a value that could not be read as {_NOUNS.get(column.kind, 'a date')}"
                self.findings.add(column.name, finding, strays.n_rows, strays.first(place))
        return values

    def check_typed(self, column: Column, numbers: NDArray[Any]) -> None:
        """Typed numbers are shares as they stand, unless most are far above any in training."""
        if (most := column.notation.most_share) and self._doubts_shares(column):
            sizes = np.abs(numbers)
            if (sizes > most).sum() > (sizes <= most).sum():
                raise self._points_error(column, f"{numbers[np.nanargmax(sizes)]:g}")

    def _doubts_shares(self, column: Column) -> bool:
        asked = map(name_key, self.source.options.types)
        return column.notation.has_shares and name_key(column.name) not in asked

    def _points_error(self, column: Column, example: str) -> HedgerowError:
        return HedgerowError(
            f'Column "{column.name}" had percent signs in training, and in {self.source.name} has '
            f'bare numbers above 1, such as "{example}". Add the signs, divide by 100, or give '
            f'--type "{column.name}=number" if 1 means 100%.'
        )

    def _convention(
        self, column: Column, parsed: Numbers | Dates, proven: dict[int, str | None]
    ) -> str:
        """The option, or what this file proves, or else what training had."""
        if given := conventions.given_convention(parsed, self.source):
            return given
        evidence, earlier = parsed.evidence, self._relied_on.get(column.name)
        known = earlier or column.notation.convention
        is_slip = evidence.proven == "ymd" and evidence.n_proofs < _ENOUGH_PROOFS  # as in 31/04/24
        if known and (evidence.clash or is_slip or known == evidence.unlikely):
            return known
        if evidence.proven and known not in (None, evidence.proven):
            is_weak = evidence.n_proofs < _ENOUGH_PROOFS and evidence.doubtful
            if earlier or is_weak:
                now, before = (conventions.MEANINGS[str(own)] for own in (evidence.proven, known))
                had = "its earlier rows have" if earlier else "training had"
                finding = f"has values with {now}, but {had} {before}"
                raise conventions.ambiguity(column.name, parsed, self.source, finding)
        hints = self._hints(column, parsed, proven) if evidence.doubtful else ()
        convention = conventions.settle(column.name, parsed, self.source, earlier, *hints)
        if convention and (evidence.doubtful or isinstance(parsed, Dates)):
            self._relied_on[column.name] = convention
        return convention or evidence.suited[0]

    def _hints(
        self, column: Column, parsed: Numbers | Dates, proven: dict[int, str | None]
    ) -> list[str | None]:
        """Other columns come first where they show that the file was saved another way."""
        trained = [own.notation.convention for own in self.columns]
        changed = conventions.agreed(
            (own for at, own in proven.items() if own != trained[at]), parsed
        )
        own, others = column.notation.convention, conventions.agreed(trained, parsed)
        if isinstance(parsed, Numbers):  # training says nothing of thousands, if it had none
            is_like_training = column.notation.has_thousands or str(own) in str(
                parsed.evidence.doubtful
            )
            own, others = own if is_like_training else None, None
        return [changed, own, conventions.agreed(proven.values(), parsed), others]

    def _numbers(self, column: Column, numbers: Numbers, mark: str) -> pl.Series:
        notation = column.notation
        units = {notation.unit or "%"}
        if not notation.unit:
            units.update(filter(is_currency, numbers.units))
        if self._doubts_shares(column) and are_points(bare := numbers.values(mark, set())):
            raise self._points_error(column, numbers.cells[bare.abs().arg_max() or 0])
        values = numbers.values(mark, units, notation.has_points)
        if numbers.is_plain:
            return values
        truths = truth_values(
            numbers.cells.zip_with(values.is_null(), pl.Series([None], dtype=pl.String))
        )
        return values.fill_null(truths.cast(values.dtype))

    def _dates(self, name: str, dates: Dates, order: str, place: Place) -> pl.Series:
        if dates.have("is_serial"):
            rows = dates.cells.is_in(dates.odd.filter("is_serial")["text"].implode()).arg_true()
            first = f'"{dates.cells[rows[0]]}" in {place(rows[0])}'
            self.findings.add(name, "a bare number", len(rows), first, "a date")
        return dates.values(order)
