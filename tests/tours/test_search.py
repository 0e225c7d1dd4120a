import csv
from itertools import permutations

import numpy as np
import pytest

import islands
from islands.algorithms.base import Demand
from islands.applications.tsp.problem import POPULATION_CITIES
from islands.applications.tsp.search.network import network_of
from islands.core.rng import stream
from islands.core.serialization import pack, unpack
from tests.tours.making import csv_file, euclidean, job, matrix_file, plan, scatter


def solve(text, **rest):
    result = islands.run(job(text, **rest))
    assert result["state"] == "succeeded", result["error"]
    tour = result["best"]["variables"]["tour"]
    assert sorted(tour) == list(range(len(tour)))
    return tour, result["best"]["objectives"]["length"], result


def test_public_files_of_up_to_300_cities_reach_their_optima(shared_data):
    folder = shared_data / "tsplib"
    rows = [row for row in csv.DictReader((folder / "optima.csv").read_text().split()) if int(row["cities"]) <= 300]
    assert rows
    for row in rows:
        text = next(folder.glob(f"{row['name']}.*tsp")).read_text()
        stop = plan(text).spec["stop"] | {"target": int(row["optimum"])}
        assert solve(text, stop=stop)[1] == int(row["optimum"]), row["name"]


@pytest.mark.parametrize("cities", range(1, 9))
@pytest.mark.parametrize("kind", ["TSP", "ATSP"])
@pytest.mark.parametrize("fixed", [0, 2, 8])
def test_small_matrices_against_every_tour(cities, kind, fixed):
    random = np.random.default_rng(cities)
    matrix = random.integers(-20, 50, (cities, cities))
    matrix = (matrix + matrix.T if kind == "TSP" else matrix) * (1 - np.eye(cities, dtype=int))
    order = random.permutation(cities)
    edges = list(zip(order, np.roll(order, -1), strict=True))[: fixed if cities > 2 else 0]

    def steps(tour):
        return set(zip(tour, (*tour[1:], tour[0]), strict=True))

    def allowed(tour):
        return set(edges) <= steps(tour) | (steps(tour[::-1]) if kind == "TSP" else set())

    def cost(tour):
        return sum(matrix[step] for step in steps(tour))

    tours = [(0, *rest) for rest in permutations(range(1, cities))]
    tour, length, _ = solve(matrix_file(matrix, kind, edges), stop={"generations": 12})
    assert allowed(tour)
    assert length == cost(tour) == min(map(cost, filter(allowed, tours)))


def test_the_default_stop_ends_at_the_known_optimum_of_a_grid():
    points = np.random.default_rng(0).permutation(np.argwhere(np.ones((8, 9))))
    _, length, result = solve(csv_file(points))
    assert (length, result["stop_reason"]) == (72, "stagnation")


@pytest.mark.parametrize("cities", [30, 3200])
@pytest.mark.parametrize("sites", [1, 5])
def test_many_cities_in_a_few_places(cities, sites):
    points = [(n % sites, 0) for n in range(cities)]
    assert solve(csv_file(points), stop={"generations": 8})[1] == 2 * (sites - 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "ga"},
        {"algorithm": ["auto", "ga"], "islands": {"interval": 2}},
        {"islands": {"count": 3, "size": 1, "interval": 1}},
        {"islands": {"size": 7, "migrants": 7, "interval": 3, "delay": 0}},
        {"parallelism": 8},
    ],
)
def test_other_methods_and_layouts(settings):
    points = scatter(40)
    tour, length, result = solve(csv_file(points), stop={"evaluations": 1501}, **settings)
    assert length == pytest.approx(euclidean(points, tour))
    assert length < 0.7 * euclidean(points, np.arange(40))
    assert result["evaluations"] == 1501


@pytest.mark.parametrize("cities", [50, POPULATION_CITIES + 1])
def test_an_initial_tour_is_scored_unchanged_and_then_improved(cities):
    points = scatter(cities)
    given = np.lexsort((points[:, 1], points[:, 0] // 20)).tolist()
    settings = {"initial": [{"tour": given}], "islands": {"count": 1, "size": 1}}
    tour, first, _ = solve(csv_file(points), stop={"evaluations": 1}, **settings)
    assert tour == given
    assert solve(csv_file(points), stop={"evaluations": 3}, **settings)[1] < first


@pytest.mark.parametrize(("cities", "generations"), [(150, 70), (3000, 24), (POPULATION_CITIES + 1, 22)])
def test_packing_the_state_and_rebuilding_the_method_change_nothing(cities, generations):
    text = csv_file(scatter(cities))

    def history(moved):
        plans = [plan(text) for _ in range(1 + moved)]
        rngs = [stream(3, island) for island in range(2)]
        states = [plans[0].algorithms[island].begin(np.empty((0, cities)), rngs[island]) for island in range(2)]
        lengths = []
        for generation in range(generations):
            planned = plans[generation % len(plans)]
            for island, algorithm in enumerate(planned.algorithms):
                genes = algorithm.propose(states[island], Demand(1, 2**62, 1), rngs[island])
                assert (np.sort(genes) == np.arange(cities)).all()
                scored = planned.problem.score(genes, None)
                states[island] = unpack(pack(states[island])) if moved else states[island]
                algorithm.update(states[island], scored, rngs[island])
                lengths += scored.objectives[:, 0].tolist()
            if generation % 4 == 1:
                planned.algorithms[1].immigrate(states[1], planned.algorithms[0].leaders(states[0], 2), rngs[1])
        return lengths

    assert history(moved=False) == history(moved=True)


@pytest.mark.parametrize("cities", [20_000, POPULATION_CITIES + 1])
def test_large_instances_get_a_good_tour_early_without_a_matrix(cities):
    points = scatter(cities)
    tour, length, result = solve(csv_file(points), stop={"generations": 16})
    assert length == pytest.approx(euclidean(points, tour))
    assert length < 1.04 * 0.7124 * np.sqrt(cities * 1000**2)
    assert network_of(plan(csv_file(points)).problem.instance).graph.metric.table.shape == (cities, 3)
    assert result["stop_reason"] == "generations"
