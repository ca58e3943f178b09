"""What the depth-first grower is asked to do: the target, the resampling and the limits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Ints

# Criteria. Gini is the squared error of class indicators, and entropy is their Poisson deviance.
SQUARED, LOGARITHMIC, ABSOLUTE = range(3)

# Searches: every cut; a ladder of cuts in large nodes, refined for the winner; one random cut.
EXACT, LADDER, RANDOM = range(3)


class Target(NamedTuple):
    """The training rows. Apart from `rows` itself, arrays are indexed by position in `rows`."""

    rows: Ints  # in the ranked table
    order: Ints  # the positions, grouped by class if there are classes
    channels: Floats  # one line for each output, or a single line of class numbers
    weights: Floats
    n_classes: int  # 0 where the channels are numbers to be averaged
    needs_mass: bool  # no leaf may predict zero, as under Poisson deviance


class Rules(NamedTuple):
    criterion: int
    search: int
    impurity_unit: float  # turns the criterion's natural units into those reported
    max_depth: int
    max_leaves: int  # 0 for no limit. With a limit, the best split is always made next.
    max_columns: int
    min_split_rows: int
    min_leaf_rows: int
    min_leaf_share: float  # of the root's weight
    min_decrease: float
    min_subset_rows: int  # a ladder search cuts the levels of smaller nodes in their given order
    is_monotone: bool
    takes_any_pair: bool  # no rule can refuse or rank the split of two rows
    directions: NDArray[np.int8]  # for each column: 1 rising, -1 falling, 0 free
    is_category: NDArray[np.bool_]  # such a column's values are FIRST_LEVEL plus their ranks
