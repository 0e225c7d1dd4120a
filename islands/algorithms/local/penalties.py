"""What annealing minimises: the objective plus an adaptive penalty on each excess (Gendreau, Hertz and Laporte, 1994).
And the model that predicts how a move changes that.

The model is additive in the features of moves.py. A feature's row holds how well it is known, from 0 to 1, and then
a weight for each channel: the objective and each constraint, or the energy alone when constraints are many.
"""

from islands.core.arrays import Floats, Ints
from islands.kernels.decorators import inlined_no_refcount

# The table of penalties has a row for the objective and one for each constraint: the total and number of its changes,
# its weight, and the resulting price.
CHANGE, CHANGES, WEIGHT, PRICE = range(4)

# These are tuned.
_MOST_KNOWN = 0.95
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-3, 1e9


@inlined_no_refcount
def energy_of(values: Floats, penalties: Floats) -> float:
    """`values` is the objective followed by the excesses."""
    energy = values[0]
    for column in range(1, len(values)):
        energy += penalties[column, PRICE] * max(values[column], 0.0)
    return energy


@inlined_no_refcount
def violation_of(values: Floats) -> float:
    violation = 0.0
    for column in range(1, len(values)):
        violation += max(values[column], 0.0)
    return violation


@inlined_no_refcount
def reweigh(penalties: Floats, values: Floats, progressed: bool, rate: float) -> None:
    """Penalties rise while a chain is stuck outside and fall while it is inside, so that it follows boundaries."""
    feasible = violation_of(values) == 0
    for column in range(1, len(values)):
        if feasible:
            penalties[column, WEIGHT] = max(penalties[column, WEIGHT] / (1 + rate), _LEAST_WEIGHT)
        elif values[column] > 0 and not progressed:
            penalties[column, WEIGHT] = min(penalties[column, WEIGHT] * (1 + rate), _MOST_WEIGHT)


@inlined_no_refcount
def set_prices(penalties: Floats) -> None:
    """A weight of 1 prices a constraint's mean change like the objective's."""
    unit = penalties[0, CHANGE] / penalties[0, CHANGES] if penalties[0, CHANGES] else 1.0
    for column in range(1, len(penalties)):
        scale = penalties[column, CHANGE] / penalties[column, CHANGES] if penalties[column, CHANGES] else 1.0
        penalties[column, PRICE] = penalties[column, WEIGHT] * unit / scale


@inlined_no_refcount
def variance_of(model: Floats, found: Ints, count: int) -> float:
    variance = 0.0
    for k in range(count):
        variance += 1.0 - model[found[k] & (len(model) - 1), 0]
    return variance


@inlined_no_refcount
def _predict(model: Floats, found: Ints, count: int, channel: int) -> float:
    change, mask = 0.0, len(model) - 1
    for k in range(0, count, 2):
        change += model[found[k] & mask, 1 + channel] - model[found[k + 1] & mask, 1 + channel]
    return change


@inlined_no_refcount
def predict_energy(model: Floats, found: Ints, count: int, values: Floats, penalties: Floats) -> float:
    change = _predict(model, found, count, 0)
    for column in range(1, model.shape[1] - 1):
        excess = values[column] + _predict(model, found, count, column)
        change += penalties[column, PRICE] * (max(excess, 0.0) - max(values[column], 0.0))
    return change


@inlined_no_refcount
def learn(model: Floats, found: Ints, count: int, new: Floats, old: Floats, change: float) -> None:
    """One step of a Kalman filter that keeps no covariances."""
    variance, mask = variance_of(model, found, count), len(model) - 1
    for channel in range(model.shape[1] - 1):
        seen = change if model.shape[1] == 2 else new[channel] - old[channel]
        error = (seen - _predict(model, found, count, channel)) / variance
        for k in range(count if abs(error) < 1e300 else 0):
            model[found[k] & mask, 1 + channel] += (1.0 - model[found[k] & mask, 0]) * (-error if k & 1 else error)
    for k in range(count):
        unknown = 1.0 - model[found[k] & mask, 0]
        model[found[k] & mask, 0] = min(1.0 - unknown * (1.0 - min(unknown / variance, 1.0)), _MOST_KNOWN)
