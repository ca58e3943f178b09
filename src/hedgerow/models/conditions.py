"""A test of one column, as a branch of a tree or a part of a rule makes it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats


class Condition(NamedTuple):
    """A value must be above `low`, at most `high` and among `levels`, where those are given."""

    column: int
    low: float | None = None
    high: float | None = None
    levels: frozenset[int] | None = None
    takes_gaps: bool = False

    def holds(self, cells: Floats) -> NDArray[np.bool_]:
        """For cells as the schema encodes them."""
        if self.levels is not None:
            beyond = max(self.levels, default=0) + 1
            is_among = np.zeros(beyond + 1, bool)
            is_among[list(self.levels)] = True
            meets = is_among.take(np.fmin(cells, beyond).astype(np.intp))
        else:
            meets = cells <= (np.inf if self.high is None else self.high)
            if self.low is not None:
                meets &= cells > self.low
        return np.asarray(meets | np.isnan(cells) if self.takes_gaps else meets)

    def __and__(self, other: "Condition") -> "Condition":
        lows, highs = (
            [bound for bound in pair if bound is not None]
            for pair in ((self.low, other.low), (self.high, other.high))
        )
        return Condition(
            self.column,
            max(lows, default=None),
            min(highs, default=None),
            None if self.levels is None or other.levels is None else self.levels & other.levels,
            self.takes_gaps and other.takes_gaps,
        )

    def parts(self) -> list["Condition"]:
        """A range as its two ends."""
        if self.low is None or self.high is None:
            return [self]
        return [self._replace(high=None), self._replace(low=None)]


def merged(conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    """One condition for each column, in order of first mention."""
    by_column: dict[int, Condition] = {}
    for condition in conditions:
        earlier = by_column.get(condition.column)
        by_column[condition.column] = earlier & condition if earlier else condition
    return tuple(by_column.values())
