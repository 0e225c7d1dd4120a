"""Drops parts and rounds numbers where the data hardly notice, moving the other numbers to make up for it
(Hassibi and Stork's optimal brain surgeon, 1993). `inverse` comes from `linearise`, and is used up.
"""

import numpy as np

from islands.applications.regression.formula.tree import KIND, NUMBER, TERM, after, exponent_size, sizes
from islands.core.arrays import Floats, Ints
from islands.kernels.decorators import kernel

ODD_EXPONENT = 2  # what selection charges, in units of size, for an exponent that is no multiple of a half


@kernel
def _eliminate(inverse: Floats, slot: int) -> None:
    pivot = inverse[slot, slot]
    for i in range(len(inverse)):
        if i != slot and pivot > 0.0:
            share = inverse[i, slot] / pivot
            for j in range(len(inverse)):
                inverse[i, j] -= share * inverse[slot, j]
    for i in range(len(inverse)):
        inverse[i, slot] = inverse[slot, i] = 0.0


@kernel
def _pin(nodes: Floats, slots: Ints, inverse: Floats, row: int, value: float) -> None:
    slot = slots[row]
    pull = (value - nodes[row, NUMBER]) / inverse[slot, slot]
    for other in range(len(nodes)):
        if slots[other] >= 0:
            nodes[other, NUMBER] += pull * inverse[slots[other], slot]
    nodes[row, NUMBER] = value
    _eliminate(inverse, slot)


@kernel
def _removal_cost(nodes: Floats, slots: Ints, inverse: Floats, row: int) -> float:
    """The rise in squared error when a subtree goes, whose own numbers can then make up for nothing."""
    first, count = slots[row], 0
    for inside in range(row, after(nodes, row)):
        count += slots[inside] >= 0
    block = np.empty((count, count))
    for i in range(count):
        for j in range(count):
            block[i, j] = inverse[first + i, first + j]
    for i in range(1, count):
        _eliminate(block, i)
    return nodes[row, NUMBER] ** 2 / block[0, 0] if block[0, 0] > 0.0 else np.inf


@kernel
def prune(nodes: Floats, slots: Ints, inverse: Floats, error: float, price: float, max_size: int) -> bool:
    """Makes the changes that raise log(error) by less than `price` for each unit of size saved, cheapest first, and
    more until the size fits. Parts to be dropped get the number zero. Returns whether anything changed."""
    changed = False
    while True:
        counts = sizes(nodes)
        best_rate, best_row, best_value, best_cost = np.inf, -1, 0.0, 0.0
        next_outer = 1
        for row in range(1, len(nodes)):
            outer = row == next_outer
            next_outer = after(nodes, row) if outer else next_outer
            slot, number = slots[row], nodes[row, NUMBER]
            if slot < 0 or not inverse[slot, slot] > 0.0:
                continue
            for option in range(2):
                if option == 0:
                    value, saving, cost = 0.0, counts[row] + 1, _removal_cost(nodes, slots, inverse, row)
                else:
                    if nodes[row, KIND] == TERM:
                        value, saving = (1.0 if number > 0.0 else -1.0), 2
                        if outer or not 0.5 < abs(number) < 2.0:
                            continue
                    else:
                        value = np.rint(2.0 * number) / 2.0
                        saving = ODD_EXPONENT + 2 - exponent_size(value)
                    cost = (number - value) ** 2 / inverse[slot, slot]
                rate = np.log1p(cost / error) / saving
                if rate < best_rate and (option == 0 or value != 0.0):
                    best_rate, best_row, best_value, best_cost = rate, row, value, cost
        if best_row < 0 or (best_rate >= price and counts[0] <= max_size):
            return changed
        if best_value == 0.0:
            for inside in range(best_row + 1, after(nodes, best_row)):
                if slots[inside] >= 0:
                    _eliminate(inverse, slots[inside])
        _pin(nodes, slots, inverse, best_row, best_value)
        error, changed = error + best_cost, True


@kernel
def shorten(nodes: Floats, slots: Ints, inverse: Floats, allowance: float) -> None:
    """Gives each number the fewest digits that raise the squared error by no more than `allowance`."""
    for row in range(len(nodes) - 1, 0, -1):
        slot, number = slots[row], nodes[row, NUMBER]
        if slot < 0 or not inverse[slot, slot] > 0.0 or not 0.0 < abs(number) < np.inf:
            continue
        magnitude = int(np.floor(np.log10(abs(number))))
        value = number
        for places in range(-magnitude, 15 - magnitude):
            power = 10.0 ** abs(places)
            value = np.rint(number * power) / power if places > 0 else np.rint(number / power) * power
            if (value - number) ** 2 <= allowance * inverse[slot, slot]:
                break
        _pin(nodes, slots, inverse, row, value)
