import pytest

import islands
from islands.engine.migration import Topology

BITS = 48
PLANTED = {
    "variables": {"b": {"type": "bit", "size": BITS}},
    "maximize": f"sum(b * 2.0 ** arange({BITS}))",
    "initial": [{"b": [1] * BITS}],
    "algorithm": "ga",
    "seed": 1,
}
NEIGHBOURS_OF_0 = {
    "ring": {1},
    "torus": {1, 2, 3, 6},
    "star": set(range(1, 9)),
    "full": set(range(1, 9)),
    "none": set(),
}


def holders(topology, interval, delay, generations):
    """For each generation, the islands whose best is the planted one."""
    layout = {"count": 9, "size": 4, "topology": topology, "interval": interval, "delay": delay, "migrants": 1}
    history = islands.run(PLANTED | {"islands": layout, "stop": {"generations": generations}})["history"]
    return [{each["island"] for each in row["islands"] if each["best"] == 2.0**BITS - 1} for row in history]


@pytest.mark.parametrize(("interval", "delay"), [(1, 0), (3, 0), (2, 1), (2, 3)])
@pytest.mark.parametrize("topology", [*NEIGHBOURS_OF_0, "random"])
def test_a_planted_best_reaches_exactly_the_neighbours_on_time(topology, interval, delay):
    arrival = (1 + delay) * interval + 1
    drawn = set(Topology("random", 9, interval, delay, seed=(1, 0)).neighbours(0, round=1)[1])
    assert holders(topology, interval, delay, arrival) == [{0}] * arrival + [{0} | NEIGHBOURS_OF_0.get(topology, drawn)]


def test_without_a_topology_it_never_travels():
    assert holders("none", 1, 0, 20) == [{0}] * 21


def test_random_routes_change_and_give_each_island_one_source():
    routes = Topology("random", 9, 1, 0, seed=(1, 0))
    rounds = [[routes.neighbours(island, round)[0] for island in range(9)] for round in (1, 2)]
    assert rounds[0] != rounds[1]
    assert sorted(rounds[0]) == [[island] for island in range(9)]


def test_spokes_of_a_star_hear_only_from_its_hub():
    assert Topology("star", 5, 1, 0, seed=(1, 0)).neighbours(3, 1) == ([0], [0])


def test_an_island_learns_nothing_of_the_others_but_migrants():
    def first_island(count):
        layout = {"count": count, "size": 6, "topology": "none"}
        job = PLANTED | {"initial": [], "algorithm": {"name": "ga", "selection": "roulette", "horizon": 1000}}
        return [
            row["islands"][0] for row in islands.run(job | {"islands": layout, "stop": {"generations": 9}})["history"]
        ]

    assert first_island(1) == first_island(5)
