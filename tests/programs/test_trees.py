import itertools
import pickle

import numpy as np
import pytest

import islands
from islands.core.rng import stream
from islands.errors import JobError
from islands.operators.sampling import sample
from islands.operators.variation import Variation
from islands.programs.functions import FUNCTIONS
from tests.operators.making import space_of

EVERYTHING = {"type": "tree", "inputs": ["x", "y"], "functions": list(FUNCTIONS)}


def trees(space, genes):
    return space.variables["t"].arguments(genes)


def tree_of(text, **spec):
    space = space_of(t=EVERYTHING | spec)
    return trees(space, space.encode({"t": text}, "initial")[None])[0]


def test_a_tree_is_called_with_numbers_or_arrays_and_shows_its_structure():
    tree = pickle.loads(pickle.dumps(tree_of("x * x - y / -2")))
    assert tree(3, 4) == tree(3, y=4) == tree(y=4, x=3) == 11
    assert tree(np.array([1, 2]), 4).tolist() == tree([1, 2], [4, 4]).tolist() == [3, 6]
    assert tree_of("1.5")(np.zeros(3), 0).tolist() == [1.5] * 3
    assert str(tree) == "x * x - div(y, -2.0)" and (tree.size, tree.depth) == (7, 2)
    assert tree.nodes == ["sub", "mul", "x", "x", "div", "y", -2.0] and tree.root.children[1].symbol == "div"
    with pytest.raises(TypeError, match="takes x, y"):
        tree(1)


def test_functions_of_ones_own_are_passed_in_the_call():
    tree = tree_of("join(x, join(y, x))", functions=["join/2"])
    assert tree("a", "b", join=lambda first, second: f"{first}-{second}") == "a-b-a"
    assert tree_of("mix(x / y)", functions=["mix/1", "/"])(6, np.array([0, 2]), mix=np.cumsum).tolist() == [1, 4]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_accepts_every_value_alike_in_both_forms(name):
    function = FUNCTIONS[name]
    cases = list(itertools.product([0.0, 1.0, -2.5, 1e-310, 1e300, -1e300, np.inf, np.nan], repeat=function.arity))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose([function.scalar(*case) for case in cases], function.array(*np.array(cases).T))


def test_protected_functions():
    assert [tree_of("x / (x - x)")(x, 0) for x in (-1, 0, 1)] == [1, 1, 1]
    assert [tree_of("log(x) + sqrt(y)")(x, -4) for x in (-1, 0, 1)] == [2, 2, 2]


@pytest.mark.parametrize("limits", [{"max_depth": 3}, {"max_depth": 12, "max_size": 20}, {"max_size": 1}])
@pytest.mark.parametrize("mutation", ["subtree", "point"])
def test_bred_trees_keep_their_limits_and_their_text_reads_back_exactly(limits, mutation):
    space, rng = space_of(t=EVERYTHING | limits), stream(1)
    variation, genes = Variation(space, mutation={"name": mutation, "rate": 1}), sample(space, 30, rng)
    for _ in range(15):
        for row, tree in zip(genes, trees(space, genes), strict=True):
            assert tree.depth <= limits.get("max_depth", 8)
            assert space.encode(space.show(row), "initial").tobytes() == row.tobytes()
        genes = variation.breed(genes, np.arange(30), rng)


def test_crossover_only_exchanges_nodes_and_point_mutation_changes_one():
    space = space_of(t=EVERYTHING)
    genes = sample(space, 40, stream(1))
    children = Variation(space, mutation={"name": "point", "rate": 0}).breed(genes, np.arange(40), stream(2))
    assert (np.sort(children.reshape(20, -1)) == np.sort(genes.reshape(20, -1))).all()
    children = genes.copy()
    Variation(space, mutation={"name": "point", "rate": 1}).mutate(children, stream(3))
    assert ((children != genes).sum(axis=1) == 1).all()


def test_the_first_trees_are_ramped_half_and_half():
    space = space_of(t={"type": "tree"})
    full = [
        tree.depth for tree in trees(space, sample(space, 800, stream(1))) if tree.size == 2 ** (tree.depth + 1) - 1
    ]
    assert all(70 < full.count(depth) < 170 for depth in (2, 3, 4, 5))


def test_rewarding_size_never_breaks_the_depth_limit():
    depths = set()
    job = {"variables": {"t": {"type": "tree", "max_depth": 5}}, "maximize": "value", "seed": 1}
    job |= {"evaluator": lambda t: depths.add(t.depth) or t.size, "islands": {"size": 10}, "stop": {"generations": 200}}
    assert islands.run(job)["best"]["objectives"]["fitness"] == 63 and max(depths) == 5


def test_genetic_programming_finds_a_polynomial():
    x = np.linspace(-2, 2, 20)
    job = {"variables": {"t": {"type": "tree", "functions": ["+", "-", "*"], "constants": False}}, "seed": 1}
    job |= {"evaluator": lambda t: np.abs(t(x) - x**3 - x).max(), "stop": {"target": 1e-9, "evaluations": 10_000}}
    assert eval(islands.run(job)["best"]["variables"]["t"], {"x": 7}) == 350


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("neg(" * 9 + "x" + ")" * 9, "deeper than max_depth"),
        ("-" * 20_000 + "x", "deeper than max_depth"),
        ("x" * 10**6, "too long"),
        ("x +", "should be text"),
        ("x.real", "should be text"),
        (["x"], "should be text"),
        ("z", "unknown input 'z'"),
        ("open(x)", "not among this tree's functions"),
        ("sin(x, y)", "it takes 1"),
        ("1e999", "within"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_seed_is_refused(text, words):
    with pytest.raises(JobError, match=f"initial.t: .*{words}"):
        tree_of(text)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"functions": ["sine"]}, "functions.0.*did you mean 'sin'"),
        ({"functions": ["+", "add"]}, "functions.1.*second time"),
        ({"functions": ["add/3"]}, "built in"),
        ({"functions": ["go/0"]}, "leaves go in"),
        ({"inputs": ["a b"]}, "inputs.0"),
        ({"inputs": ["a", "a"]}, "inputs.1"),
        ({"inputs": [], "constants": False}, "needs leaves"),
        ({"constants": [2, 1]}, "constants"),
        ({"max_depth": 1000}, "max_depth"),
    ],
)
def test_a_bad_tree_variable_is_refused(spec, words):
    with pytest.raises(JobError, match=words):
        space_of(t={"type": "tree"} | spec)
