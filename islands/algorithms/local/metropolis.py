"""The kernels of annealing: propose moves that the model does not rule out, then judge them."""

import numpy as np

from islands.algorithms.local.energy import (
    CHANGE,
    CHANGES,
    doubt_of,
    energy_of,
    learn,
    predict_energy,
    reweigh,
    set_prices,
    violation_of,
)
from islands.algorithms.local.moves import (
    NEAR,
    REVERSE,
    SHAPE,
    WHOLE,
    apply_move,
    copy_row,
    draw_move,
    list_features,
)
from islands.core.arrays import Floats, Ints, Rng
from islands.core.rng import uniform
from islands.kernels.decorators import inlined, kernel

# A walker's notes. While it is UNSCORED, its first row is its own position, reached by several moves at once or fresh.
UNSCORED, EXPECTED, MERGES, LEVEL = range(4)
# A row's record: the move, its kind (-1 for a walker's own position), and how far uphill it may go, in temperatures.
I, J, A, B, KIND, LUCK = range(6)  # noqa: E741
# A kind's statistics. From ERRORS on they are the model's mean error, by how many features are unknown.
GAIN, TRIES, ERRORS = range(3)
ERROR_CLASSES = 4
# Figures of the walk: the mean log size of recent downhill steps, their number, and uphill steps not yet counted.
# Those smaller than FULL_STEP count in part, since a walker can flicker among tiny steps at any temperature.
LOG_STEP, DOWNHILL, UPHILL, FULL_STEP = range(4)

_MOST_MERGES = 64
_LEAST_SHARE = 0.04  # of the best kind's share, for any kind
_NEAR_SHARE = 0.05  # near moves are few, and are accepted often only because they undo each other


@inlined
def _error_column(doubt: float) -> int:
    return ERRORS + min(int(doubt * 1.2 + 0.3), ERROR_CLASSES - 1)


@kernel
def propose(
    kinds: Ints,
    genes: Floats,
    active: Ints,
    ahead: Floats,
    values: Floats,
    notes: Floats,
    models: Floats,
    statistics: Floats,
    columns: Floats,
    temperature: float,
    draws: int,
    rows: Floats,
    records: Floats,
    rng: Rng,
) -> None:
    """Shares `rows` evenly among the `active` walkers. Each is the first of `draws` moves that may be accepted."""
    found = np.empty(6, np.int64)
    shares = np.empty(len(kinds))
    total = top = 0.0
    for kind in range(len(kinds)):
        shares[kind] = (statistics[kind, GAIN] + 0.3) / (statistics[kind, TRIES] + 3.0)
        shares[kind] *= _NEAR_SHARE if kinds[kind, NEAR] else 1.0
        top = max(top, shares[kind])
    for kind in range(len(kinds)):
        total += max(shares[kind], _LEAST_SHARE * top)
        shares[kind] = total

    for turn in range(len(active)):
        walker, first = active[turn], turn * len(rows) // len(active)
        position, model, known = ahead[walker], models[walker], values[walker]
        for row in range(first, (turn + 1) * len(rows) // len(active)):
            copy_row(position, rows[row])
            records[row, KIND] = -1
            if row == first and notes[walker, UNSCORED]:
                continue
            kind, patience, i, j, a, b, luck = -1, draws, -1, 0, 0.0, 0.0, 0.0
            for _ in range(draws + 8 * len(kinds)):
                if kind < 0:
                    kind, pick = 0, uniform(rng) * total
                    while shares[kind] < pick:
                        kind += 1
                i, j, a, b = draw_move(kinds, kind, genes, position, rng)
                if i < 0:
                    statistics[kind, TRIES] += 0.1
                    kind = -1
                    continue
                count = list_features(kinds[kind, SHAPE], i, j, a, b, genes, position, found)
                change = predict_energy(model, found, count, known, columns)
                leeway = temperature + 0.5 * statistics[kind, _error_column(doubt_of(model, found, count))]
                patience -= 1
                if patience == 0 or not change > 12 * leeway:
                    luck = -np.log(1.0 - uniform(rng))
                    if patience == 0 or not change > luck * leeway:
                        break
            if i >= 0:
                apply_move(kinds[kind, SHAPE], i, j, a, b, rows[row])
                records[row, I], records[row, J], records[row, A], records[row, B] = i, j, a, b
                records[row, KIND], records[row, LUCK] = kind, luck


@kernel
def _merge(kinds: Ints, records: Floats, changes: Floats, limit: int, position: Floats, notes: Floats) -> int:
    """Applies accepted moves that do not overlap, most downhill first, and returns the row of the first, or -1.

    `changes` is infinite for the others. Neutral moves come last, since plateaus would crowd out the rest.
    """
    taken = np.zeros(len(position) + 2, np.bool_)
    leader, merged, notes[EXPECTED] = -1, 0, 0.0
    for _ in range(2 * limit):
        row, least = -1, np.inf
        for other in range(len(changes)):
            if (changes[other] if changes[other] else 1e308) < least:
                row, least = other, changes[other] if changes[other] else 1e308
        if row < 0 or merged == limit:
            break
        shape, i, j = kinds[int(records[row, KIND]), SHAPE], int(records[row, I]), int(records[row, J])
        free = not (taken[i + 1] or taken[j + 1])
        for column in range(i, j + 3 if shape >= REVERSE else i):
            free = free and not taken[column]
        if free:
            taken[i + 1] = taken[j + 1] = True
            for column in range(i + 1, j + 2 if shape >= REVERSE else i):
                taken[column] = True
            apply_move(shape, i, j, records[row, A], records[row, B], position)
            notes[EXPECTED] += changes[row] if merged else 0.0
            leader = leader if merged else row
            merged += 1
        changes[row] = np.inf
    notes[UNSCORED] = merged > 1
    return leader


@kernel
def judge(
    kinds: Ints,
    genes: Floats,
    active: Ints,
    positions: Floats,
    ahead: Floats,
    values: Floats,
    notes: Floats,
    models: Floats,
    statistics: Floats,
    columns: Floats,
    figures: Floats,
    temperature: float,
    rows: Floats,
    records: Floats,
    results: Floats,
) -> None:
    """Learns from every row, and moves each walker. `positions` is where it last stood with known `values`."""
    found = np.empty(6, np.int64)
    changes = np.empty(len(rows))
    for turn in range(len(active)):
        walker, first, stop = active[turn], turn * len(rows) // len(active), (turn + 1) * len(rows) // len(active)
        note, model, known = notes[walker], models[walker], values[walker]
        origin = results[first] if note[UNSCORED] else known
        level, outside = energy_of(origin, columns), violation_of(known)
        for row in range(first, stop):
            kind, energy = int(records[row, KIND]), energy_of(results[row], columns)
            changes[row] = np.inf
            if kind < 0:
                continue
            statistics[kind, TRIES] += 1
            change = energy - level
            if not abs(change) < np.inf:
                changes[row] = 0.0 if energy < np.inf else np.inf  # out of a region that fails
                continue
            change = change if abs(change) > 1e-14 * abs(level) else 0.0  # sums in another order
            i, j, a, b = int(records[row, I]), int(records[row, J]), records[row, A], records[row, B]
            count = list_features(kinds[kind, SHAPE], i, j, a, b, genes, ahead[walker], found)
            error = abs(change - predict_energy(model, found, count, origin, columns))
            slot = _error_column(doubt_of(model, found, count))
            statistics[kind, slot] += (error - statistics[kind, slot]) * (0.05 if statistics[kind, slot] else 1.0)
            learn(model, found, count, results[row], origin, change)
            for column in range(len(origin) if len(origin) > 1 else 0):
                columns[column, CHANGE] += abs(results[row, column] - origin[column])
                columns[column, CHANGES] += results[row, column] != origin[column]
            if change <= temperature * records[row, LUCK]:
                changes[row] = change
                if change != 0:
                    size = min(abs(change), abs(results[row, 0] - origin[0]) or np.inf)
                    _reward(statistics, figures, kind, size, change < 0, genes[i, WHOLE] > 0)

        if note[UNSCORED]:
            behind = energy_of(known, columns)
            if level <= behind + max(note[EXPECTED], 0.0) + temperature:
                note[MERGES] = min(note[MERGES] + 0.5, _MOST_MERGES)
                copy_row(ahead[walker], positions[walker])
                copy_row(origin, known)
            else:
                note[MERGES] = max(0.4 * note[MERGES], 1.0)
                note[UNSCORED] = 0
                copy_row(positions[walker], ahead[walker])
                continue
        note[MERGES] += 0.03 if note[MERGES] < 2 else 0.0
        limit = int(note[MERGES]) if stop - first > 3 else 1
        leader = _merge(kinds, records[first:stop], changes[first:stop], limit, ahead[walker], note)
        if leader >= 0:
            copy_row(rows[first + leader], positions[walker])
            copy_row(results[first + leader], known)
        level = energy_of(known, columns)
        note[LEVEL] = note[LEVEL] + 0.02 * (level - note[LEVEL]) if note[LEVEL] < np.inf and level < np.inf else level
        reweigh(columns, known, violation_of(known) < outside, 0.1 / len(active))
    set_prices(columns)


@kernel
def _reward(statistics: Floats, figures: Floats, kind: int, size: float, downhill: bool, whole: bool) -> None:
    """Credits a kind with an accepted move, by its size. Old credit fades with each new one, not with time."""
    gain = min(size / np.exp(figures[LOG_STEP]), 2.0) if figures[DOWNHILL] else 1.0
    statistics[kind, GAIN] += gain
    for other in range(len(statistics)):
        statistics[other, GAIN] *= 1 - 0.01 * gain
        statistics[other, TRIES] *= 1 - 0.01 * gain
    figures[UPHILL] += 0.0 if downhill else min(size / figures[FULL_STEP], 1.0)
    if downhill and whole:
        figures[DOWNHILL] += 1
        figures[LOG_STEP] += (np.log(size) - figures[LOG_STEP]) * 6 / (figures[DOWNHILL] + 5)
