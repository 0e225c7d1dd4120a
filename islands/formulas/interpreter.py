"""The one kernel that runs every formula. ops.py describes its instructions.

Each lane gets the same arithmetic in the same order however many lanes there are, so a row's score does not depend on
its batch. Addresses are trusted: they come from the assembler, or pass through CHECK.
"""

from typing import NamedTuple

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.formulas.ops import Op
from islands.kernels.decorators import inlined, kernel
from islands.kernels.elementary import Span, exp, log, pow_into, sine_into
from islands.kernels.intrinsics import fma, pointer, transpose_tile

VECTOR = 8  # float64 values in the widest register, and in a cache line
_AMPLE_SLACK = -1e150  # stands for an excess of minus infinity, which methods could not model


class Scores(NamedTuple):
    objectives: Floats
    violation: Floats
    excess: Floats


@kernel
def score_rows(
    code: Ints,
    addresses: Ints,
    constants: Floats,
    values: Floats,
    objectives: Floats,
    violation: Floats,
    excess: Floats,
) -> None:
    """The first row of `code` is a header: cells needed, most lanes, first row of the loop, address of the results."""
    rows = len(values)
    if rows:
        blocks = (rows + code[0, 1] - 1) // code[0, 1]
        lanes = (rows + blocks - 1) // blocks
        if lanes > VECTOR:
            lanes = (lanes + VECTOR - 1) // VECTOR * VECTOR
        scratch = np.empty(code[0, 0] * lanes + VECTOR)
        _run(code, addresses, constants, values, Scores(objectives, violation, excess), scratch, lanes)


@kernel
def _run(
    code: Ints, addresses: Ints, constants: Floats, values: Floats, scores: Scores, scratch: Floats, lanes: int
) -> None:
    cells = pointer(scratch, -(np.int64(scratch.ctypes.data) // 8) % VECTOR)
    for first in range(0, len(values), lanes):
        used = min(lanes, len(values) - first)
        for line in range(code[0, 2] if first else 1, len(code)):  # constants are laid out for the first block only
            row = pointer(code, 8 * line)
            op, size, p, q = row[0], row[1], row[6], row[7]
            out, a = pointer(cells, row[2] * lanes), pointer(cells, row[3] * lanes)
            b, c = pointer(cells, row[4] * lanes), pointer(cells, row[5] * lanes)
            if op <= Op.AFFINE:
                _arithmetic(op, out, a, b, c, pointer(constants, p), size * lanes)
            elif op < Op.LOAD:
                _library(op, out, a, b, size * lanes)
            elif op == Op.LOAD:
                _load(out, pointer(values, first * values.shape[1]), size, values.shape[1], used, lanes)
            elif op == Op.CONSTANT:
                _lay_out(out, pointer(constants, p), size, q, lanes)
            elif op <= Op.JOIN:
                _copy(op, out, cells, pointer(addresses, p), size, q, lanes)
            elif op == Op.CHECK:
                _check(out, a, size - 1, p, q, lanes)
            elif op <= Op.LOOK_UP:
                _take(out, a, b, c if op == Op.TAKE else pointer(constants, p), op == Op.TAKE, (size // q, q), lanes)
            elif op == Op.MATMUL:
                _matmul(out, a, pointer(constants, p), size, q, lanes)
            elif op == Op.ARGSORT:
                _argsort(out, a, size // q, q, lanes)
            else:
                for i in range(q * lanes):
                    out[i] = a[i]
                for i in range(q * lanes, size * lanes):
                    out[i] = out[i - q * lanes] + a[i] if op == Op.CUMSUM else out[i - q * lanes] * a[i]
        _store(pointer(cells, code[0, 3] * lanes), scores, first, used, lanes)


@inlined
def _arithmetic(op: int, out: Span, a: Span, b: Span, c: Span, constants: Span, count: int) -> None:
    if op == Op.add:
        for i in range(count):
            out[i] = a[i] + b[i]
    elif op == Op.subtract:
        for i in range(count):
            out[i] = a[i] - b[i]
    elif op == Op.multiply:
        for i in range(count):
            out[i] = a[i] * b[i]
    elif op == Op.AFFINE:
        scale, shift = constants[0], constants[1]
        for i in range(count):
            out[i] = a[i] * scale + shift
    elif op == Op.divide:
        for i in range(count):
            out[i] = a[i] / b[i]
    elif op == Op.minimum or op == Op.maximum:
        least = op == Op.minimum
        for i in range(count):
            x, y = a[i], b[i]
            out[i] = x if (x != x) | ((x < y) & least) | ((x > y) & (not least)) else y
    elif op == Op.less or op == Op.less_equal or op == Op.equal:
        below, level = op != Op.equal, op != Op.less
        for i in range(count):
            out[i] = 1.0 if ((a[i] < b[i]) & below) | ((a[i] == b[i]) & level) else 0.0
    elif op == Op.where:
        for i in range(count):
            x, y = b[i], c[i]
            out[i] = x if a[i] != 0.0 else y
    elif op == Op.absolute or op == Op.floor:
        for i in range(count):
            out[i] = abs(a[i]) if op == Op.absolute else np.floor(a[i])
    elif op == Op.sqrt:
        for i in range(count):
            out[i] = np.sqrt(a[i])
    elif op == Op.exp:
        for i in range(count):
            out[i] = exp(a[i])
    elif op == Op.log:
        for i in range(count):
            out[i] = log(a[i])
    elif op == Op.power:
        pow_into(out, a, b, count)
    else:
        sine_into(out, a, count, np.int64(op == Op.cos))


@kernel
def _library(op: int, out: Span, a: Span, b: Span, count: int) -> None:
    for i in range(count):
        x = a[i]
        if op == Op.rint:
            x = np.rint(x)
        elif op == Op.mod:
            x = np.mod(x, b[i])
        elif op == Op.floor_divide:
            x = np.floor_divide(x, b[i])
        elif op == Op.tan:
            x = np.tan(x)
        elif op == Op.arcsin:
            x = np.arcsin(x)
        elif op == Op.arccos:
            x = np.arccos(x)
        elif op == Op.arctan:
            x = np.arctan(x)
        elif op == Op.arctan2:
            x = np.arctan2(x, b[i])
        elif op == Op.sinh:
            x = np.sinh(x)
        elif op == Op.cosh:
            x = np.cosh(x)
        elif op == Op.tanh:
            x = np.tanh(x)
        elif op == Op.arcsinh:
            x = np.arcsinh(x)
        elif op == Op.arccosh:
            x = np.arccosh(x)
        elif op == Op.arctanh:
            x = np.arctanh(x)
        elif op == Op.log2:
            x = np.log2(x)
        elif op == Op.log10:
            x = np.log10(x)
        elif op == Op.log1p:
            x = np.log1p(x)
        elif op == Op.expm1:
            x = np.expm1(x)
        else:
            x = np.hypot(x, b[i])
        out[i] = x


@kernel
def _load(out: Span, values: Span, size: int, width: int, used: int, lanes: int) -> None:
    """Spare lanes repeat the last row."""
    if lanes == 1:
        for cell in range(size):
            out[cell] = values[cell]
        return
    tiled = used // VECTOR * VECTOR if size >= VECTOR else 0
    for lane in range(0, tiled, VECTOR):
        for start in range(0, size, VECTOR):
            cell = min(start, size - VECTOR)
            transpose_tile(pointer(out, cell * lanes + lane), lanes, pointer(values, lane * width + cell), width)
    for lane in range(tiled, lanes):
        row = pointer(values, min(lane, used - 1) * width)
        for cell in range(size):
            out[cell * lanes + lane] = row[cell]


@kernel
def _lay_out(out: Span, constants: Span, size: int, stride: int, lanes: int) -> None:
    if stride == 0:
        for i in range(size * lanes):
            out[i] = constants[0]
    elif lanes == 1:
        for cell in range(size):
            out[cell] = constants[cell]
    else:
        for cell in range(size):
            constant = constants[cell]
            for lane in range(lanes):
                out[cell * lanes + lane] = constant


@kernel
def _copy(op: int, out: Span, cells: Span, sources: Span, size: int, q: int, lanes: int) -> None:
    if op == Op.GATHER and lanes == 1:
        for cell in range(size):
            out[cell] = cells[sources[cell]]
    else:
        for run in range(q if op == Op.JOIN else size):
            source, count = pointer(cells, sources[run] * lanes), sources[q + run] * lanes if op == Op.JOIN else lanes
            for i in range(count):
                out[i] = source[i]
            out = pointer(out, count)


@kernel
def _check(out: Span, a: Span, size: int, length: int, stride: int, lanes: int) -> None:
    any_bad = 0
    for i in range(size * lanes):
        position = a[i] + length if a[i] < 0.0 else a[i]
        good = (position >= 0.0) & (position < length) & (a[i] == np.floor(a[i]))
        any_bad |= not good
        out[i] = position * stride if good else 0.0
    for lane in range(lanes):
        out[size * lanes + lane] = 0.0
    if any_bad:
        for i in range(size * lanes):
            if not (-length <= a[i] < length and a[i] == np.floor(a[i])):
                out[size * lanes + i % lanes] = 1.0


@kernel
def _take(out: Span, a: Span, b: Span, source: Span, in_lanes: bool, shape: tuple[int, int], lanes: int) -> None:
    rows, columns = shape
    if lanes == 1:
        for i in range(rows):
            row = pointer(source, np.int64(a[i]))
            for j in range(columns):
                out[i * columns + j] = row[np.int64(b[j])]
        return
    stride = lanes if in_lanes else 1
    for lane in range(lanes):
        for i in range(rows):
            row = pointer(source, np.int64(a[i * lanes + lane]) * stride + (lane if in_lanes else 0))
            for j in range(columns):
                out[(i * columns + j) * lanes + lane] = row[np.int64(b[j * lanes + lane]) * stride]


@kernel
def _matmul(out: Span, a: Span, matrix: Span, size: int, terms: int, lanes: int) -> None:
    for i in range(size * lanes):
        out[i] = 0.0
    for k in range(terms):
        row, factors = pointer(matrix, k * size), pointer(a, k * lanes)
        if lanes == 1:
            factor = factors[0]
            for i in range(size):
                out[i] = fma(factor, row[i], out[i])
        else:
            for i in range(size):
                total, entry = pointer(out, i * lanes), row[i]
                for lane in range(lanes):
                    total[lane] = fma(factors[lane], entry, total[lane])


@kernel
def _argsort(out: Span, a: Span, rows: int, length: int, lanes: int) -> None:
    """Shell's sort. Ties are ordered by position, which makes it stable."""
    for task in range(rows * lanes):
        start = task // lanes * length * lanes + task % lanes
        order, keys = pointer(out, start), pointer(a, start)
        for i in range(length):
            order[i * lanes] = i
        gap = length
        while gap > 1:
            gap = 1 if gap < 12 else (gap * 5 // 14) | 1
            for i in range(gap, length):
                moving, place = order[i * lanes], i
                key = keys[np.int64(moving) * lanes]
                while place >= gap:
                    earlier = order[(place - gap) * lanes]
                    other = keys[np.int64(earlier) * lanes]
                    tied = other == key or (other != other and key != key)
                    if earlier < moving if tied else (other < key or key != key):
                        break
                    order[place * lanes] = earlier
                    place -= gap
                order[place * lanes] = moving


@inlined
def _store(results: Span, scores: Scores, first: int, used: int, lanes: int) -> None:
    """The results are the objectives and then the excesses, for the rows from `first`."""
    count, limits = scores.objectives.shape[1], scores.excess.shape[1]
    objectives, violation = pointer(scores.objectives, first * count), pointer(scores.violation, first)
    excess = pointer(scores.excess, first * limits)
    if count == 1 and limits == 0:
        for lane in range(used):
            score = results[lane]
            objectives[lane] = score if abs(score) < np.inf else np.inf
            violation[lane] = 0.0 if abs(score) < np.inf else np.inf
        return
    for lane in range(used):
        total = 0.0
        for j in range(count):
            score = objectives[lane * count + j] = results[j * lanes + lane]
            total += score - score  # NaN unless the score is finite
        for j in range(limits):
            over = results[(count + j) * lanes + lane]
            excess[lane * limits + j] = _AMPLE_SLACK if over == -np.inf else over
            total += 0.0 if over <= 0.0 else over
        violation[lane] = total if total < np.inf else np.inf
        if not total < np.inf:
            for j in range(count):
                objectives[lane * count + j] = np.inf
            for j in range(limits):
                excess[lane * limits + j] = np.inf
