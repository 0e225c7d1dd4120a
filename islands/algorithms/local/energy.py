"""What annealing minimises, the objective plus a price on each excess, and the model that predicts its changes.

The model is additive in the features of moves.py. A feature's row holds how well it is known, from 0 to 1, and then
a weight for each channel: the objective and each constraint, or the energy alone when constraints are many.
"""

from islands.core.arrays import Floats, Ints
from islands.kernels.decorators import inlined, kernel

# A column's statistics: the total and number of its changes, the weight of its penalty, and the resulting price.
CHANGE, CHANGES, WEIGHT, PRICE = range(4)

_MOST_KNOWN = 0.95


@inlined
def energy_of(values: Floats, columns: Floats) -> float:
    """`values` is the objective followed by the excesses."""
    energy = values[0]
    for column in range(1, len(values)):
        energy += columns[column, PRICE] * max(values[column], 0.0)
    return energy


@kernel
def violation_of(values: Floats) -> float:
    violation = 0.0
    for column in range(1, len(values)):
        violation += max(values[column], 0.0)
    return violation


@kernel
def reweigh(columns: Floats, values: Floats, progressed: bool, rate: float) -> None:
    """Penalties rise while a walker is stuck outside and fall while it is inside, so that it follows boundaries."""
    feasible = violation_of(values) == 0
    for column in range(1, len(values)):
        if feasible:
            columns[column, WEIGHT] = max(columns[column, WEIGHT] / (1 + rate), 1e-3)
        elif values[column] > 0 and not progressed:
            columns[column, WEIGHT] = min(columns[column, WEIGHT] * (1 + rate), 1e9)


@kernel
def set_prices(columns: Floats) -> None:
    """A weight of 1 prices a constraint's mean change like the objective's."""
    unit = columns[0, CHANGE] / columns[0, CHANGES] if columns[0, CHANGES] else 1.0
    for column in range(1, len(columns)):
        scale = columns[column, CHANGE] / columns[column, CHANGES] if columns[column, CHANGES] else 1.0
        columns[column, PRICE] = columns[column, WEIGHT] * unit / scale


@inlined
def doubt_of(model: Floats, found: Ints, count: int) -> float:
    doubt = 0.0
    for k in range(count):
        doubt += 1.0 - model[found[k] & (len(model) - 1), 0]
    return doubt


@inlined
def _predict(model: Floats, found: Ints, count: int, channel: int) -> float:
    change, mask = 0.0, len(model) - 1
    for k in range(0, count, 2):
        change += model[found[k] & mask, 1 + channel] - model[found[k + 1] & mask, 1 + channel]
    return change


@inlined
def predict_energy(model: Floats, found: Ints, count: int, values: Floats, columns: Floats) -> float:
    change = _predict(model, found, count, 0)
    for column in range(1, model.shape[1] - 1):
        excess = values[column] + _predict(model, found, count, column)
        change += columns[column, PRICE] * (max(excess, 0.0) - max(values[column], 0.0))
    return change


@kernel
def learn(model: Floats, found: Ints, count: int, new: Floats, old: Floats, change: float) -> None:
    """One step of a Kalman filter that keeps no covariances."""
    doubt, mask = doubt_of(model, found, count), len(model) - 1
    for channel in range(model.shape[1] - 1):
        seen = change if model.shape[1] == 2 else new[channel] - old[channel]
        error = (seen - _predict(model, found, count, channel)) / doubt
        for k in range(count if abs(error) < 1e300 else 0):
            model[found[k] & mask, 1 + channel] += (1.0 - model[found[k] & mask, 0]) * (-error if k & 1 else error)
    for k in range(count):
        unknown = 1.0 - model[found[k] & mask, 0]
        model[found[k] & mask, 0] = min(1.0 - unknown * (1.0 - min(unknown / doubt, 1.0)), _MOST_KNOWN)
