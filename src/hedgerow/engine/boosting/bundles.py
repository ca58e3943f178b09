"""Several columns in one byte, so that one histogram update serves them all.

Columns with few values, or that follow each other, take few combinations of bins. A *bundle*
numbers the combinations that occur. Nothing is lost, whether or not the columns are exclusive.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Longs, Octets
from hedgerow.engine.compiling import kernel

MAX_CODES = 256

_ROWS_FOR_EACH_CODE = 32  # with fewer, taking a bundle apart costs more than it saves
_BUNDLES_TRIED = 4


class Bundle(NamedTuple):
    lines: list[int]
    codes: Octets  # by row. A column on its own keeps its bins as codes.
    n_codes: int
    examples: Longs  # a row with each code, if there are several columns


def bundle_columns(bins: Octets, n_bins: Longs, lines: Longs) -> list[Bundle]:
    """Each of these lines, the smallest first, joins one of the latest bundles if it can."""
    n_rows = bins.shape[1]
    most_codes = min(MAX_CODES, n_rows // _ROWS_FOR_EACH_CODE)
    pair_codes = np.empty(MAX_CODES * MAX_CODES, np.int16)
    codes, examples = np.empty(n_rows, np.uint8), np.empty(MAX_CODES, np.int64)
    bundles: list[Bundle] = []
    for line in lines[np.argsort(n_bins[lines], kind="stable")].tolist():
        width = int(n_bins[line]) + 1
        for place in range(-min(len(bundles), _BUNDLES_TRIED) * (width < most_codes), 0):
            bundle = bundles[place]
            pair_codes[: bundle.n_codes * width] = -1
            if n_codes := _number_pairs(
                bundle.codes, bins[line], width, pair_codes, codes, examples[:most_codes]
            ):
                joined = [*bundle.lines, line]
                bundles[place] = Bundle(joined, codes.copy(), n_codes, examples[:n_codes].copy())
                break
        else:
            bundles.append(Bundle([line], bins[line], width, examples[:0]))
    return bundles


@kernel
def _number_pairs(
    firsts: Octets,
    seconds: Octets,
    width: int,
    pair_codes: NDArray[np.int16],
    codes: Octets,
    examples: Longs,
) -> int:
    """Returns how many different pairs there are, or 0 if `examples` has no room for them."""
    n_codes = 0
    for row in range(len(firsts)):
        pair = np.uint64(firsts[row]) * np.uint64(width) + seconds[row]
        if pair_codes[pair] < 0:
            if n_codes == len(examples):
                return 0
            pair_codes[pair], examples[n_codes] = n_codes, row
            n_codes += 1
        codes[row] = pair_codes[pair]
    return n_codes
