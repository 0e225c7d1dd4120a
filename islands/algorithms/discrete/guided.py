"""Search guided by a surrogate, for costly evaluators."""

from dataclasses import dataclass, field
from math import inf

import numpy as np

from islands.algorithms.discrete.archive import Archive
from islands.algorithms.discrete.process import Process, Scales
from islands.algorithms.discrete.promise import LOG_WHOLE, REAL, UNORDERED, WHOLE, log_promise, most_promising, natures
from islands.algorithms.discrete.stage import News, Stage
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import generator
from islands.core.serialization import stored
from islands.operators.sampling import sample
from islands.space import Space

_MODELLED_CONSTRAINTS = 24  # with more, only the greatest excess is modelled
_NICHES_COMPARED = 24
_OPTIONS = 2**20  # a niche is numbered gene * _OPTIONS + option
_BROAD_ROWS, _FINE_ROWS = 160, 120  # the most that a model is fitted to
_BROAD_EFFORT, _FINE_EFFORT = (20, 24), (32, 30)  # members and rounds of the search on a model
_CLOSE = 0.02  # of each range: the broad model takes only the best of rows that are closer
_LATE = 0.85  # of the budget, after which niches get no more rows
_BEST, _FINE = -1, -2  # what a row is for, when not for a niche


@stored("discrete.guided")
@dataclass(slots=True)
class Guide:
    archive: Archive
    broad: Scales
    fine: Scales
    purposes: list[int] = field(default_factory=list)  # of the rows in hand
    goals: list[list[float]] = field(default_factory=list)  # the standing that each must beat to count as a success
    failures: dict[int, float] = field(default_factory=dict)  # since the last success, by purpose
    rows: int = 0  # asked for so far
    repeats: int = 0  # generations in a row that brought nothing new


@dataclass
class _Region:
    purpose: int
    row: int  # in the archive: the one to beat
    centre: Floats
    low: Floats
    high: Floats
    boldness: float = 1.0


class Guided(Stage[Guide]):
    """Each row of a generation has one of three purposes: to beat the best by any change; to refine the best's
    numbers, on a model of its neighbours alone; or to improve a niche, which is all rows that hold one option that
    the best does not. Niches give an option that needs other numbers the time to find them."""

    share = winning_share = inf

    def __init__(self, space: Space, size: int, horizon: int, allowance: float, noisy: bool) -> None:
        """It is over when the island has spent `allowance` evaluations."""
        super().__init__(space, size, horizon)
        self.allowance, self.noisy = allowance, noisy
        self.nature = natures(space)
        self.unordered = self.nature == UNORDERED
        self.numbers = np.flatnonzero(~self.unordered & (space.low < space.high))
        self.choices = np.flatnonzero(self.unordered & (space.low < space.high))
        # The purposes in turn: best, niche, fine. With many niches, none could get enough rows to be worth many.
        self.plan = "bnfn" if space.high[self.choices].sum() <= 20 else "bnfb"
        self.span = np.where(self.unordered | (space.low == space.high), 1, space.high - space.low)
        self.closeness = np.where(self.unordered, 0.5, _CLOSE * self.span) * (not noisy)

    def start(self, news: News, first: Scored, rng: Rng) -> Guide:
        outputs = 1 + (news.constraints if news.constraints <= _MODELLED_CONSTRAINTS else 1)
        width = self.space.width
        guide = Guide(Archive.empty(width, outputs), Scales.usual(width), Scales.usual(width))
        self.tell(guide, news, first, rng)
        return guide

    def is_over(self, memory: Guide, news: News) -> bool:
        """A model cannot put reals within an equality's tolerance, so such jobs go to the next stage."""
        if self.noisy:
            return False
        exacting = (self.nature == REAL).any() and memory.archive.shows_equality()
        return bool(news.spent >= self.allowance or memory.repeats > 2 or exacting)

    def ask(self, memory: Guide, news: News, rng: Rng) -> Floats:
        archive, chance = memory.archive, generator(rng)
        ranking = archive.ranking()
        ranking = ranking[archive.standings[ranking, 0] < inf]
        memory.purposes, memory.goals = [], []
        if len(ranking) < 4 or len(archive) < min(1.5 * self.space.width + 4, self.horizon / 5):
            return sample(self.space, self.size, rng)

        best = ranking[0]
        neighbours = self._neighbours(memory, ranking, chance)
        plan = self.plan if news.spent < _LATE * min(self.horizon, self.allowance) else "bf"
        plan = "".join(plan[(memory.rows + row) % len(plan)] for row in range(self.size))
        memory.rows += self.size
        fine = [
            self._fine_region(archive, neighbours, n, chance) for n in range(plan.count("f") * (len(neighbours) > 0))
        ]
        broad = self._niches(memory, ranking, plan.count("n"), chance)
        broad += [self._broad_region(archive, best, n, chance) for n in range(self.size - len(fine) - len(broad))]

        parts = []
        if broad:
            rows = self._landmarks_near(archive, ranking, broad)
            parts.append(self._propose(memory, memory.broad, rows, self.span, broad, _BROAD_EFFORT, rng))
        if fine:
            frame = np.where(self.unordered, 1, 4 * archive.genes[neighbours].std(axis=0) + 1e-12 * self.span)
            frame[self.nature == WHOLE] += 1
            parts.append(self._propose(memory, memory.fine, neighbours, frame, fine, _FINE_EFFORT, rng))
        for region in broad + fine:
            violation, value = archive.standings[region.row].tolist()
            memory.purposes.append(region.purpose)
            memory.goals.append([violation, value - 0.05 * max(value - archive.standings.item(best, 1), 0)])
        proposed = np.concatenate(parts).clip(self.space.low, self.space.high)
        if self.noisy and memory.rows % 8 < self.size:
            proposed[-1] = archive.genes[archive.ranking()[0]]
        return proposed

    def tell(self, memory: Guide, news: News, scored: Scored, rng: Rng) -> None:
        excess = scored.excess
        if news.constraints > _MODELLED_CONSTRAINTS:
            excess = excess.max(axis=1, keepdims=True)
        before = len(memory.archive)
        self._add(memory, scored, excess)
        memory.repeats = 0 if len(memory.archive) > before else memory.repeats + 1
        memory.archive.trim()
        for row, (purpose, goal) in enumerate(zip(memory.purposes, memory.goals, strict=True)):
            failures = memory.failures.get(purpose, 0.0)
            succeeded = [scored.violation.item(row), scored.objectives.item(row)] < goal
            memory.failures[purpose] = failures * 0.5 if succeeded else failures + 1
            if succeeded and purpose == _BEST:
                memory.failures[_FINE] = memory.failures.get(_FINE, 0.0) / 2

    def accept(self, memory: Guide, news: News, migrants: Population) -> None:
        feasible = migrants.take(np.flatnonzero(migrants.violation == 0))
        self._add(memory, feasible, np.full((len(feasible), memory.archive.outputs.shape[1] - 1), np.nan))

    def _add(self, memory: Guide, newcomers: Population, excess: Floats) -> None:
        archive, genes, stepped = memory.archive, newcomers.genes.copy(), self.nature == LOG_WHOLE
        genes[:, stepped] = np.log(np.exp(genes[:, stepped]).round())
        outputs = np.hstack([newcomers.objectives, excess]).clip(-1e100, 1e100)
        for row in range(len(genes)):
            if self.noisy or not (archive.genes == genes[row]).all(axis=1).any():
                standing = [newcomers.violation.item(row), newcomers.objectives.item(row)]
                if self.noisy and memory.rows:  # until a model has seen it, one score cannot make a row the best
                    usable = archive.ranking()[: int((archive.standings[:, 0] < inf).sum())]
                    standing = max(standing, archive.standings[usable[len(usable) // 4]].tolist())
                archive.add(genes[row], outputs[row], standing, self.closeness)

    def _gaps(self, genes: Floats, centre: Floats) -> Floats:
        """Squared distances, in ranges. Another option is as far as a third of a range."""
        gaps = np.square((genes - centre) / self.span)
        return np.minimum(gaps, np.where(self.unordered, 0.1, 1)).sum(axis=1)

    def _neighbours(self, memory: Guide, ranking: Ints, chance: np.random.Generator) -> Ints:
        """The rows nearest to the best that share its options, itself first; none if refining is not worth a row."""
        genes, count = memory.archive.genes, len(self.numbers)
        stale = memory.failures.get(_FINE, 0.0) / (count + 4)
        if self.noisy or not (self.nature == REAL).any() or chance.random() * stale**2 > 1:
            return ranking[:0]
        alike = ranking[(genes[ranking][:, self.choices] == genes[ranking[0], self.choices]).all(axis=1)]
        nearest = alike[self._gaps(genes[alike], genes[ranking[0]]).argsort(kind="stable")]
        return nearest[: min(round(1.3 * (count + 1) * (count + 2) / 2) + 6, _FINE_ROWS) * (len(alike) > 2 * count + 2)]

    def _fine_region(self, archive: Archive, neighbours: Ints, number: int, chance: np.random.Generator) -> _Region:
        centre = archive.genes[neighbours[0]]
        nearest = archive.genes[neighbours[1 : len(self.numbers) + 3]]
        radii = np.sqrt(np.square(nearest - centre).mean(axis=0))
        radii = np.maximum(radii, 0.3 * (radii / self.span)[self.numbers].mean() * self.span) * ~self.unordered
        radii *= 2.0 * (4 ** chance.uniform(-1, 1) if number else 1)
        return self._region(_FINE, neighbours[0], centre, radii)

    def _broad_region(self, archive: Archive, best: int, number: int, chance: np.random.Generator) -> _Region:
        radii = np.where(self.unordered, inf, 0.6 * 0.15 ** chance.random() * self.span)
        if number:  # so that one generation's rows differ
            radii[chance.random(len(radii)) < 0.5 * chance.random()] = 0
        region = self._region(_BEST, best, archive.genes[best], radii)
        region.boldness = 2 ** chance.uniform(-1, 1)
        return region

    def _niches(self, memory: Guide, ranking: Ints, count: int, chance: np.random.Generator) -> list[_Region]:
        """Prefers niches whose best rows are good, and which have not failed often."""
        if not len(self.choices):
            return []
        genes = memory.archive.genes
        columns = chance.choice(self.choices, _NICHES_COMPARED + count)
        sizes = self.space.high[columns].astype(np.int64) + 1
        options = (genes[ranking[0], columns].astype(np.int64) + chance.integers(1, sizes)) % sizes
        niches = np.unique(columns * _OPTIONS + options)
        places = (genes[ranking][:, niches // _OPTIONS] == niches % _OPTIONS).argmax(axis=0)  # 0 for an option untried
        failures = np.array([memory.failures.get(niche, 0.0) for niche in niches.tolist()])
        costs = (1 + failures) * (2 + places.argsort(kind="stable").argsort()) ** 0.7 * (1 + chance.random(len(niches)))
        regions = []
        for pick in costs.argsort()[:count].tolist():
            (column, option), row = divmod(niches.item(pick), _OPTIONS), ranking[places[pick]]
            radii = np.where(self.unordered, inf, 0.6 * 0.3 ** chance.random() * self.span)
            centre = genes[row].copy()
            centre[column], radii[column] = option, 0
            regions.append(self._region(niches.item(pick), row, centre, radii))
        return regions

    def _region(self, purpose: int, row: int, centre: Floats, radii: Floats) -> _Region:
        radii = np.where(self.nature == WHOLE, np.ceil(radii), radii)
        low, high = np.maximum(centre - radii, self.space.low), np.minimum(centre + radii, self.space.high)
        return _Region(purpose, row, centre, low, high)

    def _landmarks_near(self, archive: Archive, ranking: Ints, regions: list[_Region]) -> Ints:
        """As many as one model can take, shared evenly among the regions."""
        rows, most = ranking[archive.landmarks[ranking]], _BROAD_ROWS
        if len(rows) <= most:
            return rows
        centres = {region.centre.tobytes(): region.centre for region in regions}.values()
        places = [self._gaps(archive.genes[rows], centre).argsort(kind="stable").argsort() for centre in centres]
        return rows[np.min(places, axis=0).argsort(kind="stable")[:most]]

    def _propose(
        self, memory: Guide, scales: Scales, rows: Ints, frame: Floats, regions: list[_Region], effort: tuple[int, int],
        rng: Rng,
    ) -> Floats:  # fmt: skip
        """Fits a model to `rows`, with genes measured in units of `frame`, and returns one row for each region."""
        archive = memory.archive
        origin = archive.genes[rows[0]] * ~self.unordered
        points, steps = (archive.genes[rows] - origin) / frame, 3 if len(rows) > 60 else 6
        model = Process(points, archive.outputs[rows], self.unordered, scales, steps)
        if self.noisy:
            smooth = model.smoothed()
            archive.standings[rows] = np.column_stack([smooth[:, 1:].clip(0).sum(axis=1), smooth[:, 0]])
        failed = archive.genes[archive.standings[:, 0] == inf]
        failed = failed[self._gaps(failed, archive.genes[rows[0]]).argsort(kind="stable")[:100]]
        failed = np.ascontiguousarray(((failed - origin) / frame).T)

        # The value to beat is the model's: on rough ground the one scored is lucky, and would drive the search away.
        owners = [region.row for region in regions]
        means = model.predict((archive.genes[owners] - origin) / frame)[0]
        aims = np.where(archive.standings[owners, 0] > 0, inf, means[:, 0])
        aims = np.column_stack([aims, [region.boldness for region in regions]])

        def promise(genes: Floats) -> Floats:
            points = (genes - origin) / frame
            return log_promise(*model.predict(points), model.distances(points, failed), aims)

        centres, low, high = (np.array([getattr(each, name) for each in regions]) for name in ("centre", "low", "high"))
        return most_promising(promise, centres, low, high, self.nature, effort, rng)
