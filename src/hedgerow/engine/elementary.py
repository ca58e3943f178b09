"""Elementary functions of lanes. Unlike the system's, they give the same bits on every CPU."""

import math

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.compiling import inline
from hedgerow.engine.lanes import Lanes

WHOLE_BITS = 51  # `rounded` and `as_floats` hold for magnitudes below 2 ** WHOLE_BITS

_SHIFT = 1.5 * 2.0**52  # adding this leaves a float's whole part in its lowest bits
_SHIFT_BITS = int(np.float64(_SHIFT).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_2 = math.log(2.0)
_EXP_TERMS = tuple(1 / math.factorial(power) for power in range(10))
_LOG_TERMS = tuple(2 / (2 * power + 1) for power in range(10))
_LARGEST_EXPONENT = 300.0


@inline
def rounded(x: Lanes) -> Lanes:
    """The nearest integers. Only AVX-512 has an instruction for this, or for the way back."""
    return lanes.reinterpret(x + _SHIFT, np.int64) - _SHIFT_BITS


@inline
def as_floats(integers: Lanes) -> Lanes:
    return lanes.reinterpret(integers + _SHIFT_BITS, np.float64) - _SHIFT


@inline
def log(x: Lanes) -> Lanes:
    """The natural logarithm of positive lanes, to about one part in 1e15."""
    bits = lanes.reinterpret(x, np.int64)
    exponent = ((bits - _SQRT_HALF_BITS + (1023 << 52)) >> 52) - 1023
    mantissa = lanes.reinterpret(bits - (exponent << 52), np.float64)  # within √½ to √2
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = _polynomial(ratio * ratio, _LOG_TERMS)
    return ratio * series + lanes.convert(lanes.convert(exponent, np.int32), np.float64) * _LOG_2


@inline
def exp(x: Lanes) -> Lanes:
    """To about one part in 1e11, and level beyond 300 either way, so that sums stay finite."""
    x = clip(x, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
    doublings = rounded(x * (1 / _LOG_2))
    series = _polynomial(lanes.multiply_add(as_floats(doublings), -_LOG_2, x), _EXP_TERMS)
    return lanes.reinterpret(lanes.reinterpret(series, np.int64) + (doublings << 52), np.float64)


@inline
def _polynomial(x: Lanes, terms: tuple[float, ...]) -> Lanes:
    """Of ten terms, the constant first. Odd and even powers are summed apart, to overlap."""
    square, even, odd = x * x, lanes.repeat(terms[8]), lanes.repeat(terms[9])
    for even_term, odd_term in (terms[6:8], terms[4:6], terms[2:4], terms[0:2]):
        even = lanes.multiply_add(even, square, even_term)
        odd = lanes.multiply_add(odd, square, odd_term)
    return lanes.multiply_add(odd, x, even)


@inline
def clip(x: Lanes, low: float, high: float) -> Lanes:
    return lanes.minimum(lanes.maximum(x, lanes.repeat(low)), lanes.repeat(high))


@inline
def magnitude(x: Lanes) -> Lanes:
    return lanes.reinterpret(lanes.reinterpret(x, np.int64) & (2**63 - 1), np.float64)
