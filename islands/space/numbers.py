"""Real and whole numbers: plain, on a log scale, in steps, focused on a guess, or as bit strings."""

from typing import Any

import numpy as np

from islands.core.arrays import Floats
from islands.space.variable import Variable
from islands.spec.variables import IntSpec, RealSpec, decimals

DEFAULT_BITS = 16


class _Pins:
    """exp(log(x)) is not always x, yet bounds and initial solutions must be evaluated exactly as given."""

    def __init__(self) -> None:
        self._exact: dict[float, float] = {}
        self._table: Floats | None = None

    def add(self, keys: Floats, exact: Floats) -> None:
        self._exact.update(zip(keys.tolist(), exact.tolist(), strict=True))
        self._table = None

    def apply(self, keys: Floats, rough: Floats) -> Floats:
        if self._table is None:
            self._table = np.array(sorted(self._exact.items())).T.copy()
        known, exact = self._table
        places = known[:-1].searchsorted(keys)
        return np.where(known[places] == keys, exact[places], rough)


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
        self._pins = _Pins()
        if spec.log and self.whole:
            self.low, self.high = np.log(self.least - 0.499), np.log(self.greatest + 0.499)
        elif spec.log:
            self.low, self.high = self._pinned_log(self.least), self._pinned_log(self.greatest)
        elif spec.step:
            self.low, self.high = np.zeros_like(self.least), np.floor((self.greatest - self.least) / spec.step + 1e-9)
            self._decimals = max(decimals(number) for number in {spec.step, *self.least.tolist()})

    def decode(self, genes: Floats) -> Floats:
        if self.spec.step:
            values = self.least + genes * self.spec.step
            if self._decimals <= 15:  # so that three steps of 0.1 are 0.3
                values = values.round(self._decimals)
        elif self.spec.log and self.whole:
            values = np.exp(genes).round()
        elif self.spec.log:
            values = self._pins.apply(genes, np.exp(genes))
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
        self._pins.add(genes, values)
        return genes


class FocusedNumber(Variable):
    """A number whose gene g lies scale * sinh(sinh(g)) from the user's guess, along what would otherwise be its gene.

    Within bounds of +-1e20 scales, a third of the gene's range is within 4 scales of the guess and half within 60. So
    every method starts at the guess's scale, and is still only a few steps from any other.
    """

    kind = "real"
    direct = False

    def __init__(self, spec: RealSpec | IntSpec) -> None:
        even = self._even = Number(spec)
        self.shape = even.shape
        around = np.full(len(even.low), spec.around, np.float64).clip(even.least, even.greatest)
        self._centre = np.log(around) if spec.log else (around - even.least) / spec.step if spec.step else around
        scale = np.full(len(even.low), spec.scale, np.float64) / (spec.step or 1)
        self._focused = scale > 0
        self._scale = np.where(self._focused, np.maximum(scale, 1e-150), 1.0)
        self._pins = _Pins()
        beyond = 0.499 * (even.kind == "int")  # so that the ends are as likely as their neighbours
        self.low, self.high = self._pinned(even.low - beyond), self._pinned(even.high + beyond)

    def decode(self, genes: Floats) -> Floats:
        rough = self._spread(genes)
        even = self._pins.apply(rough, rough)
        even = even.round() + 0.0 if self._even.kind == "int" else even
        return self._even.decode(np.minimum(np.maximum(even, self._even.low), self._even.high))

    def encode(self, value: Any) -> Floats:
        return self._pinned(self._even.encode(value))

    def arguments(self, values: Floats) -> np.ndarray:
        return self._even.arguments(values)

    def _spread(self, genes: Floats) -> Floats:
        bent = np.sinh(np.sinh(genes * self._focused))
        return self._centre + self._scale * np.where(self._focused, bent, genes)

    def _pinned(self, even: Floats) -> Floats:
        offsets = (even - self._centre) / self._scale
        genes = np.where(self._focused, np.arcsinh(np.arcsinh(offsets)), offsets)
        self._pins.add(self._spread(genes), even)
        return genes


def plain_number(spec: RealSpec | IntSpec) -> Number | FocusedNumber:
    """With one gene for each element. Its bounds and its guess must have been settled."""
    return FocusedNumber(spec) if np.any(spec.scale) else Number(spec)


class EncodedNumber(Variable):
    """A number as a field of bits, most significant first, whose levels are spread evenly from low to high."""

    kind = "bit"
    direct = False

    def __init__(self, spec: RealSpec | IntSpec) -> None:
        self.number = plain_number(spec)
        self.shape = self.number.shape
        self.gray = spec.encoding == "gray"
        self._span = self.number.high - self.number.low
        enough = max(int(self._span.max()).bit_length(), 1) if self.number.kind == "int" else DEFAULT_BITS
        self.bits = spec.bits or min(enough, 52)
        self._top = 2.0**self.bits - 1
        self._weights = 2.0 ** np.arange(self.bits - 1, -1, -1)
        self._origin, self._origin_level = self.number.low, np.zeros(len(self._span))
        if isinstance(self.number, FocusedNumber):  # the guess, whose gene is 0, must be one of the levels
            self._span = self._span * self._top / max(self._top - 1, 1)
            self._origin_level = np.ceil(-self.number.low / np.where(self._span > 0, self._span, 1) * self._top)
            self._origin = np.zeros(len(self._span))
        self.low = np.zeros(len(self._span) * self.bits)
        self.high = self.low + 1

    def decode(self, genes: Floats) -> Floats:
        digits = genes.reshape(len(genes), len(self._span), self.bits)
        if self.gray:
            digits = digits.cumsum(axis=2) % 2
        point = self._origin + (digits @ self._weights - self._origin_level) / self._top * self._span
        is_stepped = self.number.kind == "int"
        return self.number.decode(point.round() if is_stepped else point.clip(self.number.low, self.number.high))

    def encode(self, value: Any) -> Floats:
        point = self.number.encode(value)
        share = (point - self._origin) / np.where(self._span > 0, self._span, 1)
        level = (share * self._top + self._origin_level).round().astype(np.int64)
        if self.gray:
            level ^= level >> 1
        genes = (level[:, None] // self._weights % 2).reshape(-1)
        wanted = self.number.decode(point[None])[0]
        _require_close(wanted, self.decode(genes[None])[0], float(np.abs(wanted).max()) * 1e-6)
        return genes

    def arguments(self, values: Floats) -> np.ndarray:
        return self.number.arguments(values)


def _require_close(wanted: Floats, nearest: Floats, spacing: float) -> None:
    for given, allowed in zip(wanted.tolist(), nearest.tolist(), strict=True):
        if abs(given - allowed) > 1e-6 * spacing:
            raise ValueError(f"{given!r} is not one of this variable's values; the nearest is {allowed!r}")
