"""A Markov decision process as sparse arrays."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hedgerow.engine.arrays import Floats, Longs


@dataclass(frozen=True, eq=False)
class Process:
    """A *choice* is an action in a state. They are in order of state, and an end has none."""

    states: pl.Series
    actions: pl.Series  # for each choice
    owners: Longs  # each choice's state
    moves: Any  # a sparse matrix of probabilities, by choice and next state
    rewards: Floats  # that each choice is expected to give
    observations: Longs | None = None  # of each choice, in a log

    @functools.cached_property
    def starts(self) -> Longs:
        """The first choice of each state that has any."""
        return np.flatnonzero(np.diff(self.owners, prepend=-1))

    @functools.cached_property
    def deciding(self) -> Longs:
        return self.owners[self.starts]

    def name(self, state: int) -> str:
        return f'"{self.states[int(state)]}"'
