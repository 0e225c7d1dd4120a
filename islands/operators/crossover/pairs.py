"""What the kernels of crossovers share."""

from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import uniform
from islands.kernels.decorators import inlined_no_refcount


@inlined_no_refcount
def copy_row(source: Floats, row: int, target: Floats, place: int) -> None:
    for column in range(source.shape[1]):
        target[place, column] = source[row, column]


@inlined_no_refcount
def cloned(genes: Floats, parents: Ints, children: Floats, row: int, rate: float, rng: Rng) -> bool:
    """With chance 1 - rate, copies the pair of parents at `row` to their children, and says so."""
    if rate == 1.0 or uniform(rng) < rate:
        return False
    copy_row(genes, parents[row], children, row)
    copy_row(genes, parents[row + 1], children, row + 1)
    return True
