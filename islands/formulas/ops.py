"""The interpreter's instruction set.

A value is a run of cells. A cell holds one number for each lane, and a lane is a candidate, so that an instruction is
one flat loop whatever the shapes. An instruction is a row (op, size, out, a, b, c, p, q): `size` cells are written at
`out` from the cells at `a`, `b` and `c`, and `p` and `q` are integers.
"""

from enum import IntEnum, auto

import numpy as np


class Op(IntEnum):
    # Element by element, named as in NumPy, which folds them on constants.
    add = auto()
    subtract = auto()
    multiply = auto()
    divide = auto()
    minimum = auto()
    maximum = auto()
    less = auto()
    less_equal = auto()
    equal = auto()
    where = auto()
    absolute = auto()
    sqrt = auto()
    floor = auto()
    exp = auto()
    log = auto()
    sin = auto()
    cos = auto()
    power = auto()
    AFFINE = auto()  # a * constants[p] + constants[p + 1]

    # The same, but by a call of the C library for each value.
    rint = auto()
    mod = auto()
    floor_divide = auto()
    tan = auto()
    arcsin = auto()
    arccos = auto()
    arctan = auto()
    arctan2 = auto()
    sinh = auto()
    cosh = auto()
    tanh = auto()
    arcsinh = auto()
    arccosh = auto()
    arctanh = auto()
    log2 = auto()
    log10 = auto()
    log1p = auto()
    expm1 = auto()
    hypot = auto()

    # Across cells.
    LOAD = auto()  # the candidates' values
    CONSTANT = auto()  # constants[p], constants[p + q], constants[p + 2 * q], ...
    GATHER = auto()  # the cells listed from addresses[p]
    JOIN = auto()  # q runs of cells, whose starts and then lengths are listed from addresses[p]
    CHECK = auto()  # a as positions on an axis of length p, times q; a last cell is 1 if any was bad, and else 0
    TAKE = auto()  # out[i, j] = c[a[i] + b[j]], where b has q cells and c has p
    LOOK_UP = auto()  # the same from the table at constants[p]
    MATMUL = auto()  # a, as a vector of q cells, times the matrix at constants[p]
    CUMSUM = auto()  # down the columns of a, whose rows have q cells
    CUMPROD = auto()
    ARGSORT = auto()  # along the rows of a, which have q cells; stable, with NaN last


def fold(op: Op, *operands: np.ndarray) -> np.ndarray:
    """An element-by-element instruction on constants."""
    with np.errstate(all="ignore"):
        return np.asarray(getattr(np, op.name)(*operands), np.float64)
