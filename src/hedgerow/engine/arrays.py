"""Names for the types that kernels take. Arrays are C-contiguous and writable."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Words = NDArray[np.uint64]
Octets = NDArray[np.uint8]
Pixels = NDArray[np.uint8]  # by picture, channel, row and column
Records = NDArray[Any]
Record = Any

_CACHE_LINE = 64

# Casts inside kernels. An unsigned position spares Numba its test for a negative one.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint32)


def for_kernel(array: Any, dtype: DTypeLike) -> NDArray[Any]:
    """`array` in the one form that kernels are compiled for, copied only if it has another."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable and array.flags.aligned else array.copy()


def aligned(shape: int | tuple[int, ...], dtype: DTypeLike) -> Records:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = (shape if isinstance(shape, int) else math.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)
