"""The kernels of annealing: propose moves that the model does not rule out, then judge them by the Metropolis rule.

A chain proposes from `ahead`, which is its last scored position with every move accepted since. While that is not
itself scored, it is the first of the chain's rows in each batch, and the moves are undone if it disappoints.
"""

from typing import Any, NamedTuple

import numpy as np

from islands.algorithms.local.moves import (
    INTEGER,
    MOST_FEATURES,
    NEAR,
    REVERSE,
    SHAPE,
    Move,
    Neighbourhood,
    apply_move,
    copy_row,
    draw_move,
    list_features,
)
from islands.algorithms.local.penalties import (
    CHANGE,
    CHANGES,
    energy_of,
    learn,
    predict_energy,
    reweigh,
    set_prices,
    variance_of,
    violation_of,
)
from islands.core.arrays import Bools, Floats, Ints, Rng
from islands.core.rng import uniform
from islands.kernels.decorators import inlined, inlined_no_refcount, kernel

# A chain's notes: whether `ahead` is unscored, the change expected of it, how many moves may be applied at once, its
# recent energy, and how often `ahead` has been abandoned.
UNSCORED, EXPECTED, MERGES, LEVEL, ABANDONED = range(5)
# A row's move, its kind (-1 for `ahead` itself), and its Metropolis threshold in temperatures.
I, J, A, B, KIND, THRESHOLD = range(6)  # noqa: E741
# A kind's statistics. From ERRORS on they are the model's mean error, by how many features are unknown.
GAIN, TRIES, ERRORS = range(3)
ERROR_CLASSES = 4
# The mean log size of recent downhill steps, their number, and uphill steps not yet counted. Those smaller than
# FULL_STEP count in part, since a chain can flicker among tiny steps at any temperature.
LOG_STEP, DOWNHILL, UPHILL, FULL_STEP = range(4)

# All of these are tuned, on drawn instances of benchmarks.combinatorial.
FIRST_MERGES, _MOST_MERGES = 2, 64
_MORE_MERGES, _FEWER_MERGES, _MERGES_REGAINED = 0.5, 0.4, 0.03  # added after a success; kept after a failure
_ROWS_TO_MERGE = 4  # with fewer, scoring a merge costs too large a part of the batch
_PRIOR_GAIN, _PRIOR_TRIES = 0.3, 3.0
_LEAST_SHARE = 0.04  # of the best kind's share, for any kind
_NEAR_SHARE = 0.05  # near moves are few, and are accepted often only because they undo each other
_VOID_TRY, _VOID_DRAWS = 0.1, 8  # what a move that changes nothing counts for, and how many each kind may draw
_MOST_GAIN = 2.0  # for one move, in recent downhill steps
_GAIN_RATE, _ERROR_RATE, _LEVEL_RATE, _WEIGHT_RATE = 0.01, 0.05, 0.02, 0.1
_RECENCY = 6  # the step's size rests on about the last sixth of the downhill steps
_ERROR_LEEWAY = 0.5  # of the model's mean error, added to the temperature when it screens a move
_HOPELESS = 12  # temperatures uphill
_CLASSES_PER_FEATURE, _CLASS_OFFSET = 1.2, 0.3


class Chains(NamedTuple):
    """One row for each chain."""

    positions: Floats
    values: Floats  # of the positions: the objective, then the excesses
    ahead: Floats
    notes: Floats
    models: Floats


class Lessons(NamedTuple):
    """What all chains have learnt."""

    kinds: Floats
    penalties: Floats
    steps: Floats


class Proposal(NamedTuple):
    """A batch's moves, the chains that share them evenly, and those chains' rows when the batch was made."""

    moves: Floats
    chains: Ints
    ahead: Floats
    values: Floats
    notes: Floats


# The fields of a Neighbourhood, Chains, Lessons and Proposal. Numba takes 2 us to receive each tuple that has names.
Tables = tuple[Any, Any, Any, Any]


@inlined
def _named(tables: Tables) -> tuple[Neighbourhood, Chains, Lessons, Proposal]:
    return Neighbourhood(*tables[0]), Chains(*tables[1]), Lessons(*tables[2]), Proposal(*tables[3])


@inlined
def _error_column(variance: float) -> int:
    return ERRORS + min(int(variance * _CLASSES_PER_FEATURE + _CLASS_OFFSET), ERROR_CLASSES - 1)


@inlined_no_refcount
def _move_of(kinds: Ints, moves: Floats, row: int) -> Move:
    shape = kinds[int(moves[row, KIND]), SHAPE]
    return Move(shape, int(moves[row, I]), int(moves[row, J]), moves[row, A], moves[row, B])


@inlined
def _cumulative_shares(kinds: Ints, statistics: Floats) -> Floats:
    shares = np.empty(len(kinds))
    total = top = 0.0
    for kind in range(len(kinds)):
        shares[kind] = (statistics[kind, GAIN] + _PRIOR_GAIN) / (statistics[kind, TRIES] + _PRIOR_TRIES)
        shares[kind] *= _NEAR_SHARE if kinds[kind, NEAR] else 1.0
        top = max(top, shares[kind])
    for kind in range(len(kinds)):
        total += max(shares[kind], _LEAST_SHARE * top)
        shares[kind] = total
    return shares


@kernel
def propose(tables: Tables, temperature: float, draws: int, rng: Rng) -> Floats:
    """Fills in the proposal's moves, and returns their rows. Each is the first of `draws` that may be accepted."""
    neighbourhood, chains, lessons, proposal = _named(tables)
    kinds, genes, statistics, moves = neighbourhood.kinds, neighbourhood.genes, lessons.kinds, proposal.moves
    rows, found = np.empty((len(moves), len(genes))), np.empty(MOST_FEATURES, np.int64)
    shares, penalties = _cumulative_shares(kinds, statistics), lessons.penalties
    for turn, chain in enumerate(proposal.chains):
        origin, model, values = proposal.ahead[chain], chains.models[chain], proposal.values[chain]
        first, stop = turn * len(rows) // len(proposal.chains), (turn + 1) * len(rows) // len(proposal.chains)
        for row in range(first, stop):
            copy_row(origin, rows[row])
            moves[row, KIND] = -1
            if row == first and proposal.notes[chain, UNSCORED]:
                continue
            kind, patience, move, threshold = -1, draws, Move(0, -1, 0, 0.0, 0.0), 0.0
            for _ in range(draws + _VOID_DRAWS * len(kinds)):
                if kind < 0:
                    kind, pick = 0, uniform(rng) * shares[-1]
                    while shares[kind] < pick:
                        kind += 1
                move = draw_move(kinds, kind, genes, origin, rng)
                if move.i < 0:
                    statistics[kind, TRIES] += _VOID_TRY
                    kind = -1
                    continue
                count = list_features(move, genes, origin, found)
                change = predict_energy(model, found, count, values, penalties)
                leeway = temperature + _ERROR_LEEWAY * statistics[kind, _error_column(variance_of(model, found, count))]
                patience -= 1
                if patience == 0 or not change > _HOPELESS * leeway:
                    threshold = -np.log(1.0 - uniform(rng))
                    if patience == 0 or not change > threshold * leeway:
                        break
            if move.i >= 0:
                apply_move(move, rows[row])
                moves[row, I], moves[row, J], moves[row, A], moves[row, B] = move.i, move.j, move.a, move.b
                moves[row, KIND], moves[row, THRESHOLD] = kind, threshold
    return rows


@kernel
def judge(tables: Tables, temperature: float, rows: Floats, results: Floats) -> None:
    """Learns from every row, and moves each chain, which other batches may have moved since this one was made."""
    neighbourhood, chains, lessons, proposal = _named(tables)
    kinds, genes, moves = neighbourhood.kinds, neighbourhood.genes, proposal.moves
    statistics, penalties = lessons.kinds, lessons.penalties
    found, changes = np.empty(MOST_FEATURES, np.int64), np.empty(len(rows))
    for turn, chain in enumerate(proposal.chains):
        first, stop = turn * len(rows) // len(proposal.chains), (turn + 1) * len(rows) // len(proposal.chains)
        note, model, values, ahead = (
            chains.notes[chain],
            chains.models[chain],
            chains.values[chain],
            chains.ahead[chain],
        )
        origin, then = proposal.ahead[chain], proposal.notes[chain]
        before = results[first] if then[UNSCORED] else proposal.values[chain]
        level, outside = energy_of(before, penalties), violation_of(values)
        for row in range(first, stop):
            kind, energy = int(moves[row, KIND]), energy_of(results[row], penalties)
            changes[row] = np.inf
            if kind < 0:
                continue
            statistics[kind, TRIES] += 1
            change = energy - level
            if not abs(change) < np.inf:
                changes[row] = 0.0 if energy < np.inf else np.inf  # out of a region that fails
                continue
            change = change if abs(change) > 1e-14 * abs(level) else 0.0  # sums in another order
            move = _move_of(kinds, moves, row)
            count = list_features(move, genes, origin, found)
            error = abs(change - predict_energy(model, found, count, before, penalties))
            slot = _error_column(variance_of(model, found, count))
            statistics[kind, slot] += (error - statistics[kind, slot]) * (_ERROR_RATE if statistics[kind, slot] else 1)
            learn(model, found, count, results[row], before, change)
            for column in range(len(before) if len(before) > 1 else 0):
                penalties[column, CHANGE] += abs(results[row, column] - before[column])
                penalties[column, CHANGES] += results[row, column] != before[column]
            if change <= temperature * moves[row, THRESHOLD]:
                changes[row] = change
                if change != 0:
                    size = min(abs(change), abs(results[row, 0] - before[0]) or np.inf)
                    _reward(statistics, lessons.steps, kind, size, change < 0, genes[move.i, INTEGER] > 0)

        taken = np.zeros(len(ahead) + 2, np.bool_)  # genes that moves must leave alone, with a margin on each side
        is_stale = False
        for column in range(len(ahead)):
            taken[column + 1] = ahead[column] != origin[column]
            is_stale |= ahead[column] != origin[column]
        if then[UNSCORED] and then[ABANDONED] == note[ABANDONED]:
            if level > energy_of(proposal.values[chain], penalties) + max(then[EXPECTED], 0.0) + temperature:
                note[MERGES], note[UNSCORED] = max(_FEWER_MERGES * note[MERGES], 1.0), 0
                note[ABANDONED] += 1
                copy_row(chains.positions[chain], ahead)
                continue
            note[MERGES] = min(note[MERGES] + _MORE_MERGES, _MOST_MERGES)
        if note[UNSCORED] and (not is_stale or level < energy_of(values, penalties)):
            copy_row(origin, chains.positions[chain])
            copy_row(before, values)

        note[MERGES] += _MERGES_REGAINED if note[MERGES] < FIRST_MERGES else 0.0
        limit = int(note[MERGES]) if stop - first >= _ROWS_TO_MERGE else 1
        leader, merged, expected = _merge(kinds, moves[first:stop], changes[first:stop], limit, ahead, taken)
        if merged and (not is_stale or energy_of(results[first + leader], penalties) < energy_of(values, penalties)):
            copy_row(rows[first + leader], chains.positions[chain])
            copy_row(results[first + leader], values)
        note[UNSCORED] = (merged or note[UNSCORED]) > 0 if is_stale else merged > 1
        note[EXPECTED] = expected
        level = energy_of(values, penalties)
        is_known = note[LEVEL] < np.inf and level < np.inf
        note[LEVEL] = note[LEVEL] + _LEVEL_RATE * (level - note[LEVEL]) if is_known else level
        reweigh(penalties, values, violation_of(values) < outside, _WEIGHT_RATE / len(proposal.chains))
    set_prices(penalties)


@inlined_no_refcount
def _merge(
    kinds: Ints, moves: Floats, changes: Floats, limit: int, ahead: Floats, taken: Bools
) -> tuple[int, int, float]:
    """Applies accepted moves that do not overlap, most downhill first. Returns the row of the first, how many there
    were, and the change expected of the others.

    `changes` is infinite for moves not accepted. Neutral moves come last, since plateaus would crowd out the rest.
    """
    leader, merged, expected = -1, 0, 0.0
    for _ in range(2 * limit):
        row, least = -1, np.inf
        for other in range(len(changes)):
            if (changes[other] if changes[other] else 1e308) < least:
                row, least = other, changes[other] if changes[other] else 1e308
        if row < 0 or merged == limit:
            break
        move = _move_of(kinds, moves, row)
        free = not (taken[move.i + 1] or taken[move.j + 1])
        for column in range(move.i, move.j + 3 if move.shape >= REVERSE else move.i):
            free = free and not taken[column]
        if free:
            taken[move.i + 1] = taken[move.j + 1] = True
            for column in range(move.i + 1, move.j + 2 if move.shape >= REVERSE else move.i):
                taken[column] = True
            apply_move(move, ahead)
            expected += changes[row] if merged else 0.0
            leader = leader if merged else row
            merged += 1
        changes[row] = np.inf
    return leader, merged, expected


@inlined_no_refcount
def _reward(statistics: Floats, steps: Floats, kind: int, size: float, downhill: bool, integer: bool) -> None:
    """Credits a kind with an accepted move, by its size. Old credit fades with each new one, not with time."""
    gain = min(size / np.exp(steps[LOG_STEP]), _MOST_GAIN) if steps[DOWNHILL] else 1.0
    statistics[kind, GAIN] += gain
    for other in range(len(statistics)):
        statistics[other, GAIN] *= 1 - _GAIN_RATE * gain
        statistics[other, TRIES] *= 1 - _GAIN_RATE * gain
    steps[UPHILL] += 0.0 if downhill else min(size / steps[FULL_STEP], 1.0)
    if downhill and integer:
        steps[DOWNHILL] += 1
        steps[LOG_STEP] += (np.log(size) - steps[LOG_STEP]) * _RECENCY / (steps[DOWNHILL] + _RECENCY - 1)
