"""Crossovers and mutations against the distributions that define them."""

import itertools

import numpy as np
import pytest
from scipy import stats

from islands.core.rng import stream
from islands.operators.draws import sites
from islands.operators.sampling import sample
from islands.operators.variation import Variation
from tests.operators.making import crossed, distributed_as, follows, mutated, space_of

MANY = 20_000
BITS = {"type": "bit", "size": 6}
REALS = {"type": "real", "low": -1e6, "high": 1e6, "size": 4}
ORDER = {"type": "permutation", "size": 5}


def tally(rows, possible):
    places = {tuple(row): place for place, row in enumerate(possible)}
    return [places[tuple(row)] for row in rows.tolist()]


def test_sampling_is_uniform():
    space = space_of(
        x={"type": "real", "low": 2, "high": 3},
        n={"type": "int", "low": -1, "high": 3},
        p={"type": "permutation", "size": 3},
    )
    genes = sample(space, MANY, stream(1))
    assert distributed_as(genes[:, 0], stats.uniform(2, 1).cdf) and follows(genes[:, 1] + 1, [1] * 5)
    assert follows(tally(genes[:, 2:], itertools.permutations(range(3))), [1] * 6)


@pytest.mark.parametrize("rate", [0.002, 0.3, 0.97])
def test_sites_are_independent(rate):
    found = sites(stream(1), int(MANY / rate), rate)
    assert follows(np.diff(found) > 1 / rate, [1 - (1 - rate) ** int(1 / rate), (1 - rate) ** int(1 / rate)])
    assert abs(len(found) - MANY) < 5 * MANY**0.5


def test_sites_at_the_extremes():
    assert sites(stream(1), 100, 1.0).tolist() == list(range(100))
    assert len(sites(stream(1), 100, 0.0)) == len(sites(stream(1), 100, 5e-324)) == 0


@pytest.mark.parametrize(
    ("crossover", "points"),
    [({"name": "one_point"}, 1), ({"name": "two_point"}, 2), ({"name": "n_point", "points": 4}, 4)],
)
def test_every_set_of_cuts_is_equally_likely(crossover, points):
    first, second = crossed(BITS, crossover, [0] * 6, [1] * 6, MANY)
    cuts = [row for row in itertools.product((0, 1), repeat=5) if sum(row) == points]
    assert (first + second == 1).all() and follows(tally(abs(np.diff(first)), cuts), [1] * len(cuts))


def test_cuts_fall_between_kinds_too():
    space = space_of(x={"type": "real", "low": 0, "high": 1}, n={"type": "int", "low": 0, "high": 1}, b={"type": "bit"})
    variation, children = Variation(space, {"name": "one_point", "rate": 1}), np.empty((200, 3))
    variation.cross(np.array([[0.0] * 3, [1.0] * 3]), np.tile([0, 1], 100), children, stream(1), 0.0)
    assert set(map(tuple, children[::2])) == {(0, 1, 1), (0, 0, 1)}


def test_uniform_and_the_crossover_rate():
    first, second = crossed(BITS, {"name": "uniform", "swap": 0.3}, [0] * 6, [1] * 6, MANY)
    assert (first + second == 1).all() and follows(first.sum(axis=1), stats.binom(6, 0.3).pmf(range(7)))
    first, _ = crossed(BITS, {"name": "one_point", "rate": 0.6}, [0] * 6, [1] * 6, MANY)
    assert follows(first[:, -1], [0.4, 0.6])


@pytest.mark.parametrize("eta", [0.5, 2, 15])
def test_sbx(eta):
    first, second = crossed(REALS, {"name": "sbx", "eta": eta}, [-1] * 4, [1] * 4, MANY)
    assert np.allclose(first, -second) and follows(first == -1, [1, 1])
    moved = first[first != -1]
    assert follows(moved > 0, [1, 1])
    assert distributed_as(abs(moved), lambda b: np.where(b < 1, b ** (eta + 1) / 2, 1 - b ** -(eta + 1) / 2))


@pytest.mark.parametrize(
    ("name", "blended"),
    [("single", np.eye(4)), ("simple", np.triu(np.ones((4, 4)))), ("whole", np.ones((1, 4)))],
)
def test_arithmetic(name, blended):
    first, second = crossed(REALS, {"name": f"{name}_arithmetic", "alpha": 0.75}, [0] * 4, [8] * 4, MANY)
    assert (first + second == 8).all() and follows(tally(first, 2 * blended), [1] * len(blended))


def test_alpha_is_drawn_or_follows_its_schedule():
    first, _ = crossed(REALS, {"name": "whole_arithmetic"}, [1] * 4, [0] * 4, MANY)
    assert distributed_as(first[:, 0], stats.uniform.cdf)
    schedule = {"name": "whole_arithmetic", "alpha": 0.5, "final_alpha": 1}
    weights = [crossed(REALS, schedule, [1] * 4, [0] * 4, progress=share)[0][0, 0] for share in (0.0, 0.5, 1.0)]
    assert weights == [0.5, 0.75, 1]


def test_simplex_is_uniform_over_the_grown_simplex():
    variation, children = Variation(space_of(x=REALS), {"name": "simplex", "rate": 1}), np.empty((6000, 4))
    variation.cross(np.eye(4), np.tile([0, 1, 2], 2000), children, stream(1), 0.0)
    weights = (children[:, :3] - 1 / 3) / 2 + 1 / 3
    assert np.allclose(weights.sum(axis=1), 1)
    assert all(distributed_as(column, stats.beta(1, 2).cdf) for column in weights.T)


def test_bit_flip():
    children = mutated(BITS, {"name": "bit_flip", "rate": 0.3}, [0] * 6, MANY)
    assert follows(children.sum(axis=1), stats.binom(6, 0.3).pmf(range(7))) and follows(children.nonzero()[1], [1] * 6)


@pytest.mark.parametrize(
    ("mutation", "cumulative"),
    [
        ({"name": "gaussian", "sigma": 0.02}, stats.norm(0, 0.02).cdf),
        ({"name": "polynomial", "eta": 20}, lambda d: np.where(d < 0, (1 + d) ** 21 / 2, 1 - (1 - d) ** 21 / 2)),
        ({"name": "creep", "reach": 0.1}, stats.uniform(-0.1, 0.2).cdf),
        ({"name": "random_reset"}, stats.uniform(-0.5, 1).cdf),
    ],
    ids=["gaussian", "polynomial", "creep", "random_reset"],
)
def test_steps_of_reals(mutation, cumulative):
    children = mutated(REALS, mutation | {"rate": 0.25}, [0] * 4, MANY)
    assert follows(children != 0, [3, 1]) and distributed_as(children[children != 0] / 2e6, cumulative)


def test_steps_of_whole_numbers():
    whole = {"type": "int", "low": 0, "high": 6}
    assert follows(mutated(whole, {"name": "random_reset", "rate": 1}, [3], MANY), [1] * 7)
    steps = mutated(whole, {"name": "creep", "rate": 1, "reach": 0.5}, [3], MANY)
    assert follows(steps, np.log([4 / 3, 3 / 2, 2, 1, 2, 3 / 2, 4 / 3]))


def swap(items, a, b):
    items[a], items[b] = items[b], items[a]


def insert(items, a, b):
    items.insert(b, items.pop(a))


def inversion(items, a, b):
    a, b = sorted((a, b))
    items[a : b + 1] = items[a : b + 1][::-1]


@pytest.mark.parametrize("move", [swap, insert, inversion])
def test_permutation_mutations_make_one_uniform_move(move):
    chances = {tuple(range(5)): 0.6}
    for places in itertools.permutations(range(5), 2):
        move(items := list(range(5)), *places)
        chances[tuple(items)] = chances.get(tuple(items), 0) + 0.4 / 20
    children = mutated(ORDER, {"name": move.__name__, "rate": 0.4}, range(5), MANY)
    assert follows(tally(children, chances), list(chances.values()))


def test_inversion_moves_bits_without_changing_them():
    children = mutated(BITS, "inversion", [1, 1, 0, 0, 0, 0], 200)
    assert (children.sum(axis=1) == 2).all() and children.any(axis=0).all()
