"""The rows that formulas are fitted on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from islands.applications.regression.data import Data
from islands.core.arrays import Floats

_MARGIN = 0.03  # of an input's range: new rows reach a little past the old ones, or to a next level if there are few
_PROBES = 256
_JITTER = 0.05  # of an input's distinct values


@dataclass(frozen=True)
class Sample:
    columns: Floats  # as islands.applications.regression.numeric.evaluate takes them
    target: Floats
    probes: Floats  # in the form of `columns`: made-up rows near the real ones, which stand for rows yet to come
    box: Floats  # (inputs, 2): where formulas must be finite, from all rows of the table
    varying: list[int]  # the inputs that are not constant

    @cached_property
    def variance(self) -> float:
        return float(self.target.var())

    @cached_property
    def floor(self) -> float:
        """Mean squared errors below this are all rounding."""
        return max(1e-27 * float(np.square(self.target).mean()), 1e-300)

    def with_target(self, target: Floats) -> "Sample":
        return replace(self, target=target)

    @staticmethod
    def of(data: Data, most_rows: int) -> "Sample":
        rows = data.spread_rows(most_rows)
        inputs, target = data.inputs[:, rows], np.ascontiguousarray(data.target[rows])
        low, high = data.inputs.min(axis=1), data.inputs.max(axis=1)
        levels = np.array([len(np.unique(values)) for values in inputs])
        margin = (high - low) * np.maximum(_MARGIN, 1 / np.maximum(levels - 1, 2))
        # An input that never changes sign is taken to keep it.
        box = np.column_stack(
            [
                np.where(low >= 0, np.maximum(low - margin, low / 2), low - margin),
                np.where(high <= 0, np.minimum(high + margin, high / 2), high + margin),
            ]
        )
        probes, varying = _probes(inputs, box), np.flatnonzero(low < high).tolist()
        return Sample(_with_logs(inputs), target, _with_logs(probes), box, varying)


def _with_logs(inputs: Floats) -> Floats:
    return np.ascontiguousarray([inputs, np.log(np.where(inputs == 0, 1.0, np.abs(inputs)))])


def _probes(inputs: Floats, box: Floats) -> Floats:
    """Moves rows by rank, so that skewed inputs stay skewed. The rows with an extreme value are always among them."""
    rng, rows = np.random.default_rng(0), inputs.shape[1]
    chosen = np.concatenate([inputs.argmin(axis=1), inputs.argmax(axis=1)])[: _PROBES // 4]
    chosen = np.concatenate([chosen, rng.integers(rows, size=_PROBES - len(chosen))])
    probes = []
    for values, (low, high) in zip(inputs, box, strict=True):
        levels = np.concatenate([[low], np.unique(values), [high]])
        spread = max(_JITTER * (len(levels) - 2), 0.5)
        ranks = np.searchsorted(levels[1:-1], values[chosen]) + 1 + rng.normal(0, spread, _PROBES)
        probes.append(np.interp(ranks, np.arange(len(levels)), levels))
    return np.array(probes)
