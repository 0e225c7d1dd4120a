"""Real and whole numbers: plain, on a log scale, in steps, or as bit strings."""

from decimal import Decimal
from typing import Any

import numpy as np

from islands.core.arrays import Floats
from islands.space.variable import Variable
from islands.spec.variables import IntSpec, RealSpec

DEFAULT_BITS = 16


class Number(Variable):
    def __init__(self, spec: RealSpec | IntSpec) -> None:
        self.spec = spec
        self.whole = spec.type == "int"
        self.shape = (spec.size,) if spec.size else ()
        self.least = np.full(spec.size or 1, spec.low, np.float64)
        self.greatest = np.full(spec.size or 1, spec.high, np.float64)
        self.direct = not (spec.log or spec.step)
        self.kind = "int" if spec.step or (self.whole and not spec.log) else "real"
        self.low, self.high = self.least, self.greatest
        # exp(log(x)) is not always x, yet bounds and initial solutions must be evaluated exactly as given.
        self._exact: dict[float, float] = {}
        if spec.log and self.whole:
            self.low, self.high = np.log(self.least - 0.499), np.log(self.greatest + 0.499)
        elif spec.log:
            self.low, self.high = self._pinned_log(self.least), self._pinned_log(self.greatest)
        elif spec.step:
            self.low, self.high = np.zeros_like(self.least), np.floor((self.greatest - self.least) / spec.step + 1e-9)
            self._decimals = max(_decimals(number) for number in {spec.step, *self.least.tolist()})

    def decode(self, genes: Floats) -> Floats:
        if self.spec.step:
            values = self.least + genes * self.spec.step
            if self._decimals <= 15:  # so that three steps of 0.1 are 0.3
                values = values.round(self._decimals)
        elif self.spec.log and self.whole:
            values = np.exp(genes).round()
        elif self.spec.log:
            values = np.exp(genes)
            pinned = np.isin(genes, list(self._exact))
            values[pinned] = [self._exact[gene] for gene in genes[pinned].tolist()]
        else:
            return genes
        return values.clip(self.least, self.greatest)

    def encode(self, value: Any) -> Floats:
        elements = self._elements(value)
        for element, low, high in zip(elements, self.least.tolist(), self.greatest.tolist(), strict=True):
            if isinstance(element, bool) or not isinstance(element, int | float) or not low <= element <= high:
                raise ValueError(f"should be a number from {low:g} to {high:g}, not {element!r:.40}")
            if self.whole and element % 1:
                raise ValueError(f"should be a whole number, not {element!r}")
        values = np.array(elements, np.float64)
        if self.spec.log:
            return np.log(values) if self.whole else self._pinned_log(values)
        if not self.spec.step:
            return values
        genes = ((values - self.least) / self.spec.step).round().clip(0, self.high)
        _require_close(values, self.decode(genes), self.spec.step)
        return genes

    def arguments(self, values: Floats) -> np.ndarray:
        return values.astype(np.int64 if self.whole else np.float64).reshape(len(values), *self.shape)

    def _pinned_log(self, values: Floats) -> Floats:
        genes = np.log(values)
        self._exact.update(zip(genes.tolist(), values.tolist(), strict=True))
        return genes


class EncodedNumber(Variable):
    """A number as a field of bits, most significant first, whose levels are spread evenly from low to high."""

    kind = "bit"
    direct = False

    def __init__(self, spec: RealSpec | IntSpec) -> None:
        self.number = Number(spec)
        self.shape = self.number.shape
        self.gray = spec.encoding == "gray"
        self._span = self.number.high - self.number.low
        enough = max(int(self._span.max()).bit_length(), 1) if self.number.kind == "int" else DEFAULT_BITS
        self.bits = spec.bits or min(enough, 52)
        self._top = 2.0**self.bits - 1
        self._weights = 2.0 ** np.arange(self.bits - 1, -1, -1)
        self.low = np.zeros(len(self._span) * self.bits)
        self.high = self.low + 1

    def decode(self, genes: Floats) -> Floats:
        digits = genes.reshape(len(genes), len(self._span), self.bits)
        if self.gray:
            digits = digits.cumsum(axis=2) % 2
        point = self.number.low + digits @ self._weights / self._top * self._span
        return self.number.decode(point.round() if self.number.kind == "int" else point.clip(max=self.number.high))

    def encode(self, value: Any) -> Floats:
        point = self.number.encode(value)
        share = (point - self.number.low) / np.where(self._span > 0, self._span, 1)
        level = (share * self._top).round().astype(np.int64)
        if self.gray:
            level ^= level >> 1
        genes = (level[:, None] // self._weights % 2).reshape(-1)
        wanted = self.number.decode(point[None])[0]
        _require_close(wanted, self.decode(genes[None])[0], float(np.abs(wanted).max()) * 1e-6)
        return genes

    def arguments(self, values: Floats) -> np.ndarray:
        return self.number.arguments(values)


def _decimals(number: float) -> int:
    return max(0, -int(Decimal(repr(number)).as_tuple().exponent))


def _require_close(wanted: Floats, nearest: Floats, spacing: float) -> None:
    for given, allowed in zip(wanted.tolist(), nearest.tolist(), strict=True):
        if abs(given - allowed) > 1e-6 * spacing:
            raise ValueError(f"{given!r} is not one of this variable's values; the nearest is {allowed!r}")
