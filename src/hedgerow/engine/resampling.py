"""The bootstrap, kept as a count for each row."""

from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Ints, Words, for_kernel, unsigned
from hedgerow.engine.compiling import helper, kernel
from hedgerow.engine.randomness import below, uniform


class Bootstrap(NamedTuple):
    """Unequal chances use Walker's alias method: a draw of `i` becomes `alias[i]` or stays."""

    n_draws: int  # 0 for no resampling
    stay_chance: Floats  # empty where all rows are equally likely
    alias: Ints
    balanced_classes: Ints  # one line for each output whose classes are evened out in each tree


def new_bootstrap(
    n_draws: int = 0, chances: Floats | None = None, balanced_classes: Ints | None = None
) -> Bootstrap:
    stay_chance, alias = np.empty(0), np.empty(0, np.int32)
    if chances is not None and np.ptp(chances) > 0:
        stay_chance = chances / chances.mean()
        alias = np.arange(len(chances), dtype=np.int32)
        _pair_aliases(stay_chance, alias)
    classes = np.empty((0, 0)) if balanced_classes is None else balanced_classes
    return Bootstrap(n_draws, stay_chance, alias, for_kernel(classes, np.int32))


def drawn_rows(bootstrap: Bootstrap, seed: int, n_rows: int) -> Ints:
    """The sample that a tree with this seed was grown on, in row order."""
    counts = np.empty(n_rows, np.int32)
    _redraw(bootstrap, np.array([seed], np.uint64), counts)
    return np.repeat(np.arange(n_rows, dtype=np.int32), counts)


@kernel
def _redraw(bootstrap: Bootstrap, state: Words, counts: Ints) -> None:
    draw_counts(bootstrap, state, counts)


@helper
def draw_counts(bootstrap: Bootstrap, state: Words, counts: Ints) -> None:
    """Overwrite `counts` with the number of times that each row is drawn."""
    n_draws, stay_chance, alias, _ = bootstrap
    for position in range(len(counts)):
        counts[position] = n_draws == 0
    for _draw in range(n_draws):
        drawn = unsigned(below(state, len(counts)))
        if len(alias) and uniform(state) >= stay_chance[drawn]:
            drawn = unsigned(alias[drawn])
        counts[drawn] += 1


@helper
def balance_classes(classes: Ints, counts: Ints, totals: Floats, weights: Floats) -> None:
    """Scale `weights` so that each class that was drawn has the same share of the sample."""
    for label in range(len(totals)):
        totals[label] = 0.0
    n_draws = n_classes = 0
    for position in range(len(counts)):
        n_classes += counts[position] > 0 and totals[classes[position]] == 0.0
        totals[classes[position]] += counts[position]
        n_draws += counts[position]
    for position in range(len(counts)):
        if counts[position]:
            weights[position] *= n_draws / (n_classes * totals[classes[position]])


@kernel
def _pair_aliases(chances: Floats, alias: Ints) -> None:
    """Top up each chance below 1 from a row that has more than 1, overwriting both arrays."""
    giver = 0
    for start in range(len(chances)):
        taker = start
        while chances[taker] < 1.0 and alias[taker] == taker:
            while giver < len(chances) and chances[giver] <= 1.0:
                giver += 1
            if giver == len(chances):
                return
            alias[taker] = giver
            chances[giver] -= 1.0 - chances[taker]
            taker = giver
