"""The textbook's examples. Cities are labelled from 1 there, and from 0 in genes."""

import numpy as np
import pytest

from islands.core.population import Population
from islands.operators.crossover.permutations import order_child, pmx_child
from islands.operators.crossover.strings import splice
from islands.operators.registry import read
from islands.operators.schemata import defining_length, order
from tests.operators.making import crossed, space_of

CITIES = {"type": "permutation", "size": 9}


def bits(*strings):
    return np.array([list(map(float, string)) for string in strings])


def tour(labels):
    return bits(labels)[0] - 1


def text(genes, first=0):
    return "".join(str(int(gene) + first) for gene in genes)


def test_binary_fields():
    whole = space_of(x={"type": "int", "low": 0, "high": 255, "encoding": "binary"})
    real = space_of(x={"type": "real", "low": 2.5, "high": 20.5, "encoding": "binary", "bits": 8})
    assert whole.decode(bits("10100011")) == 163
    assert real.decode(bits("10100011"))[0, 0] == pytest.approx(14.0059, abs=5e-5)


def test_gray_code():
    space = space_of(x={"type": "int", "low": 0, "high": 7, "encoding": "gray"})
    codes = ["000", "001", "011", "010", "110", "111", "101", "100"]
    assert space.decode(bits(*codes))[:, 0].tolist() == list(range(8))
    assert [text(space.encode({"x": x}, "")) for x in range(8)] == codes


def test_a_wing_is_one_string_of_four_fields():
    fields = {"length": (0, 16, 4), "width": (0, 8, 3), "sweep": (0, 180, 4), "pitch": (-90, 90, 5)}
    binary = {"type": "real", "encoding": "binary"}
    space = space_of(**{name: binary | {"low": a, "high": b, "bits": n} for name, (a, b, n) in fields.items()})
    assert [block.columns for block in space.blocks] == [slice(0, 16)]
    assert space.decode(bits("1111" + "000" + "0101" + "11111")).tolist() == [[16, 0, 60, 90]]


def test_n_point():
    children = np.empty((2, 8))
    splice(bits("00000000", "11111111"), np.arange(2), children, 0, np.array([1, 3, 6, 8]))
    assert list(map(text, children)) == ["01100011", "10011100"]


@pytest.mark.parametrize(
    ("cross", "scratch", "mate", "expected"),
    [
        (order_child, (2, 10), "452187693", ["218456793", "345187692"]),
        (pmx_child, 9, "937826514", ["932456718", "173826549"]),
    ],
    ids=["order", "pmx"],
)
def test_segment_crossovers(cross, scratch, mate, expected):
    parents, children = [tour("123456789"), tour(mate)], np.empty((2, 9))
    for side in (0, 1):
        cross(parents[side], parents[1 - side], children[side], 3, 7, np.empty(scratch, np.int64))
    assert [text(child, 1) for child in children] == expected


def test_cycle():
    children = crossed(CITIES, {"name": "cycle"}, tour("123456789"), tour("937826514"))
    assert [text(child[0], 1) for child in children] == ["137426589", "923856714"]


def test_edge_gives_just_the_children_that_its_rule_allows():
    parents = "123456789", "937826514"
    edges = {city: [p[(p.index(city) + step) % 9] for p in parents for step in (-1, 1)] for city in parents[0]}

    def endings(path):
        if len(path) == 9:
            return {path}
        near = set(edges[path[-1]]) - set(path)
        lists = {city: len(set(edges[city]) - set(path)) for city in near}
        shared = [city for city in near if edges[path[-1]].count(city) == 2]
        shortest = [city for city in near if lists[city] == min(lists.values())]
        return set().union(*(endings(path + city) for city in shared or shortest or set(edges) - set(path)))

    children = np.concatenate(crossed(CITIES, {"name": "edge"}, *map(tour, parents), pairs=4000))
    found = {text(child, 1) for child in children}
    assert "156287394" in found and found == set().union(*map(endings, edges))


def test_plus():
    space = space_of(x={"type": "real", "low": 0, "high": 3, "encoding": "binary", "bits": 4})
    parents, children = (
        Population(genes, (space.decode(genes) - 1) ** 2, np.zeros(4))
        for genes in (bits("1011", "0110", "0001", "1010"), bits("0000", "1110", "0010", "0101"))
    )
    read("survivors", "plus").bind()(parents, children)
    assert [text(genes) for genes in parents.genes[parents.ranking()]] == ["0101", "0110", "0010", "0001"]


def test_order_and_defining_length():
    assert [(order(h), defining_length(h)) for h in ("0**10", "0*1*11*", "***")] == [(3, 4), (4, 5), (0, 0)]
    assert defining_length("00**01*0") == 7
