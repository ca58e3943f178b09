"""SplitMix64 (Steele, Lea and Flood, 2014). Each tree has its own state: one 64-bit word."""

import numpy as np

from hedgerow.engine.arrays import Words, signed
from hedgerow.engine.compiling import inline

GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@inline
def next_word(state: Words) -> np.uint64:
    state[0] += GOLDEN_RATIO
    return scrambled(state[0])


@inline
def scrambled(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.uint64(word ^ (word >> np.uint64(31)))


@inline
def uniform(state: Words) -> float:
    """A number in [0, 1)."""
    return signed(next_word(state) >> np.uint64(11)) * 2.0**-53


@inline
def below(state: Words, bound: int) -> int:
    """A whole number in [0, bound), for a bound up to 2 ** 30."""
    return signed((next_word(state) >> np.uint64(30)) * np.uint64(bound) >> np.uint64(34))
