"""What every registered operator owes its callers. test_bounds_checked.py runs this file again with checks on."""

import itertools

import numpy as np
import pytest

from islands.core.rng import stream
from islands.operators.registry import OPERATORS, read
from islands.operators.sampling import first_population, sample
from islands.operators.variation import Variation
from tests.operators.making import population_of, space_of

# For each kind: the smallest, the degenerate and an ordinary variable.
VARIABLES = {
    "real": [
        {"type": "real", "low": 2, "high": 2},
        {"type": "real", "low": [-1e150, 0, 0.1], "high": [1e150, 1e-300, 0.3]},
        {"type": "real", "low": -5, "high": 5, "size": 37},
        {"type": "real", "low": 0, "high": 1, "size": 1100},
    ],
    "int": [
        {"type": "int", "low": 3, "high": 3},
        {"type": "int", "low": [0, -(2**51)], "high": [1, 2**51]},
        {"type": "int", "low": -4, "high": 90, "size": 37},
    ],
    "bit": [{"type": "bit", "size": size} for size in (1, 2, 3, 37)],
    "choice": [{"type": "choice", "options": ["a"]}, {"type": "choice", "options": ["a", "b", "c"], "size": 37}],
    "permutation": [
        *({"type": "permutation", "size": size} for size in (1, 2, 3, 32)),
        {"type": "permutation", "size": 3, "repeat": 4},
    ],
    "tree": [{"type": "tree", "inputs": ["a", "b"], "max_depth": depth} for depth in (1, 4)],
    "machine": [{"type": "machine", "states": size, "inputs": size, "outputs": size} for size in (1, 4)],
}
VARIATORS = [
    (role, name, kind)
    for role in ("crossover", "mutation")
    for name, namesakes in OPERATORS[role].items()
    for operator in namesakes
    for kind in operator.fits
]
SELECTIONS = [
    {"name": name} | scaling
    for name, (operator,) in OPERATORS["selection"].items()
    for scaling in ([{"scaling": s} for s in OPERATORS["scaling"]] if "scaling" in operator.model_fields else [{}])
]


def assert_valid(space, genes):
    assert genes.dtype == np.float64 and genes.flags.c_contiguous and genes.shape[1] == space.width
    assert ((space.low <= genes) & (genes <= space.high)).all()
    for block in space.blocks:
        part = genes[:, block.columns]
        if block.kind == "permutation":
            assert (np.sort(part) == np.arange(part.shape[1])).all()
        elif block.kind in ("int", "bit", "choice"):
            assert (part % 1 == 0).all()
    if space.kinds & {"tree", "machine"}:  # valid if a user could give it back as an initial solution
        for row in space.decode(genes):
            space.encode(space.show(row), "initial")


@pytest.mark.parametrize(("role", "name", "kind"), VARIATORS)
def test_children_are_valid_and_repeatable_and_parents_untouched(role, name, kind):
    for variable, rate, count in itertools.product(VARIABLES[kind], (None, 1), (1, 2, 25)):
        space = space_of(x=variable)
        variation = Variation(space, **{role: name if rate is None else {"name": name, "rate": rate}})
        genes = sample(space, count, stream(count))
        assert_valid(space, genes)
        for generation in range(3):
            before, parents = genes.copy(), np.random.default_rng(generation).integers(count, size=count)
            children = variation.breed(genes, parents, stream(generation), generation / 2)
            assert len(children) == count and (genes == before).all() and not np.shares_memory(genes, children)
            assert_valid(space, children)
            assert (variation.breed(genes, parents, stream(generation), generation / 2) == children).all()
            genes = children


@pytest.mark.parametrize(("role", "name", "kind"), VARIATORS)
def test_a_rate_of_zero_clones_and_a_rate_of_one_does_not(role, name, kind):
    space = space_of(x=VARIABLES[kind][-1])
    genes, parents = sample(space, 20, stream(1)), np.arange(20)
    for rate in (0, 1):
        variation, children = Variation(space, **{role: {"name": name, "rate": rate}}), genes.copy()
        if role == "crossover":
            variation.cross(genes, parents, children, stream(2), 0.0)
        else:
            variation.mutate(children, stream(2))
        assert (children == genes).all() == (rate == 0)


def test_every_kind_breeds_in_one_space():
    space = space_of(**{f"{kind}{n}": variables[-n] for kind, variables in VARIABLES.items() for n in (1, 2)})
    initial = sample(space, 2, stream(1))
    genes = first_population(space, initial, 7, stream(2))
    assert len(genes) == 7 and (genes[:2] == initial).all()
    for crossover in (None, "one_point", "pmx"):
        assert_valid(space, Variation(space, crossover).breed(genes, np.arange(7), stream(3)))


AWKWARD = [
    ([3.0], None),
    ([np.inf], None),
    ([np.inf] * 3, None),
    ([0, 0], None),
    ([-1e308, 1e308, 5e-324, np.inf], None),
    ([4, 3, 2, 1, np.inf], [0, 1e-300, 1e300, 1e300, np.inf]),
    ([1, 2], [1, 1]),
    (np.linspace(-3, 3, 25), None),
]


@pytest.mark.parametrize("selection", SELECTIONS, ids=lambda table: "-".join(table.values()))
def test_selections_pick_the_count_asked_for(selection):
    select = read("selection", selection).bind()
    for scores, count in itertools.product(AWKWARD, (1, 2, 25)):
        population, untouched = population_of(*scores), population_of(*scores)
        rows = select(population, count, [], stream(1))
        assert rows.shape == (count,) and rows.dtype == np.int64 and rows.flags.c_contiguous
        assert rows.min() >= 0 and rows.max() < len(population)
        assert (rows == select(population, count, [], stream(1))).all()
        assert (population.objectives == untouched.objectives).all()


@pytest.mark.parametrize("name", OPERATORS["survivors"])
def test_survivors_are_the_best_that_the_rule_allows(name):
    rule, random = read("survivors", name), np.random.default_rng(1)
    for size, spread, share_infeasible in itertools.product((1, 2, 5, 25, 200), (1, 3, 10**6), (0, 0.3, 0.9)):
        children, staying = rule.counts(size)
        assert 1 <= children <= size <= children + staying
        total = size + children
        objectives = random.integers(spread, size=total) - 1.0
        violation = random.choice([1.0, 2.0, np.inf], total)
        violation[random.random(total) >= share_infeasible] = 0
        everyone = population_of(np.where(np.isinf(violation), np.inf, objectives), violation)
        old, new = everyone.take(np.arange(size)), everyone.take(np.arange(size, total))
        allowed = everyone.take([*old.ranking()[:staying], *range(size, total)])
        rule.bind()(old, new)
        rows = old.genes[:, 0].astype(int)
        assert len(set(rows)) == size and scores(old) == scores(everyone.take(rows))
        assert sorted(scores(old)) == sorted(scores(allowed))[:size]


def scores(population):
    return list(zip(population.violation.tolist(), population.objectives[:, 0].tolist(), strict=True))
