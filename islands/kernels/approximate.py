"""A logarithm and an exponential that are good to about 1e-7, which is ample for shaping a distribution.

A call of the C library for each gene would cost more than all the rest of a generation. These polynomials vectorise,
and are shorter than those of `elementary`.
"""

import numpy as np

from islands.kernels.decorators import inlined

_LN2 = 0.6931471805599453
_ONE = np.uint64(0x3FF0000000000000)
_ROOT_HALF = np.int64(0x3FE6A09E667F3BCD)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's low bits
_ROUNDER_BITS = np.int64(0x4338000000000000)


@inlined
def log_uniform(bits: np.uint64) -> float:
    """The logarithm of a uniform number in (0, 1], made from the upper 52 bits. The lower 12 are left to the caller."""
    pattern = np.float64(2.0 - np.uint64((bits >> np.uint64(12)) | _ONE).view(np.float64)).view(np.int64)
    exponent = (pattern - _ROOT_HALF) >> 52
    mantissa = np.int64(pattern - (exponent << 52)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    whole = np.int64(exponent + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    return whole * _LN2 + s * (2.0 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7))))


@inlined
def quick_exp(x: float) -> float:
    """For x within +-700."""
    shifted = np.float64(x * (1 / _LN2) + _ROUNDER)
    r = x - (shifted - _ROUNDER) * _LN2
    z = r * r
    near = (1.0 + r) + z * ((1 / 2 + r * (1 / 6)) + z * ((1 / 24 + r * (1 / 120)) + z * (1 / 720)))
    return np.int64(np.float64(near).view(np.int64) + (shifted.view(np.int64) << 52)).view(np.float64)
