"""The engine's one sort: stable, on unsigned keys, each carrying a position."""

from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Ints, Words, unsigned
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.lanes import reinterpret

_FEW = 24
_SIGN = np.uint64(1 << 63)


class Sorter(NamedTuple):
    """Callers fill `keys[0]`. The two lines of each array take turns as source and target."""

    keys: Words
    positions: Ints
    counts: Ints


def new_sorter(capacity: int) -> Sorter:
    return Sorter(
        np.empty((2, capacity), np.uint64),
        np.empty((2, capacity), np.int32),
        np.empty(256, np.int32),
    )


@inline
def float_key(value: float) -> np.uint64:
    """A key that sorts as the float does."""
    bits = reinterpret(value + 0.0, np.uint64)  # the sum makes -0.0 into 0.0
    return np.uint64(~bits if bits & _SIGN else bits | _SIGN)


def floats_of(keys: Words) -> Floats:
    """The reverse of `float_key`."""
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)


@helper
def sort(sorter: Sorter, size: int) -> int:
    """Sort `keys[0, :size]`. Returns the line with the sorted keys and where each came from.

    The leading bytes of floats nearly settle their order, so those go first, by radix. If
    insertion then has too much left to do, all the bytes are sorted after all.
    """
    keys, positions, _ = sorter
    varying = np.uint64(0)
    for at in range(unsigned(size)):
        positions[0, at] = at
        varying |= keys[0, at] ^ keys[0, 0]
    if size <= _FEW:
        _insert(keys[0], positions[0], size, size * size)
        return 0
    line = 0
    if varying >> np.uint64(32):
        leading = np.uint64(40 if size < 1 << 12 else 32 if size < 1 << 20 else 24)
        line = _radix_sort(sorter, line, size, varying >> leading << leading)
        if _insert(keys[line], positions[line], size, 2 * size):
            return line
    return _radix_sort(sorter, line, size, varying)


@helper
def _radix_sort(sorter: Sorter, line: int, size: int, bits: np.uint64) -> int:
    """Sort by each byte that has any of these bits."""
    keys, positions, counts = sorter
    for byte in range(8):
        shift, digits = np.uint64(8 * byte), np.uint64(255)
        if not (bits >> shift) & digits:
            continue
        source, target = keys[line], keys[1 - line]
        source_positions, target_positions = positions[line], positions[1 - line]
        for digit in range(256):
            counts[digit] = 0
        for at in range(unsigned(size)):
            counts[(source[at] >> shift) & digits] += 1
        start = 0
        for digit in range(256):
            start, counts[digit] = start + counts[digit], start
        for at in range(unsigned(size)):
            bucket = (source[at] >> shift) & digits
            to = unsigned(counts[bucket])
            counts[bucket] = to + 1
            target[to], target_positions[to] = source[at], source_positions[at]
        line = 1 - line
    return line


@helper
def _insert(keys: Words, positions: Ints, size: int, most_moves: int) -> bool:
    """Insertion sort. False if it gave up."""
    for at in range(1, size):
        key, position, to = keys[at], positions[at], at
        while to > 0 and keys[to - 1] > key:
            keys[to], positions[to] = keys[to - 1], positions[to - 1]
            to -= 1
        keys[to], positions[to] = key, position
        most_moves -= at - to
        if most_moves < 0:
            return False
    return True
