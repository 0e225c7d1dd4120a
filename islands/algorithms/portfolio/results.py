"""Keeps a record's results: all with the same columns, in bounded memory."""

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.core.population import Population, Scored, join_scored

MOST_NUMBERS = 2**20  # in the results that a record keeps
_FEWEST_ROWS = 16


def no_results(width: int, objectives: int) -> Scored:
    return Scored(np.empty((0, width)), np.empty((0, objectives)), np.empty(0), np.empty((0, 0)))


def with_columns(results: Population, columns: int, equalities: Ints) -> Scored:
    """The results with this many constraints, which the length of an evaluator's outputs may have changed.

    The last column takes in any further ones, and missing ones are met. If none is known, the violation stands for one.
    """
    if not isinstance(results, Scored):
        results = Scored(results.genes, results.objectives, results.violation, results.violation[:, None])
    known = results.excess
    excess = np.full((len(results), columns), -1.0)
    excess[:, : known.shape[1]] = known[:, :columns]
    if 0 < columns < known.shape[1]:
        rest = known[:, columns - 1 :]
        excess[:, -1] = np.maximum(rest, 0).sum(axis=1) + np.minimum(rest.max(axis=1), 0)
    excess[results.violation == np.inf] = np.inf
    scores = results.objectives, results.violation, excess
    return Scored(results.genes, *scores, equalities[equalities < columns - 1], results.outputs, results.shapes)


def appended(results: Scored, new: Scored) -> Scored:
    """As a rule, in time that does not grow with the results."""
    if results.shapes != new.shapes or results.excess.shape[1] != new.excess.shape[1]:
        return join_scored([results, new])
    return Scored(
        _extended(results.genes, new.genes),
        _extended(results.objectives, new.objectives),
        _extended(results.violation, new.violation),
        _extended(results.excess, new.excess),
        new.equalities,
        _extended(results.outputs, new.outputs),
        new.shapes,
    )


def thinned(results: Scored) -> Scored:
    """The results themselves while they fit, and otherwise the best quarter and the latest half of what does."""
    numbers = 1 + sum(part.shape[1] for part in (results.genes, results.objectives, results.excess, results.outputs))
    room = max(MOST_NUMBERS // numbers, _FEWEST_ROWS)
    if len(results) <= room:
        return results
    return results.take(np.union1d(results.ranking()[: room // 4], np.arange(len(results))[-room // 2 :]))


def _extended(array: Floats, rows: Floats) -> Floats:
    """Uses the room left behind `array`, if it came from here."""
    buffer, length = array.base, len(array) + len(rows)
    if not isinstance(buffer, np.ndarray) or len(buffer) < length or buffer.shape[1:] != rows.shape[1:]:
        buffer = np.empty((2 * length, *rows.shape[1:]))
        buffer[: len(array)] = array
    buffer[len(array) : length] = rows
    return buffer[:length]
