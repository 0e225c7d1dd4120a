"""The neighbourhood of a row of genes: the small changes that annealing tries, and the features that each changes."""

from typing import NamedTuple

import numpy as np

from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import below, uniform
from islands.kernels.decorators import inlined_no_refcount
from islands.space import Space

SET, EXCHANGE, STEP, TRANSFER, SWAP, REVERSE, ROTATE = range(7)
MOST_FEATURES = 6  # that one move gains or loses

# A row of the table of kinds. LONGEST bounds the piece that ROTATE carries.
SHAPE, START, STOP, NEAR, LONGEST = range(5)
# A row of the table of genes: the columns that it trades with, its bounds, and what numbers its features.
FIRST, LAST, LOW, HIGH, INTEGER, REPEAT, PLACES, LINKS = range(8)

# All of these are tuned, on drawn instances of benchmarks.combinatorial.
_FEW_VALUES = 64  # an integer with more values has no features
_PARTNER_TRIES = 32
_NEAR_OCTAVES = 6
_FINEST_STEP = 0.001  # of a real's range
_SHORT_PIECE = 3  # items, as in Or-opt (Or, 1976)


class Move(NamedTuple):
    """REVERSE turns genes i to j round; ROTATE moves genes a to j in front of gene i; all other shapes set gene i to a
    and gene j to b."""

    shape: int
    i: int
    j: int
    a: float
    b: float


class Neighbourhood(NamedTuple):
    """The kinds of move that suit a space, and its features: "this gene has that value" and "these items touch"."""

    kinds: Ints
    genes: Floats
    features: int


def neighbourhood_of(space: Space) -> Neighbourhood:
    genes = np.zeros((space.width, LINKS + 1))
    genes[:, LOW], genes[:, HIGH], genes[:, REPEAT] = space.low, space.high, 1
    values = space.high - space.low + 1
    links, spans = 0, dict[str, slice]()
    for block in space.blocks:
        spans[block.kind] = slice(spans.get(block.kind, block.columns).start, block.columns.stop)
        genes[block.columns, INTEGER] = block.kind != "real"
        if block.kind in ("real", "int"):
            values[block.columns] *= (values[block.columns] <= _FEW_VALUES) & (block.kind == "int")
        for variable in block.variables:
            group = variable.genes if variable.shape else block.columns
            genes[variable.genes, FIRST], genes[variable.genes, LAST] = group.start, group.stop - 1
            if block.kind == "permutation":
                repeat = getattr(variable, "repeat", 1)
                items = values[group] = variable.shape[0] // repeat
                genes[group, REPEAT], genes[group, LINKS] = repeat, links
                links += items * (items + 1) // 2
    genes[:, PLACES] = np.where(values > 0, links + values.cumsum() - values, -1)

    ordering = [(SWAP, 0, 0), (REVERSE, 0, 0), (ROTATE, 0, 1), (ROTATE, 0, _SHORT_PIECE), (ROTATE, 1, space.width)]
    by_kind = {
        "real": [(STEP, 0, 0), (TRANSFER, 0, 0)],
        "int": [(STEP, 0, 0), (TRANSFER, 0, 0), (EXCHANGE, 0, 0)],
        "bit": [(SET, 0, 0), (EXCHANGE, 0, 0), (EXCHANGE, 1, 0)],
        "choice": [(SET, 0, 0), (EXCHANGE, 0, 0)],
        "permutation": [*ordering, (REVERSE, 1, 0), (ROTATE, 1, 1)],
    }
    kinds = [(shape, s.start, s.stop, *reach) for kind, s in spans.items() for shape, *reach in by_kind[kind]]
    return Neighbourhood(np.array(kinds, np.int64), genes, links + int(values.sum()))


@inlined_no_refcount
def _partner(genes: Floats, i: int, near: int, rng: Rng) -> int:
    """A column that trades with column i: any, or one at a log-uniform distance."""
    first, count = int(genes[i, FIRST]), int(genes[i, LAST] - genes[i, FIRST]) + 1
    if not near:
        return first + below(rng, count)
    distance = 1 + below(rng, 2 << below(rng, _NEAR_OCTAVES))
    j = i + distance if below(rng, 2) else i - distance
    return j if first <= j < first + count else first + below(rng, count)


@inlined_no_refcount
def _step(genes: Floats, i: int, rng: Rng) -> float:
    """A signed step of log-uniform length."""
    span = genes[i, HIGH] - genes[i, LOW]
    length = np.floor((span + 1) ** (uniform(rng) ** 2)) if genes[i, INTEGER] else span * _FINEST_STEP ** uniform(rng)
    return length if below(rng, 2) else -length


@inlined_no_refcount
def _within(genes: Floats, i: int, value: float) -> float:
    return min(max(value, genes[i, LOW]), genes[i, HIGH])


@inlined_no_refcount
def draw_move(kinds: Ints, kind: int, genes: Floats, row: Floats, rng: Rng) -> Move:
    """A random move of one kind. Its i is -1 when it would change nothing."""
    shape, start, count = kinds[kind, SHAPE], kinds[kind, START], kinds[kind, STOP] - kinds[kind, START]
    i = j = start + below(rng, count)
    a = b = row[i]
    if shape == SET:
        a += 1 + below(rng, int(genes[i, HIGH]))
        a = b = a if a <= genes[i, HIGH] else a - genes[i, HIGH] - 1
    elif shape in (STEP, TRANSFER):
        a = b = _within(genes, i, a + _step(genes, i, rng))
        if shape == TRANSFER:
            j = _partner(genes, i, 0, rng)
            b = a if i == j else _within(genes, j, row[j] + row[i] - a)
    else:
        for _ in range(_PARTNER_TRIES):
            j = _partner(genes, i, kinds[kind, NEAR], rng)
            if row[i] != row[j]:
                break
            i = j = start + below(rng, count)
        a, b = _within(genes, i, row[j]), _within(genes, j, row[i])
    if a == row[i] or (shape == SWAP and int(a / genes[i, REPEAT]) == int(b / genes[i, REPEAT])):
        return Move(shape, -1, j, a, b)
    if shape == ROTATE:
        piece = 1 + below(rng, min(kinds[kind, LONGEST], abs(i - j)))
        a = float(i + piece if i < j else i + 1 - piece)
    return Move(shape, j, i, a, b) if shape >= REVERSE and j < i else Move(shape, i, j, a, b)


@inlined_no_refcount
def _reverse(row: Floats, i: int, j: int) -> None:
    for k in range((j - i + 1) // 2):
        row[i + k], row[j - k] = row[j - k], row[i + k]


@inlined_no_refcount
def apply_move(move: Move, row: Floats) -> None:
    shape, i, j, a, b = move
    if shape == ROTATE:
        _reverse(row, i, int(a) - 1)
        _reverse(row, int(a), j)
    if shape >= REVERSE:
        _reverse(row, i, j)
    else:
        row[i], row[j] = a, b


@inlined_no_refcount
def _item(genes: Floats, i: int, value: float) -> int:
    return int((value - genes[i, LOW]) / genes[i, REPEAT])


@inlined_no_refcount
def _link(genes: Floats, i: int, one: int, other: int) -> int:
    larger = max(one, other)
    return int(genes[i, LINKS]) + (larger * (larger + 1) >> 1) + min(one, other)


@inlined_no_refcount
def list_features(move: Move, genes: Floats, row: Floats, found: Ints) -> int:
    """Writes pairs of a feature gained and a feature lost to `found`, and returns how many entries it wrote."""
    shape, i, j, a, b = move
    if shape < REVERSE:
        if genes[i, PLACES] < 0 or genes[j, PLACES] < 0:
            return 0
        here, there = int(genes[i, PLACES]), int(genes[j, PLACES])
        found[0], found[1] = here + _item(genes, i, a), here + _item(genes, i, row[i])
        found[2], found[3] = there + _item(genes, j, b), there + _item(genes, j, row[j])
        return 2 if i == j else 4
    before = _item(genes, i, row[i - 1 if i > genes[i, FIRST] else int(genes[i, LAST])])
    after = _item(genes, i, row[j + 1 if j < genes[i, LAST] else int(genes[i, FIRST])])
    head, tail = _item(genes, i, row[i]), _item(genes, i, row[j])
    found[1], found[3] = _link(genes, i, before, head), _link(genes, i, tail, after)
    if shape == REVERSE:
        found[0], found[2] = _link(genes, i, before, tail), _link(genes, i, head, after)
        return 4
    left, right = _item(genes, i, row[int(a) - 1]), _item(genes, i, row[int(a)])
    found[0], found[2] = _link(genes, i, before, right), _link(genes, i, left, after)
    found[4], found[5] = _link(genes, i, tail, head), _link(genes, i, left, right)
    return 6


@inlined_no_refcount
def copy_row(source: Floats, target: Floats) -> None:
    for column in range(len(source)):
        target[column] = source[column]
