"""Where to look for the next candidate, and which results to model for it.

Each search keeps to a box around a good result, as in TuRBO (Eriksson and others, 2019). The box's size is drawn
afresh each time, so that there is no radius to collapse.
"""

from typing import NamedTuple

import numpy as np

from islands.algorithms.surrogate.inner_search import INTEGER, LOG_INTEGER, REAL, UNORDERED, Box, gene_types
from islands.core.arrays import Bools, Floats, Ints
from islands.kernels.decorators import kernel
from islands.space import Space

BEST, LOCAL, PROJECTION = -1, -2, -3  # purposes. That of a niche is gene * _OPTIONS + option.
_OPTIONS = 2**20

# Tuned on the TUNING problems of benchmarks/mixed_problems.py. Lengths are in ranges of a gene.
_BROAD_ROWS, _LOCAL_ROWS, _LATEST_ROWS = 160, 120, 32
_LOCAL_SURPLUS, _LOCAL_EXTRA = 1.3, 6  # rows for each term of a quadratic, and beside those
_THINNED_ROWS = 600
_CLOSE = 0.02  # a broad model takes only the best of rows that are closer
_OPTION_GAP = 0.1  # squared, between two options
_SCATTER = 0.4, 1.0  # the part of its distance from the centre that a random candidate keeps
_RADII = 0.09, 0.6
_LOCAL_RADII = 1.0, 4.0  # in distances to the nearest neighbours
_LEAST_SIDE = 0.3  # of a local box, in its mean side
_LOCAL_UNIT = 4  # deviations of the neighbours
_NICHES_COMPARED = 24
_PLACE_POWER = 0.7  # how much a niche's rank counts against it, beside its failures


class Region(NamedTuple):
    purpose: int
    row: int  # the result to beat
    box: Box


class Regions:
    """Its methods take `genes` in order of merit, and answer with rows of them."""

    def __init__(self, space: Space) -> None:
        self.low, self.high, self.types = space.low, space.high, gene_types(space)
        self.unordered, free = self.types == UNORDERED, space.low < space.high
        self.numbers, self.choices = np.flatnonzero(~self.unordered & free), np.flatnonzero(self.unordered & free)
        self.has_reals = bool((self.types[self.numbers] == REAL).any())
        self.ranges = np.where(self.unordered | ~free, 1, space.high - space.low)

    def scattered(self, genes: Floats, centre: Floats, random: np.random.Generator) -> Floats:
        """Random `genes`, with their numbers drawn in towards the centre, since far corners say little."""
        pulled = centre + random.uniform(*_SCATTER, (len(genes), 1)) * (genes - centre)
        genes = np.where(self.unordered, genes, np.where(self.types == INTEGER, pulled.round(), pulled))
        stepped = self.types == LOG_INTEGER
        genes[:, stepped] = np.log(np.exp(genes[:, stepped]).round())
        return genes.clip(self.low, self.high)

    def broad(self, genes: Floats, row: int, random: np.random.Generator) -> Region:
        return Region(BEST, row, self._box(genes[row], self._radii(random)))

    def niche(self, genes: Floats, failures: dict[int, float], random: np.random.Generator) -> Region:
        """A niche is all candidates that hold one option which the best does not. It gives an option that needs other
        numbers the time to find them. Those are preferred whose results are good, and which have seldom failed."""
        columns = random.choice(self.choices, _NICHES_COMPARED)
        sizes = self.high[columns].astype(np.int64) + 1
        niches = np.unique(
            columns * _OPTIONS + (genes[0, columns].astype(np.int64) + random.integers(1, sizes)) % sizes
        )
        rows = (genes[:, niches // _OPTIONS] == niches % _OPTIONS).argmax(axis=0)  # the best, for an option untried
        costs = (2 + rows.argsort(kind="stable").argsort()) ** _PLACE_POWER * (1 + random.random(len(niches)))
        pick = np.argmin(costs * [1 + failures.get(niche, 0.0) for niche in niches.tolist()])
        column, option = divmod(niches.item(pick), _OPTIONS)
        centre, radii = genes[rows[pick]].copy(), self._radii(random)
        centre[column], radii[column] = option, 0
        return Region(niches.item(pick), rows.item(pick), self._box(centre, radii))

    def neighbours(self, genes: Floats) -> Ints:
        """The rows nearest to the best that share its options: a few more than a quadratic needs, or none."""
        count = len(self.numbers)
        alike = np.flatnonzero((genes[:, self.choices] == genes[0, self.choices]).all(axis=1))
        most = min(round(_LOCAL_SURPLUS * (count + 1) * (count + 2) / 2) + _LOCAL_EXTRA, _LOCAL_ROWS)
        return alike[self.nearest(genes[alike], genes[0], most if len(alike) > 2 * (count + 1) else 0)]

    def local(self, genes: Floats, neighbours: Ints, random: np.random.Generator) -> Region:
        """A region as small as the gaps between the nearest neighbours."""
        centre = genes[0]
        radii = np.sqrt(np.square(genes[neighbours[1 : len(self.numbers) + 3]] - centre).mean(axis=0))
        radii = np.maximum(radii, _LEAST_SIDE * (radii / self.ranges)[self.numbers].mean() * self.ranges)
        return Region(LOCAL, 0, self._box(centre, radii * ~self.unordered * log_uniform(_LOCAL_RADII, random)))

    def local_units(self, neighbours: Floats) -> Floats:
        units = _LOCAL_UNIT * neighbours.std(axis=0) + 1e-12 * self.ranges + (self.types == INTEGER)
        return np.where(self.unordered, 1, units)

    def landmarks(self, genes: Floats, row: int, ages: Ints, thin: bool) -> Ints:
        """This row and those nearest to it, and the latest of the rest, so that a poor try is not made again."""
        rows = np.sort(self.nearest(genes, genes[row], _THINNED_ROWS))
        if thin:
            rows = rows[_spaced(genes[rows], np.where(self.unordered, 0.5, _CLOSE * self.ranges)) | (rows == row)]
        rows = rows[self.nearest(genes[rows], genes[row], len(rows))]
        near, far = np.split(rows, [_BROAD_ROWS - _LATEST_ROWS])
        return np.append(near, far[ages[far].argsort()[:_LATEST_ROWS]])

    def nearest(self, genes: Floats, centre: Floats, count: int) -> Ints:
        gaps = np.minimum(np.square((genes - centre) / self.ranges), np.where(self.unordered, _OPTION_GAP, np.inf))
        return gaps.sum(axis=1).argsort(kind="stable")[:count]

    def _radii(self, random: np.random.Generator) -> Floats:
        return np.where(self.unordered, np.inf, log_uniform(_RADII, random) * self.ranges)

    def _box(self, centre: Floats, radii: Floats) -> Box:
        radii = np.where(self.types == INTEGER, np.ceil(radii), radii)
        return Box(centre, np.maximum(centre - radii, self.low), np.minimum(centre + radii, self.high))


def log_uniform(bounds: tuple[float, float], random: np.random.Generator) -> float:
    return bounds[0] * (bounds[1] / bounds[0]) ** random.random()


@kernel
def _spaced(genes: Floats, closeness: Floats) -> Bools:
    """Keeps each row that differs by its `closeness`, in some gene, from every earlier one that is kept."""
    kept = np.ones(len(genes), np.bool_)
    for row in range(len(genes)):
        for other in range(row):
            if kept[other]:
                gene = 0
                while gene < len(closeness) and abs(genes[row, gene] - genes[other, gene]) < closeness[gene]:
                    gene += 1
                if gene == len(closeness):
                    kept[row] = False
                    break
    return kept
