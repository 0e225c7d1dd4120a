import moocore
import numpy as np
import pytest

from islands.algorithms.evolutionary.pareto.mating import repeats
from islands.algorithms.evolutionary.pareto.survival import advances, best_first, spread
from islands.core.population import Population


def members(objectives, violation=None):
    objectives = np.array(objectives, float)
    return Population(np.zeros((len(objectives), 1)), objectives, np.array(violation or [0] * len(objectives), float))


def test_order_is_rank_then_repeats_then_violation():
    objectives = [[np.inf, np.inf], [0, 0], [5, 5], [1, 2], [2, 1], [1, 2], [0, 0]]
    order = best_first(members(objectives, [np.inf, 2, 0, 0, 0, 0, 1]), 7).tolist()
    assert sorted(order[:2]) == [3, 4]
    assert order[2:] == [2, 5, 6, 1, 0]


@pytest.mark.parametrize("scale", [1, 1e-200, 1e307])
def test_thinning_keeps_the_ends_and_opens_clusters(scale):
    along = np.array([0, 0.01, 0.02, 0.5, 0.98, 0.99, 1])
    assert sorted(best_first(members(np.column_stack([along * scale, 1 - along])), 3)) == [0, 3, 6]


def test_a_point_that_lags_goes_before_one_on_the_front():
    corners = np.eye(3).tolist()
    assert 4 not in best_first(members([*corners, [0.33, 0.33, 0.34], [0.32, 0.6, 0.6]]), 4)


@pytest.mark.parametrize("count", [3, 5])
def test_survivors_cover_more_than_a_random_choice(count):
    points = np.abs(np.random.default_rng(1).normal(size=(400, count)))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    kept = moocore.hypervolume(points[best_first(members(points), 40)], [1.1] * count)
    assert kept > max(moocore.hypervolume(part, [1.1] * count) for part in np.split(points, 10))


def test_a_large_front_is_ordered_in_parts():
    along = np.random.default_rng(2).random(5_001)
    order = spread(np.column_stack([along, 1 - along]))
    assert sorted(order) == list(range(5_001))
    assert np.diff(np.sort(along[order[:200]])).max() < 0.02


def test_advances_are_signed_shares_of_the_range():
    front = np.array([[0.0, 10.0], [1.0, 0.0]])
    assert advances(np.array([[0.25, 5], [1, 0], [1.5, 2]]), front).tolist() == [0.5, 0, -0.2]


def test_repeats_of_parents_and_of_siblings():
    assert repeats(np.array([[1.0, 2]]), np.array([[2.0, 1], [1, 2], [2, 1], [2, 2]])).tolist() == [1, 2]
