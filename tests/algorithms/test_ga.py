"""ga, sga and es, as jobs and through the contract with the engine."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import islands
from islands.algorithms import ALGORITHMS
from islands.algorithms.base import Demand
from islands.algorithms.generational import Generation
from islands.core.population import Population, Scored
from islands.core.rng import stream
from islands.engine.plan import Plan
from islands.operators.registry import OPERATORS, default, fitting

EXAMPLES = Path(__file__).parents[2] / "examples"
ONE_MAX = {"variables": {"b": {"type": "bit", "size": 60}}, "maximize": "sum(b)"}
HALVES = ONE_MAX | {"maximize": "sum(b[:30]) + sum(1 - b[30:])"}  # in which moving bits about can gain too
SPHERE = {"variables": {"x": {"type": "real", "low": -5, "high": 5, "size": 10}}, "minimize": "sum(x**2)"}
LATTICE = {"variables": {"x": {"type": "int", "low": -50, "high": 50, "size": 10}}, "minimize": "sum(x**2)"}
X_SQUARED = {"variables": {"x": {"type": "int", "low": 0, "high": 31}}, "maximize": "x^2", "algorithm": "sga"}
MIXED = {
    "variables": {
        "x": {"type": "real", "low": -1, "high": 1, "size": 2},
        "n": {"type": "int", "low": 3000, "high": 4000},
        "b": {"type": "bit", "size": 3},
        "p": {"type": "permutation", "size": 4},
    },
    "minimize": "sum(x**2) + abs(n - 3500) + sum(b) + p[0]",
}
METHODS = [
    *({"name": "ga", "survivors": name} for name in OPERATORS["survivors"]),
    {"name": "ga", "selection": {"name": "sus", "scaling": "window"}},
    {"name": "sga"},
    {"name": "sga", "reorder": True},
    {"name": "es"},
    {"name": "es", "survivors": "plus", "recombination": "discrete", "steps": "one"},
    {"name": "es", "recombination": "none"},
]
methods = pytest.mark.parametrize("method", METHODS, ids=str)


def best(job, evaluations=40_000, **more):
    result = islands.run(job | {"seed": 1, "stop": {"evaluations": evaluations}} | more)
    return result["best"]["objectives"]["fitness"]


def island(job, size, **more):
    plan = Plan(job | {"islands": {"count": 1, "size": size}} | more, Path())
    rng = stream(1)
    return plan.algorithms[0], plan.algorithms[0].begin(plan.initial, rng), rng


def step(algorithm, state, rng):
    algorithm.update(state, algorithm.problem.score(algorithm.propose(state, Demand(1, 2**62, 1), rng), None), rng)


def tour_job():
    """Twenty cities on an uneven circle, round which the shortest tour goes."""
    angles = np.random.default_rng(1).uniform(0, 2 * np.pi, 20)
    cities = np.exp(1j * angles)
    job = {
        "variables": {"tour": {"type": "permutation", "size": 20}},
        "define": {"distance": abs(cities[:, None] - cities).tolist()},
        "minimize": "sum(distance[tour, roll(tour, 1)])",
    }
    ordered = cities[angles.argsort()]
    return job, abs(ordered - np.roll(ordered, 1)).sum()


def named_alone(kind, selections=True):
    roles = {role: fitting(role, kind) for role in ("crossover", "mutation")} | {"survivors": OPERATORS["survivors"]}
    if selections:
        roles["selection"] = OPERATORS["selection"]
    tables = [{"name": "ga", role: name} for role, names in roles.items() for name in names]
    return pytest.mark.parametrize("algorithm", tables, ids=lambda table: list(table.values())[1])


@named_alone("bit")
def test_named_alone_on_one_max(algorithm):
    assert best(ONE_MAX, algorithm=algorithm) >= 56


@named_alone("real")
def test_named_alone_on_a_sphere(algorithm):
    assert best(SPHERE, algorithm=algorithm) < 1


@named_alone("int", selections=False)
def test_named_alone_on_whole_numbers(algorithm):
    assert best(LATTICE, algorithm=algorithm) < 100


@named_alone("permutation")
def test_named_alone_on_a_tour(algorithm):
    job, shortest = tour_job()
    assert best(job, algorithm=algorithm) <= 1.3 * shortest


def share_of_gap_left(kind, algorithm):
    """Of the gap between the first generation's best and the optimum, after 30 more; the median of three seeds."""
    job, optimum = {"bit": (HALVES, 60), "real": (SPHERE, 0), "int": (LATTICE, 0), "permutation": tour_job()}[kind]
    job = job | {"algorithm": {"name": "ga"} | algorithm, "islands": {"size": 100}}
    first, last = (
        np.array([best(job, evaluations, seed=seed) for seed in range(3)]) - optimum for evaluations in (100, 3_100)
    )
    return np.median(last / first)


def switched_off(role, kind):
    return {role: {"name": default(role, kind).name, "rate": 0}}


def operators(role):
    kinds = ("bit", "real", "int", "permutation")
    return pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in kinds for name in fitting(role, kind)])


@operators("crossover")
def test_a_crossover_gains_with_no_mutation(kind, name):
    assert share_of_gap_left(kind, {"crossover": name} | switched_off("mutation", kind)) < 0.8


@operators("mutation")
def test_a_mutation_gains_with_no_crossover(kind, name):
    assert share_of_gap_left(kind, {"mutation": name} | switched_off("crossover", kind)) < 0.8


@pytest.mark.parametrize("kind", ["bit", "real", "int", "permutation"])
def test_cloning_gains_nothing(kind):
    assert share_of_gap_left(kind, switched_off("crossover", kind) | switched_off("mutation", kind)) == 1


def test_sga_finds_961():
    job = X_SQUARED | {"islands": {"size": 20}, "runs": 30, "seed": 1, "stop": {"generations": 50, "target": 961}}
    result = islands.run(job)
    assert result["runs"]["hits"] >= 27
    assert result["spec"]["variables"]["x"]["encoding"] == "binary"
    settled = result["spec"]["algorithm"]
    names = [settled[role]["name"] for role in ("selection", "crossover", "mutation", "survivors")]
    assert names == ["roulette", "one_point", "bit_flip", "generational"] and settled["survivors"]["elites"] == 0


@pytest.mark.parametrize("reorder", [False, True])
def test_sga_maximises_one_max(reorder):
    job = ONE_MAX | {"variables": {"b": {"type": "bit", "size": 30}}}
    assert best(job, algorithm={"name": "sga", "reorder": reorder}) == 30


def test_reordering_changes_linkage_and_keeps_meaning():
    settings = {"name": "sga", "reorder": 1, "crossover": {"name": "one_point", "rate": 1}}
    settings |= {"selection": {"name": "tournament", "size": 1}, "mutation": {"name": "bit_flip", "rate": 0}}
    job = {"variables": {"b": {"type": "bit", "size": 4}}, "maximize": "sum(b)", "algorithm": settings}
    algorithm, state, rng = island(job, 200, initial=[{"b": [0] * 4}, {"b": [1] * 4}] * 100)
    step(algorithm, state, rng)
    state.population.genes[1::2, 4:] = [2, 0, 3, 1]  # the order of the fitter parents
    children = {"".join(map(str, row)) for row in algorithm.propose(state, Demand(1, 2**62, 1), rng).astype(int)}
    assert children == {"0000", "1111", "0010", "1101", "1010", "0101", "1011", "0100"}
    assert (np.sort(state.asked) == range(4)).all() and len(np.unique(state.asked, axis=0)) > 2


@pytest.mark.parametrize("method", METHODS[-3:], ids=str)
def test_es_adapts_its_steps(method):
    assert best(SPHERE, 20_000, algorithm=method) < 1e-6
    assert best(LATTICE, 20_000, algorithm=method) <= 1


def test_es_learns_a_step_for_each_gene():
    job = SPHERE | {"define": {"w": (100.0 ** np.arange(10) ** 0.5).tolist()}, "minimize": "sum(w * x**2)"}
    assert best(job, algorithm="es") < 1e-10 < 1e-3 < best(job, algorithm={"name": "es", "steps": "one"})


@pytest.mark.parametrize("name", ["ga", "es"])
def test_an_optimum_on_the_bound_is_reached_and_never_passed(name):
    job = {"variables": {"x": {"type": "real", "low": -1.5, "high": 1.5, "size": 2}}, "minimize": "x[1]"}
    assert best(job, 2000, algorithm=name) == -1.5


@methods
def test_constraints_are_met(method):
    job = {"variables": {"x": {"type": "real", "low": 0, "high": 4, "size": 2}}, "minimize": "sum(x)"}
    assert 4 <= best(job, 8000, algorithm=method, constraints=["x >= 2"]) < 4.3


def job_for(method):
    return (X_SQUARED if method.get("reorder") else MIXED) | {"algorithm": method}


@methods
def test_a_better_migrant_stays(method):
    algorithm, state, rng = island(job_for(method), 6)
    step(algorithm, state, rng)
    genes = algorithm.members(state).genes[:1].copy()
    algorithm.immigrate(state, Population(genes, np.array([[-1e9]]), np.zeros(1)), rng)
    assert algorithm.leaders(state, 1).objectives.tolist() == [[-1e9]]


@methods
def test_the_spec_means_the_same_when_submitted_again(method):
    first = islands.run(job_for(method) | {"stop": {"evaluations": 700}, "islands": {"count": 2, "size": 9}})
    again = islands.run(first["spec"])
    assert (again["spec"], again["history"]) == (first["spec"], first["history"])


def test_a_list_of_methods_shares_plain_numbers():
    result = islands.run(SPHERE | {"algorithm": ["ga", "sga", "es"], "seed": 1, "stop": {"evaluations": 9000}})
    assert result["best"]["objectives"]["fitness"] < 0.1


@pytest.mark.parametrize(
    ("survivors", "asked", "again"),
    [({"name": "generational", "elites": 2}, 8, 2), ({"name": "steady_state", "gap": 0}, 8, 7), ("plus", 16, 8)],
)
def test_noisy_survivors_are_scored_afresh(survivors, asked, again):
    noisy = {"type": "python", "function": "model:measure", "noisy": True}
    job = SPHERE | {"minimize": "value", "evaluator": noisy, "algorithm": {"name": "ga", "survivors": survivors}}
    algorithm, state, rng = island(job, 8)
    first = algorithm.propose(state, Demand(1, 2**62, 1), rng).copy()
    algorithm.update(state, Scored(first, np.arange(8.0)[:, None].copy(), np.zeros(8), np.empty((8, 0))), rng)
    second = algorithm.propose(state, Demand(1, 2**62, 1), rng)
    assert len(second) == asked == algorithm.batch_limit and (second[:again] == first[:again]).all()
    algorithm.update(state, Scored(second, np.full((asked, 1), 99.0), np.zeros(asked), np.empty((asked, 0))), rng)
    assert algorithm.members(state).objectives.tolist() == [[99]] * 8


def test_watch_gives_the_count_the_mean_and_the_bound():
    settings = {"name": "sga", "crossover": {"name": "one_point", "rate": 0.5}}
    settings["mutation"] = {"name": "bit_flip", "rate": 0.01}
    job = X_SQUARED | {"watch": ["1****", "1***0", "11111"], "initial": [{"x": x} for x in (13, 24, 8, 19)]}
    algorithm, state, rng = island(job, 4, algorithm=settings)
    step(algorithm, state, rng)
    assert algorithm.figures(Generation(state))["schemata"] == [
        {"schema": "1****", "count": 2, "mean": 468.5, "bound": pytest.approx(2 * 468.5 / 292.5 * (1 - 0.01))},
        {"schema": "1***0", "count": 1, "mean": 576, "bound": pytest.approx(576 / 292.5 * (1 - 0.5 - 0.02))},
        {"schema": "11111", "count": 0, "mean": None, "bound": 0},
    ]


def test_the_schema_theorem_holds_on_average():
    result = islands.run(X_SQUARED | {"watch": ["1**1*"], "seed": 1, "runs": 40, "stop": {"generations": 1}})
    figures = [row["islands"][0]["figures"]["schemata"][0] for row in result["history"]]
    assert sum(now["count"] for now in figures[1::2]) >= sum(before["bound"] for before in figures[0::2]) > 0


def test_the_wing_example_finds_the_best_of_all_strings():
    result = islands.run(EXAMPLES / "wing-bits" / "job.toml")
    problem = Plan(result["spec"] | {"files": {}}, Path()).problem
    everyone = problem.score(np.array(list(itertools.product((0.0, 1.0), repeat=16))), None)
    assert result["best"]["variables"] == problem.variables(everyone.genes[everyone.ranking()[0]])


@pytest.mark.parametrize(
    ("job", "field", "mend"),
    [
        *(
            (SPHERE | {"maximize": {"first": "x[0]"}, "algorithm": name}, "algorithm.name", "nsga2")
            for name in ("ga", "sga", "es")
        ),
        (ONE_MAX | {"algorithm": "es"}, "algorithm.name", "needs .*reals"),
        (SPHERE | {"algorithm": {"name": "es", "mu": 9}, "islands": {"size": 8}}, "algorithm.mu", "at most"),
        (MIXED | {"algorithm": {"name": "sga", "reorder": 0.5}}, "algorithm.reorder", "bit string"),
        (X_SQUARED | {"watch": ["1****", "1***"]}, "watch.1", "5 characters"),
        (X_SQUARED | {"watch": ["1**#*"]}, "watch.0", "0, 1 or"),
        (SPHERE | {"algorithm": "ga", "watch": ["1*********"]}, "watch", "bit string"),
        (
            SPHERE | {"algorithm": {"name": "ga", "survivors": {"name": "generational", "elites": 10**5}}},
            "algorithm.survivors.elites",
            "no room",
        ),
    ],
)
def test_refusals(job, field, mend):
    with pytest.raises(islands.JobError, match=mend) as caught:
        islands.run(job)
    assert caught.value.field == field


@pytest.mark.parametrize("name", ["ga", "sga", "es"])
@pytest.mark.parametrize("parallelism", [2, 16, 20_000])
def test_default_islands_hold_about_four_calls_for_each_worker(name, parallelism):
    job = SPHERE | {"evaluator": {"type": "python", "function": "model:measure"}, "minimize": "value"}
    problem = Plan(job | {"algorithm": "ga"}, Path()).problem
    method = ALGORITHMS.find(name)
    layout = method.layout(method.Settings(), problem, 10**6, parallelism)
    assert 4 * parallelism <= layout.count * layout.size <= 8 * parallelism and layout.size <= 20
