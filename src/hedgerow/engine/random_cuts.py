"""The cut of an extra tree: drawn evenly among values, and then found among ranks."""

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Floats, Record, Words, signed
from hedgerow.engine.compiling import inline
from hedgerow.engine.keys import Keys
from hedgerow.engine.lanes import WIDTH, item, load, where
from hedgerow.engine.randomness import uniform

_NARROW = 1 / 6  # of a node's range: within less, its values are taken to be evenly spaced


@inline
def random_threshold(
    values: Floats, column: Record, trial: Record, state: Words
) -> tuple[float, float]:
    """Draw the trial's threshold, and return the two extreme values that it lies between."""
    lowest = item(values, column["first_value"] + trial["low"])
    highest = item(values, column["first_value"] + trial["top"])
    trial["threshold"] = lowest + uniform(state) * (highest - lowest)
    return lowest, highest


@inline
def random_cut(values: Floats, column: Record, trial: Record, keys: Keys, state: Words) -> int:
    """Draw a threshold, and return a rank at or near it, from `low` up to just below `top`.

    Pinning down the very rank would miss the cache so often as to double the time of a fit.
    """
    low, top, first = signed(trial["low"]), signed(trial["top"]), column["first_value"]
    lowest, highest = random_threshold(values, column, trial, state)
    threshold = trial["threshold"]
    if not lowest <= threshold < highest:  # one value, an infinite range, or rounding
        return low + signed(uniform(state) * (top - low))
    if keys.size <= WIDTH and not column["is_even"]:
        own = load(keys.ranks, keys.at)
        inside = lanes.first(keys.size) & (own < top)
        probed = lanes.gather(values, first, own, inside, lanes.repeat(np.inf))
        return signed(lanes.largest(where(probed <= threshold, own, low)))

    narrow = np.inf if column["is_even"] else _NARROW * (highest - lowest)
    while top - low > 1 and highest - lowest > narrow:
        step = _probe_step(top - low)
        probes = (lanes.numbers() + (low // step + 1)) * step
        probed = lanes.gather(values, first, probes, probes < top, lanes.repeat(np.inf))
        above = (low // step + 1 + lanes.count(probed <= threshold)) * step
        low, top = max(low, above - step), min(top, above)
        lowest, highest = item(values, first + low), item(values, first + top)
    return min(low + signed((threshold - lowest) / (highest - lowest) * (top - low)), top - 1)


@inline
def _probe_step(span: int) -> int:
    """One of a few steps that cover the span in sixteen, so that nodes probe the same cells.

    Long steps are just off a power of two, whose multiples would compete for one cache set.
    """
    n_bits = (lanes.reinterpret(float(span - 1), np.int64) >> 52) - 1022
    step = 1 << max(n_bits - 4, 0)
    return step + 9 * (step >= 64)
