"""sin, cos, exp, log and pow as polynomials that vectorise, where the C library costs a call for each value.

All are within two units in the last place of NumPy's, for every float64. `exp` and `log` are branch-free scalar
functions. The others hand rare arguments to the C library in a second pass, so they come as loops. The `_into` loops
take one-dimensional arrays or pointers, and `out` must not overlap an input. No result depends on its place in a loop.
"""

import math
from typing import Any

import numpy as np

from islands.kernels.decorators import inlined, kernel
from islands.kernels.intrinsics import fma, from_bits, polynomial, to_bits

Span = Any  # a one-dimensional float64 array, or a pointer into one

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which is then the low bits of the sum
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)  # each holds what the last missed
_LN2 = (0.6931471805599453, 2.3190468138462996e-17)
_LARGEST_ANGLE = 1e9
_LARGEST_EXPONENT = 16.0
_SMALLEST_NORMAL = 2.0**-1022
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

# Taylor series, without the leading terms that are added last for accuracy.
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 8))
_COS = tuple((-1) ** k / math.factorial(2 * k) for k in range(1, 9))
_EXP = tuple(1 / math.factorial(k) for k in range(2, 14))
_ATANH = tuple(2 / (2 * k + 1) for k in range(1, 12))


@inlined
def _sine(x: float, quarter_turns: int | np.int64) -> float:
    """sin(x + quarter_turns * pi / 2), for x up to _LARGEST_ANGLE."""
    rounded = fma(x, 2 / math.pi, _ROUNDER)
    turns = _ROUNDER - rounded
    r = fma(turns, _HALF_PI[2], fma(turns, _HALF_PI[1], fma(turns, _HALF_PI[0], x)))
    quadrant = to_bits(rounded) + quarter_turns
    square = r * r
    sine = fma(r * square, polynomial(square, _SIN), r)
    cosine = fma(square, polynomial(square, _COS), 1.0)
    return from_bits(to_bits(cosine if quadrant & 1 else sine) ^ ((quadrant & 2) << 62))


@inlined
def _exp(x: float, tail: float) -> float:
    """exp(x + tail), for a tail within x's last place."""
    x = 710.0 if x > 710.0 else x
    x = -746.0 if x < -746.0 else x
    rounded = fma(x, 1 / _LN2[0], _ROUNDER)
    halvings = _ROUNDER - rounded
    r = fma(halvings, _LN2[0], x) + fma(halvings, _LN2[1], tail)
    power = to_bits(rounded) - to_bits(_ROUNDER)
    half = power >> 1  # two factors, so that overflow and subnormal results come out by themselves
    near_one = 1.0 + fma(r * r, polynomial(r, _EXP), r)
    return near_one * from_bits((half + 1023) << 52) * from_bits((power - half + 1023) << 52)


@inlined
def _log(x: float) -> tuple[float, float]:
    """The logarithm of a positive finite x as a sum of two numbers, from log(m) = 2 atanh((m - 1) / (m + 1))."""
    tiny = x < _SMALLEST_NORMAL
    bits = to_bits(x * 2.0**54 if tiny else x)
    power = (bits - _ROOT_HALF_BITS) >> 52
    f = from_bits(bits - (power << 52)) - 1.0
    k = from_bits(to_bits(_ROUNDER) + power) - (_ROUNDER + 54.0 if tiny else _ROUNDER)
    inverse = 1.0 / (2.0 + f)
    s = f * inverse
    s_tail = fma(-s, f, fma(-2.0, s, f)) * inverse
    square = s * s
    whole = k * _LN2[0]
    head = whole + 2.0 * s
    lost = (whole - head) + 2.0 * s + fma(k, _LN2[1], fma(k, _LN2[0], -whole))
    return head, fma(s * square, polynomial(square, _ATANH), fma(fma(2.0, square, 2.0), s_tail, lost))


@inlined
def exp(x: float) -> float:
    return _exp(x, 0.0)


@inlined
def log(x: float) -> float:
    head, tail = _log(x)
    result = head + tail if x < np.inf else x
    result = -np.inf if x == 0.0 else result
    return np.nan if x < 0.0 else result


@inlined
def _is_plain_power(x: float, y: float) -> bool:
    """Whole exponents are left to the C library too, since users expect 10**2 to be exactly 100."""
    return (x > 0.0) & (x < np.inf) & (abs(y) < _LARGEST_EXPONENT) & (y != np.floor(y))


@kernel
def sine_into(out: Span, x: Span, count: int, quarter_turns: int | np.int64) -> None:
    """The sine for 0 quarter turns, and the cosine for 1."""
    rare = 0
    for i in range(count):
        angle = x[i]
        rare |= abs(angle) > _LARGEST_ANGLE
        out[i] = _sine(angle, quarter_turns)
    if rare:
        for i in range(count):
            if abs(x[i]) > _LARGEST_ANGLE:
                out[i] = np.cos(x[i]) if quarter_turns else np.sin(x[i])


@kernel
def pow_into(out: Span, x: Span, y: Span, count: int) -> None:
    rare = 0
    for i in range(count):
        base, exponent = x[i], y[i]
        rare |= not _is_plain_power(base, exponent)
        head, tail = _log(base)
        logarithm = head + tail
        product = exponent * logarithm
        out[i] = _exp(product, fma(exponent, (head - logarithm) + tail, fma(exponent, logarithm, -product)))
    if rare:
        for i in range(count):
            if not _is_plain_power(x[i], y[i]):
                out[i] = x[i] ** y[i]
