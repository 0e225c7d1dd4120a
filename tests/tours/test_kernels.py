import numpy as np
import pytest

from islands.applications.tsp.search.construction import construct
from islands.applications.tsp.search.crossover import breed, graft, take_census
from islands.applications.tsp.search.local_search import descend, kick
from islands.applications.tsp.search.long_edges import reconnect
from islands.applications.tsp.search.network import network_of
from islands.core.rng import stream
from tests.tours.making import csv_file, euclidean, plan, scatter


def graph_of(points):
    return network_of(plan(csv_file(points)).problem.instance).graph


def shuffled(cities, seed):
    return np.random.default_rng(seed).permutation(cities).astype(np.int32)


@pytest.mark.parametrize("cities", [5, 6, 9, 40, 300])
@pytest.mark.parametrize("depth", [1, 5])
def test_descents_and_kicks_never_lengthen_a_tour(cities, depth):
    points = scatter(cities)
    graph, rng = graph_of(points), stream(1)
    for seed in range(10):
        tour = shuffled(cities, seed)
        lengths = [euclidean(points, tour)]
        descend(graph, tour, tour.copy(), depth)
        lengths.append(euclidean(points, tour))
        for node in tour[:30].copy():
            kick(graph, tour, np.array([node]), rng)
            lengths.append(euclidean(points, tour))
        assert sorted(tour) == list(range(cities))
        assert np.diff(lengths).max() < 1e-8


@pytest.mark.parametrize("cities", [6, 12, 200])
@pytest.mark.parametrize("blend", [False, True])
def test_children_are_shorter_tours_and_the_census_follows_them(cities, blend):
    points = scatter(cities)
    graph, rng = graph_of(points), stream(1)
    tours = np.array([shuffled(cities, seed) for seed in range(10)])
    census, total = take_census(graph, tours), 0
    for _ in range(20):
        before = np.array([euclidean(points, tour) for tour in tours])
        replaced = breed(graph, tours, np.arange(11) % 10, census, blend, rng)
        gains = before - [euclidean(points, tour) for tour in tours]
        assert gains.min() > -1e-8
        assert (gains > 1e-8).sum() == replaced
        assert (np.sort(tours) == np.arange(cities)).all()
        assert (census == take_census(graph, tours)).all()
        total += replaced
    assert total >= 5


def test_a_graft_adds_the_gains_of_two_tours():
    points = scatter(2000)
    points = points[points[:, 0].argsort()]
    graph, rng = graph_of(points), stream(1)
    start = construct(graph, rng)
    descend(graph, start, start.copy())
    west, east = start.copy(), start.copy()
    kick(graph, west, np.arange(500, dtype=np.int32), rng)
    kick(graph, east, np.arange(1500, 2000, dtype=np.int32), rng)
    lengths = euclidean(points, west), euclidean(points, east)
    gain = graft(graph, west, east, 0, 1000, rng)
    assert sorted(west) == list(range(2000))
    assert euclidean(points, west) == pytest.approx(lengths[0] - gain)
    assert euclidean(points, west) < min(lengths)


@pytest.mark.parametrize("cities", [400, 4000])
def test_neighbours_lead_out_of_clusters(cities):
    cluster = np.arange(cities) % 4
    network = network_of(plan(csv_file(scatter(cities) + 1e6 * scatter(4, seed=1)[cluster])).problem.instance)
    cluster_of_node = np.empty(cities, int)
    cluster_of_node[network.tours(np.arange(cities)[None])[0]] = cluster
    leaves = (cluster_of_node[network.graph.near] != cluster_of_node[:, None]).any(axis=1)
    assert set(cluster_of_node[leaves]) == {0, 1, 2, 3}


def test_clusters_are_put_in_order():
    angles = 2 * np.pi * np.random.default_rng(0).permutation(30).repeat(100) / 30
    points = scatter(3000) + 1e7 * np.column_stack([np.cos(angles), np.sin(angles)])
    network = network_of(plan(csv_file(points)).problem.instance)
    mended = reconnect(network.graph, network.tours(np.arange(3000)[None])[0], stream(1))
    tour = network.genes(mended[None])[0].astype(int)
    assert sorted(tour) == list(range(3000))
    assert euclidean(points, tour) < 1.03 * 2 * np.pi * 1e7
