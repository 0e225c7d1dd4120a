"""Bits, choices and permutations."""

from typing import Any

import numpy as np

from islands.core.arrays import Floats
from islands.errors import unknown
from islands.space.variable import Variable
from islands.spec.variables import BitSpec, ChoiceSpec, PermutationSpec


class Bit(Variable):
    kind = "bit"

    def __init__(self, spec: BitSpec) -> None:
        self.shape = (spec.size,) if spec.size else ()
        self.low, self.high = np.zeros(spec.size or 1), np.ones(spec.size or 1)

    def encode(self, value: Any) -> Floats:
        elements = self._elements(value)
        if any(element not in (0, 1) for element in elements):
            raise ValueError("bits should be 0 or 1")
        return np.array(elements, np.float64)

    def arguments(self, values: Floats) -> np.ndarray:
        return values.astype(np.int64).reshape(len(values), *self.shape)


class Choice(Variable):
    """A gene is an option's position. So is its value, unless all options are numbers: then it is the number."""

    kind = "choice"

    def __init__(self, spec: ChoiceSpec) -> None:
        self.options = spec.options
        self.shape = (spec.size,) if spec.size else ()
        self.low, self.high = np.zeros(spec.size or 1), np.full(spec.size or 1, len(spec.options) - 1.0)
        self.numeric = all(isinstance(option, int | float) for option in spec.options)
        self.direct = not self.numeric
        self._values = np.array(spec.options if self.numeric else range(len(spec.options)), np.float64)
        self._order = self._values.argsort()
        self._typed = np.array(spec.options, None if len(set(map(type, spec.options))) == 1 else object)

    def decode(self, genes: Floats) -> Floats:
        return self._values[genes.astype(np.int64)]

    def encode(self, value: Any) -> Floats:
        elements = self._elements(value)
        for element in elements:
            if element not in self.options:
                raise ValueError(unknown("option", element, map(str, self.options)))
        return np.array([self.options.index(element) for element in elements], np.float64)

    def arguments(self, values: Floats) -> np.ndarray:
        positions = self._order[self._values.searchsorted(values, sorter=self._order)]
        return self._typed[positions].reshape(len(values), *self.shape)


class Permutation(Variable):
    """The genes are always a true permutation of size * repeat labels, and label k stands for item k // repeat."""

    kind = "permutation"

    def __init__(self, spec: PermutationSpec) -> None:
        self.size, self.repeat = spec.size, spec.repeat
        length = spec.size * spec.repeat
        self.shape = (length,)
        self.low, self.high = np.zeros(length), np.full(length, length - 1.0)
        self.direct = spec.repeat == 1

    def decode(self, genes: Floats) -> Floats:
        return genes if self.direct else np.floor(genes / self.repeat)

    def encode(self, value: Any) -> Floats:
        items = self._elements(value)
        expected = [label // self.repeat for label in range(len(items))]
        if not all(isinstance(item, int | float) for item in items) or sorted(items) != expected:
            times = "once" if self.repeat == 1 else f"{self.repeat} times"
            raise ValueError(f"should hold each number from 0 to {self.size - 1} exactly {times}")
        return np.argsort(items, kind="stable").argsort().astype(np.float64)

    def arguments(self, values: Floats) -> np.ndarray:
        return values.astype(np.int64)
