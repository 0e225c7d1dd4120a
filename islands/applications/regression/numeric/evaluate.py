"""A flat formula's values and derivatives, each node one vectorised loop over a block of rows.

`columns` is (2, inputs, rows): the inputs and the logarithms of their magnitudes. `work` is (PLANES, nodes, rows):

INNER     a term's product before its coefficient, or the sum inside a factor; row 0 is the prediction
BASE      what a factor raises to its exponent
OUT       a factor's value
ADJOINT   the prediction's derivative by a factor's INNER, or by its column
JACOBIAN  the prediction's derivative by each fitted number, in the order of `slots`
"""

import numpy as np

from islands.applications.regression.formula.tree import COS, EXP, GROUP, KIND, LOG, NUMBER, SIN, TANH, TERM, after
from islands.applications.regression.numeric.algebra import add_scaled, fill, multiply, set_product, set_scaled
from islands.core.arrays import Bools, Floats, Ints
from islands.kernels.decorators import inlined, kernel
from islands.kernels.elementary import exp, log, sine_into

PLANES = 5
INNER, BASE, OUT, ADJOINT, JACOBIAN = range(PLANES)


@kernel
def log_magnitudes(out: Floats, values: Floats) -> None:
    """Zero at zero, where it only ever multiplies a power that vanishes."""
    for n in range(len(out)):
        out[n] = log(abs(values[n]) if values[n] != 0.0 else 1.0)


@kernel
def _apply(kind: int, out: Floats, values: Floats) -> None:
    if kind in (SIN, COS):
        sine_into(out, values, len(out), np.int64(kind == COS))
    elif kind == EXP:
        for n in range(len(out)):
            out[n] = exp(values[n])
    elif kind == LOG:
        for n in range(len(out)):
            out[n] = log(values[n])
    elif kind == TANH:
        for n in range(len(out)):
            out[n] = 1.0 - 2.0 / (exp(2.0 * values[n]) + 1.0)
    else:
        for n in range(len(out)):
            out[n] = abs(values[n])


@kernel
def _times_slope(kind: int, out: Floats, inner: Floats, base: Floats, spare: Floats) -> None:
    if kind in (SIN, COS):
        _apply(SIN + COS - kind, spare, inner)
        sign = 1.0 if kind == SIN else -1.0
        for n in range(len(out)):
            out[n] *= sign * spare[n]
    elif kind == EXP:
        multiply(out, base)
    elif kind == LOG:
        for n in range(len(out)):
            out[n] /= inner[n]
    elif kind == TANH:
        for n in range(len(out)):
            out[n] *= 1.0 - base[n] * base[n]
    else:
        for n in range(len(out)):
            out[n] = -out[n] if inner[n] < 0.0 else out[n]


@inlined
def _is_quick(exponent: float) -> bool:
    return (2.0 * exponent) % 1.0 == 0.0 and abs(exponent) <= 8.0


@kernel
def _raise(out: Floats, base: Floats, logs: Floats, exponent: float) -> None:
    """`logs` is read only for exponents that are not quick."""
    if not _is_quick(exponent):
        at_zero = 0.0 if exponent > 0.0 else np.inf
        sign = 1.0 - 2.0 * (exponent % 2.0) if exponent % 1.0 == 0.0 else np.nan
        for n in range(len(out)):
            out[n] = exp(exponent * logs[n]) * (1.0 if base[n] > 0.0 else at_zero if base[n] == 0.0 else sign)
        return
    times = int(abs(exponent))
    if times != abs(exponent):
        for n in range(len(out)):
            out[n] = np.sqrt(base[n])
    elif times:
        set_scaled(out, 1.0, base)
        times -= 1
    else:
        fill(out, 1.0)
    for _ in range(times):
        multiply(out, base)
    if exponent < 0.0:
        for n in range(len(out)):
            out[n] = 1.0 / out[n]


@kernel
def base_of(nodes: Floats, row: int, columns: Floats, work: Floats) -> Floats:
    kind = int(nodes[row, KIND])
    return columns[0, kind] if kind >= 0 else work[INNER if kind == GROUP else BASE, row]


@kernel
def forward(nodes: Floats, stale: Bools, columns: Floats, work: Floats) -> None:
    """Computes the nodes marked `stale`; the others keep their values from the last call."""
    for row in range(len(nodes) - 1, -1, -1):
        if not stale[row]:
            continue
        kind, exponent, end = int(nodes[row, KIND]), nodes[row, NUMBER], after(nodes, row)
        inner, child = work[INNER, row], row + 1
        if kind >= 0:
            _raise(work[OUT, row], columns[0, kind], columns[1, kind], exponent)
        elif kind == TERM:
            if child < end:
                set_scaled(inner, 1.0, work[OUT, child])
                child = after(nodes, child)
            else:
                fill(inner, 1.0)
            while child < end:
                multiply(inner, work[OUT, child])
                child = after(nodes, child)
        else:
            fill(inner, 0.0)
            while child < end:
                add_scaled(inner, nodes[child, NUMBER], work[INNER, child])
                child = after(nodes, child)
            base, logs = base_of(nodes, row, columns, work), work[ADJOINT, row]
            if kind != GROUP:
                _apply(kind, base, inner)
            if not _is_quick(exponent):
                log_magnitudes(logs, base)
            if row:
                _raise(work[OUT, row], base, logs, exponent)


@kernel
def backward(nodes: Floats, slots: Ints, wanted: Bools, columns: Floats, work: Floats) -> None:
    """After `forward`, fills JACOBIAN for the rows that have a slot, and ADJOINT for the factors `wanted`."""
    fill(work[ADJOINT, 0], 1.0)
    for row in range(len(nodes)):
        if nodes[row, KIND] == TERM or not wanted[row]:
            continue
        term = row + 1
        while term < after(nodes, row):
            if slots[term] >= 0:
                set_product(work[JACOBIAN, slots[term]], work[ADJOINT, row], work[INNER, term])
            factor = term + 1
            while factor < after(nodes, term):
                if slots[factor] >= 0:
                    _by_exponent(nodes, row, term, factor, work[JACOBIAN, slots[factor]], columns, work)
                if wanted[factor]:
                    _by_inner(nodes, row, term, factor, columns, work)
                factor = after(nodes, factor)
            term = after(nodes, term)


@kernel
def _by_exponent(nodes: Floats, row: int, term: int, factor: int, out: Floats, columns: Floats, work: Floats) -> None:
    kind = int(nodes[factor, KIND])
    if kind >= 0:
        set_scaled(out, 1.0, columns[1, kind])
    else:
        log_magnitudes(out, base_of(nodes, factor, columns, work))
    coefficient, adjoint, product = nodes[term, NUMBER], work[ADJOINT, row], work[INNER, term]
    for n in range(len(out)):
        out[n] *= coefficient * adjoint[n] * product[n]


@kernel
def _by_inner(nodes: Floats, row: int, term: int, factor: int, columns: Floats, work: Floats) -> None:
    kind, exponent, out = int(nodes[factor, KIND]), nodes[factor, NUMBER], work[ADJOINT, factor]
    set_scaled(out, nodes[term, NUMBER] * exponent, work[ADJOINT, row])
    other = term + 1
    while other < after(nodes, term):
        if other != factor:
            multiply(out, work[OUT, other])
        other = after(nodes, other)
    base, value = base_of(nodes, factor, columns, work), work[OUT, factor]
    if exponent != 1.0:
        for n in range(len(out)):
            out[n] *= value[n] / (base[n] if base[n] != 0.0 else 1.0)
    if kind < GROUP:
        _times_slope(kind, out, work[INNER, factor], base, work[ADJOINT, term])
