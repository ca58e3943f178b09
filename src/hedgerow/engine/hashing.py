"""A 64-bit key for each row."""

import numpy as np

from hedgerow.engine.arrays import Floats, Words, for_kernel
from hedgerow.engine.compiling import kernel
from hedgerow.engine.randomness import GOLDEN_RATIO

_INFINITY, _ALL_BUT_SIGN = np.float64(np.inf).view(np.uint64), np.uint64(2**63 - 1)


def row_keys(matrix: Floats) -> Words:
    """Equal for equal rows."""
    keys = np.zeros(len(matrix), np.uint64)
    for cells in matrix.T:
        _mix_in(for_kernel(cells, np.float64).view(np.uint64), keys)
    return keys


@kernel
def _mix_in(cells: Words, keys: Words) -> None:
    for row in range(len(keys)):
        is_gap = cells[row] & _ALL_BUT_SIGN > _INFINITY  # NaN has many spellings
        key = (keys[row] + (_ALL_BUT_SIGN if is_gap else cells[row])) * GOLDEN_RATIO
        keys[row] = key ^ key >> np.uint64(32)
