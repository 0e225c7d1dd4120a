"""A resumable line search by parabolic interpolation (Nocedal and Wright, "Numerical Optimization", section 3.5)."""

from dataclasses import dataclass
from math import inf, sqrt

from islands.core.serialization import stored

# Tuned on BBOB.
_ROUNDS = 8
_SHORTER, _LONGER = 30, 10  # how far the trials beside the first guess reach
_WORTHWHILE = 0.03  # the share of the gain so far that another trial must promise
_MOST_SHRINKING, _MOST_STRETCHING, _BLIND_STRETCHING = 100, 100, 4


@stored("line")
@dataclass(slots=True)
class LineSearch:
    """Looks for the lowest merit at a distance from 0 to `longest`. It has finished when `trials` is empty.

    A trial costs one evaluation and a gradient one for each gene, so it pays to come close to the line's minimum.
    """

    slope: float  # at distance 0, and negative
    longest: float
    noise: float  # of the merits
    batch_size: int
    distances: list[float]  # sorted, from 0
    merits: list[float]
    trials: list[float]
    best: float = 0.0  # the distance of the lowest merit
    gain: float = 0.0
    rounds: int = 0

    @staticmethod
    def begin(merit: float, slope: float, first: float, longest: float, noise: float, batch_size: int) -> "LineSearch":
        line = LineSearch(slope, longest, noise, batch_size, [0.0], [merit], [])
        line._try_around(first, first / _SHORTER, min(longest, first * _LONGER))
        return line

    def take(self, merits: list[float]) -> int | None:
        """Takes the merits of the trials, and says which of them is the best so far, if any."""
        winner = min(range(len(merits)), key=merits.__getitem__)
        improved = merits[winner] < min(self.merits)
        if improved:
            self.best, self.gain = self.trials[winner], self.merits[0] - merits[winner]
        pairs = sorted(dict(zip(self.distances + self.trials, self.merits + merits, strict=True)).items())
        self.distances, self.merits = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        self.trials = []
        self.rounds += 1
        if self.rounds < _ROUNDS:
            self._plan()
        return winner if improved else None

    def _plan(self) -> None:
        at, last = self.distances.index(self.best), len(self.distances) - 1
        if at == 0:
            nearest = self.distances[1]
            if -self.slope * nearest > max(1e-15 * abs(self.merits[0]), self.noise) and nearest > 1e-20:
                guess = min(max(self._parabola(1)[0], nearest / _MOST_SHRINKING), nearest / 2)
                self._try_around(guess, guess / _MOST_SHRINKING, nearest / 2)
            return
        guess, lowest = self._parabola(at)
        if self.merits[at] - lowest < max(_WORTHWHILE * self.gain * min(self.batch_size, 10), self.noise):
            return
        below = self.distances[at - 1]
        if at < last:
            above = self.distances[at + 1]
            guess = guess if below < guess < above else sqrt(self.best * above)
            self._try_around(guess, max(below, guess / 4), above)
        elif guess < self.best:
            self._try_around(max(guess, self.best / 10), max(below, self.best / 10), self.best)
        elif self.best < self.longest:
            guess = min(guess, self.best * (_MOST_STRETCHING if lowest > -inf else _BLIND_STRETCHING), self.longest)
            self._try_around(guess, self.best, min(self.longest, guess * 10))

    def _parabola(self, at: int) -> tuple[float, float]:
        """Where the parabola through a trial and its neighbours is lowest, and how low; the slope may stand for one."""
        x, y = self.distances, self.merits
        middle = min(at, len(x) - 2)
        if middle == 0 or self.best == 0 or (middle == 1 and (x[2] > 10 * x[1] or y[2] == inf) and at == 1):
            start, slope = 0, self.slope
            bend = ((y[1] - y[0]) / x[1] - slope) / x[1]
        else:
            start = middle - 1
            left = (y[middle] - y[start]) / (x[middle] - x[start])
            right = (y[middle + 1] - y[middle]) / (x[middle + 1] - x[middle])
            bend = (right - left) / (x[middle + 1] - x[start])
            slope = left - bend * (x[middle] - x[start])
        if bend == inf:  # a trial failed, and nothing is known beyond the best one
            return x[at] if self.best else x[at] / 4, y[at]
        if not bend > 0:
            return inf, -inf
        shift = -slope / (2 * bend)
        return x[start] + shift, y[start] + slope * shift / 2

    def _try_around(self, guess: float, least: float, most: float) -> None:
        """The guess, and for a wider batch a ladder of distances around it."""
        rungs = self.batch_size - 1
        self.trials = [guess, *(least * (most / least) ** ((rung + 0.45) / rungs) for rung in range(rungs))]
