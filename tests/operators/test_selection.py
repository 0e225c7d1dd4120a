"""Each selection against the distribution that its rule implies. Populations hold minus the fitness when maximising."""

import numpy as np
import pytest

from islands.operators.registry import OPERATORS, read
from islands.operators.selection.scaling import weights_of
from tests.operators.making import follows, picks, population_of

DRAWS = 40_000
PROPORTIONAL = ["roulette", "sus", "remainder"]

# Objectives, their unscaled weights, and their ranks from 1 for the worst.
CASES = {
    "maximising": ([-169, -576, -64, -361], [169, 576, 64, 361], [2, 4, 1, 3]),
    "minimising": ([7, 1, 4, 2], [0, 6, 3, 5], [1, 4, 2, 3]),
    "both signs": ([-5, -1, 3, 10], [15, 11, 7, 0], [4, 3, 2, 1]),
    "a zero": ([0, -1, -3], [0, 1, 3], [1, 2, 3]),
    "sum of zero": ([-1, 1], [2, 0], [2, 1]),
    "a failure": ([-1, np.inf, -3], [1, 0, 3], [2, 1, 3]),
}
cases = pytest.mark.parametrize(("objectives", "weights", "ranks"), CASES.values(), ids=CASES)


@cases
@pytest.mark.parametrize("size", [1, 2, 3])
def test_tournament(objectives, weights, ranks, size):
    rows = picks({"name": "tournament", "size": size}, population_of(objectives), DRAWS)
    assert follows(rows, [rank**size - (rank - 1) ** size for rank in ranks])


def test_a_slightly_biased_selection_fails_the_test():
    rows = picks({"name": "linear_rank", "pressure": 1.7}, population_of([3, 2, 1]), DRAWS)
    assert follows(rows, [0.3, 1, 1.7]) and not follows(rows, [0.25, 1, 1.75])


@cases
@pytest.mark.parametrize("name", PROPORTIONAL)
def test_proportional(objectives, weights, ranks, name):
    assert follows(picks(name, population_of(objectives), DRAWS), weights)


@cases
def test_stochastic_tournament(objectives, weights, ranks):
    chances, ranks = np.array(weights) / sum(weights), np.array(ranks)
    wins = [chances[ranks <= rank].sum() ** 2 - chances[ranks < rank].sum() ** 2 for rank in ranks]
    assert follows(picks("stochastic_tournament", population_of(objectives), DRAWS), wins)


@cases
def test_ranks(objectives, weights, ranks):
    population, steps = population_of(objectives), len(ranks) - 1
    linear = picks({"name": "linear_rank", "pressure": 1.5}, population, DRAWS)
    assert follows(linear, [0.5 + (rank - 1) / steps for rank in ranks])
    exponential = picks({"name": "exponential_rank", "pressure": 2**steps}, population, DRAWS)
    assert follows(exponential, [2**rank for rank in ranks])


def test_equals_share_their_ranks():
    rows = picks({"name": "linear_rank", "pressure": 2}, population_of([1, 5, 1, 9]), DRAWS)
    assert follows(rows, [2.5, 1, 2.5, 0])


def test_roulette_chances_for_x_squared():
    weights = weights_of(population_of(-(np.array([13, 24, 8, 19]) ** 2)), read("scaling", "none"), [])
    assert (weights / weights.sum()).round(3).tolist() == [0.144, 0.492, 0.055, 0.309]


@pytest.mark.parametrize("name", ["sus", "remainder"])
def test_counts_are_the_floor_or_ceiling_of_their_expectation(name):
    fitness = np.array([25, 3, 17, 31, 9])
    expected = fitness / 17
    pools = [picks(name, population_of(-fitness), 5, seed) for seed in range(2000)]
    extra = np.array([np.bincount(pool, minlength=5) for pool in pools]) - np.floor(expected)
    assert set(extra.ravel()) == {0, 1} and not extra[:, 2].any()
    assert round(expected[0] % 1, 2) == 0.47
    for column in (0, 1, 3, 4):
        assert follows(extra[:, column], [1 - expected[column] % 1, expected[column] % 1])
    assert follows([pool[0] for pool in pools], fitness), "the pool is shuffled"


@pytest.mark.parametrize("name", PROPORTIONAL)
@pytest.mark.parametrize("shift", [-100, 0, 100])
def test_scalings(name, shift):
    window, memory = {"name": name, "scaling": {"name": "window", "generations": 2}}, []
    picks(window, population_of(np.array([1, 2, 10]) + shift), 2, memory=memory)
    later = population_of(np.array([1, 2, 4]) + shift)
    assert follows(picks(window, later, DRAWS, memory=memory), [9, 8, 6])
    assert follows(picks(window, later, DRAWS, memory=memory), [3, 2, 0])
    assert len(memory) == 2

    population = population_of(shift - np.array([2, 4, 4, 4, 5, 5, 7, 9]))  # mean 5, deviation 2
    assert follows(picks({"name": name, "scaling": "sigma"}, population, DRAWS), [1, 3, 3, 3, 4, 4, 6, 8])
    cut = {"name": name, "scaling": {"name": "sigma", "c": 1}}
    assert follows(picks(cut, population, DRAWS), [0, 1, 1, 1, 2, 2, 4, 6])


EVERY = [*OPERATORS["selection"], *({"name": "roulette", "scaling": scaling} for scaling in ("window", "sigma"))]


@pytest.mark.parametrize("selection", EVERY, ids=str)
@pytest.mark.parametrize("value", [0, -2.1, 0.1, np.inf])
def test_equal_fitness_gives_uniform_picks(selection, value):
    assert follows(picks(selection, population_of([value] * 7), DRAWS), [1] * 7)


@pytest.mark.parametrize("selection", EVERY, ids=str)
def test_fitness_that_sums_to_zero_still_favours_the_better(selection):
    assert picks(selection, population_of([-1, 1]), 10_000).mean() < 0.48


@pytest.mark.parametrize("selection", EVERY, ids=str)
def test_minimising_favours_the_least(selection):
    counts = np.bincount(picks(selection, population_of([-5, -1, 3, 10]), 10_000), minlength=4)
    assert counts.sum() == 10_000 and (np.diff(counts) < 0).all()


@pytest.mark.parametrize("selection", EVERY, ids=str)
@pytest.mark.parametrize("violation", [[0, 0, 1, 2, 4], [1, 2, 3, 4, 5], [0, 1e-9, 2e-9, 3e-9, 4e-9]], ids=str)
def test_feasible_comes_first_and_then_least_violation(selection, violation):
    rows = picks(selection, population_of([5, 6, -10, -20, -30], violation), DRAWS)
    assert (np.diff(np.bincount(rows, minlength=5)) < 0).all()
