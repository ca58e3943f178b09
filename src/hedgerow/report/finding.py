"""Small tables of text, and a result that is a few sentences above some of them."""

import abc
from collections.abc import Sequence
from typing import Any, NamedTuple

from hedgerow.errors import printable

_LINES_ON_A_TERMINAL, _WIDEST_ALIGNED = 20, 60


class Grid(NamedTuple):
    """A table of text. `sides` has an l or an r for each column."""

    title: str
    header: Sequence[str]
    sides: str
    lines: Sequence[Sequence[str]]
    n_lines: int = 0  # before it was cut short

    @property
    def rest(self) -> str:
        n_more = self.n_lines - len(self.lines)
        return f"and {n_more:,} more" if n_more > 0 else ""

    def text(self) -> str:
        from rich.cells import cell_len  # scoring has no need of it

        lines = [list(map(printable, own)) for own in (self.header, *self.lines)]
        widths = [min(_WIDEST_ALIGNED, max(map(cell_len, own))) for own in zip(*lines, strict=True)]

        def padded(cell: str, width: int, side: str) -> str:
            space = " " * (width - cell_len(cell))
            return cell + space if side == "l" else space + cell

        shown = ["  ".join(map(padded, own, widths, self.sides)).rstrip() for own in lines]
        return "\n".join(filter(None, [printable(self.title), *shown, self.rest]))


class Finding(abc.ABC):
    @property
    @abc.abstractmethod
    def verdicts(self) -> list[str]: ...

    @abc.abstractmethod
    def grids(self, most_lines: int) -> list[Grid]: ...

    @abc.abstractmethod
    def summary(self) -> dict[str, Any]:
        """The same, as plain data."""

    def __repr__(self) -> str:
        grids = (own.text() for own in self.grids(_LINES_ON_A_TERMINAL) if own.lines)
        return "\n\n".join(["\n".join(map(printable, self.verdicts)), *grids])
