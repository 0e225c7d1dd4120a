"""Every registered algorithm keeps the protocol of islands.algorithms.base, on every kind of job that it accepts."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import islands
from islands.algorithms import ALGORITHMS
from islands.algorithms.generational import Generational
from islands.algorithms.random_search import RandomSearch
from islands.core.population import Population
from islands.core.registry import Registry
from islands.core.rng import stream
from islands.engine.plan import Plan
from islands.operators.registry import OPERATORS
from islands.operators.sampling import sample
from tests.algorithms.driving import EVALUATOR, Driver, check_contract

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

REALS = {"type": "real", "low": -5, "high": 5, "size": 3}
OPTIONS = {"type": "choice", "options": [0, 3, 1, 2]}
NUMBERS = {"x": REALS, "k": {"type": "int", "low": 1, "high": 900, "log": True}}
SPACES = {
    "reals": {"x": REALS},
    "numbers": NUMBERS | {"n": {"type": "int", "low": 3000, "high": 4000}, "z": {"type": "real", "low": 2, "high": 2}},
    "strings": {"b": {"type": "bit", "size": 12}, "c": OPTIONS},
    "orders": {"p": {"type": "permutation", "size": 3}, "q": {"type": "permutation", "size": 8, "repeat": 4}},
    "mixed": NUMBERS | {"c": OPTIONS},
    "all": NUMBERS | {"c": OPTIONS, "b": {"type": "bit", "size": 2}, "p": {"type": "permutation", "size": 5}},
}
TINY = {  # and the number of candidates
    "one bit": ({"b": {"type": "bit"}}, 2),
    "one option": ({"c": {"type": "choice", "options": [4]}}, 1),
    "one item": ({"p": {"type": "permutation", "size": 1, "repeat": 3}}, 1),
    "two items": ({"p": {"type": "permutation", "size": 2}}, 2),
    "one point": ({"x": {"type": "real", "low": 2, "high": 2}}, 1),
    "few integers": ({"k": {"type": "int", "low": 0, "high": 2}}, 3),
    "fixed numbers": ({"x": {"type": "real", "low": 2, "high": 2}, "c": OPTIONS}, 4),
}
PROGRAMS = {"t": {"type": "tree", "max_depth": 3}, "m": {"type": "machine", "states": 3}}


def formula_job(variables, objectives=1, limit=None):
    total, other = (" + ".join(f"sum({wave}({name} * 1.7))" for name in variables) for wave in ("cos", "sin"))
    goals = {"u": total, "v": other} if objectives > 1 else total
    return {"variables": variables, "minimize": goals, "constraints": [f"{other} {limit}"] if limit else []}


def evaluator_job(variables, objectives=1, limit=None, **evaluator):
    goals = {"u": "value", "v": "other"} if objectives > 1 else "value"
    job = {"variables": variables, "minimize": goals, "evaluator": EVALUATOR | evaluator}
    return job | {"constraints": [f"other {limit}"] if limit else []}


JOBS = {
    **{name: formula_job(variables) for name, variables in SPACES.items()},
    **{f"{name}, constrained": formula_job(SPACES[name], limit="<= 0.5") for name in ("numbers", "strings", "all")},
    **{f"{name}, equality": formula_job(SPACES[name], limit="== 0.5") for name in ("reals", "mixed")},
    **{f"{name}, two objectives": formula_job(SPACES[name], 2, "<= 0.5") for name in ("reals", "all")},
    **{f"{name}, calls": evaluator_job(SPACES[name], limit="<= 0.5") for name in ("reals", "orders", "mixed", "all")},
    **{f"{name}, two outputs": evaluator_job(SPACES[name], 2) for name in ("mixed", "orders")},
    **{f"{name}, noisy": evaluator_job(SPACES[name], noisy=True) for name in ("reals", "mixed", "orders")},
    "two noisy outputs": evaluator_job(SPACES["reals"], 2, noisy=True),
    "programs": evaluator_job(PROGRAMS),
    "matches": {"variables": SPACES["mixed"], "evaluator": EVALUATOR | {"type": "match"}},
}
REFUSALS = {  # of jobs with these words in their names; any other refusal is a fault
    "ga": "two",
    "sga": "two|matches",
    "es": "two|matches|strings|orders|programs",
    "cmaes": "two|matches|strings|orders|programs|mixed|all",
    "de": "two|matches|strings|orders|programs|mixed|all",
    "nsga2": "matches",
    "random": "matches",
}
SETTINGS = [
    *({"name": "ga", "survivors": name} for name in OPERATORS["survivors"]),
    {"name": "ga", "selection": {"name": "sus", "scaling": "window"}},
    {"name": "sga", "reorder": True},
    {"name": "es", "survivors": "plus", "recombination": "discrete", "steps": "one"},
    {"name": "es", "recombination": "none"},
]


def planned(job, algorithm, **more):
    """A short horizon, so that a run passes through all of its phases and goes on beyond it."""
    table = algorithm if isinstance(algorithm, dict) else {"name": algorithm}
    evaluations = 45 if "evaluator" in job and table["name"] == "auto" else 150
    return job | {"algorithm": table | {"horizon": evaluations * 2 // 3}} | more, evaluations


def with_initial(job):
    problem = Plan(job, Path()).problem  # since a method may encode numbers, and then has fewer values
    return job | {"initial": [problem.variables(row) for row in sample(problem.space, 3, stream(0))]}


def is_refused(algorithm, name):
    return algorithm in REFUSALS and re.search(rf"\b({REFUSALS[algorithm]})\b", name)


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("algorithm", list(ALGORITHMS))
def test_every_kind_of_job(algorithm, name):
    job, evaluations = planned(JOBS[name], algorithm)
    if is_refused(algorithm, name):
        with pytest.raises(islands.JobError) as caught:
            Driver(job)
        assert caught.value.field == "algorithm.name"
    else:
        assert not check_contract(with_initial(job), evaluations).ended


@pytest.mark.parametrize("size", [1, 2, 7])
@pytest.mark.parametrize("name", ["numbers, constrained", "all", "all, two objectives"])
@pytest.mark.parametrize("algorithm", list(ALGORITHMS))
def test_islands_of_any_size(algorithm, name, size):
    if not is_refused(algorithm, name):
        job, evaluations = planned(JOBS[name], algorithm, islands={"count": 1, "size": size})
        assert not check_contract(job, evaluations // 3).ended


@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_other_settings(settings, size):
    check_contract(*planned(JOBS["numbers, constrained"], settings, islands={"count": 1, "size": size}))


@pytest.mark.parametrize("make", [formula_job, evaluator_job])
@pytest.mark.parametrize("name", TINY)
@pytest.mark.parametrize("algorithm", list(ALGORITHMS))
def test_a_run_in_a_tiny_space_ends_only_when_it_has_seen_all(algorithm, name, make):
    variables, candidates = TINY[name]
    job, _ = planned(make(variables), algorithm)
    try:
        driver = check_contract(job, 40)
    except islands.JobError:
        assert algorithm in ("es", "cmaes", "de")
    else:
        seen = driver.problem.values(np.array(driver.rows + driver.accepted))
        assert not driver.ended or len(np.unique(seen, axis=0)) == candidates


@pytest.mark.parametrize("algorithm", list(ALGORITHMS))
def test_another_seed_gives_other_rows(algorithm):
    job, _ = planned(JOBS["reals"], algorithm)
    assert not np.array_equal(*(np.sort(Driver(job, seed).run(40).rows[:40], axis=0) for seed in (1, 2)))


@pytest.mark.parametrize(
    ("fault", "mend"),
    [
        ("propose", lambda rows: rows + 9),
        ("members", lambda members: Population(members.genes[::-1], members.objectives, members.violation)),
    ],
)
def test_the_suite_notices_a_fault(fault, mend, monkeypatch):
    method = ALGORITHMS.find("ga")
    right = getattr(method, fault)
    monkeypatch.setattr(method, fault, lambda *arguments: mend(right(*arguments)))
    with pytest.raises(AssertionError):
        check_contract(*planned(JOBS["reals"], "ga"))


def test_random_search_is_uniform_and_keeps_its_best():
    result = islands.run(formula_job({"x": REALS}) | {"algorithm": "random", "seed": 1, "stop": {"evaluations": 500}})
    driver = Driver({"variables": {"c": OPTIONS, "x": REALS}, "minimize": "c + x[0]", "algorithm": "random"}).run(4_000)
    assert isinstance(driver.method, RandomSearch) and result["evaluations"] == 500
    counts = np.histogramdd(np.array(driver.rows)[:4_000, [0, 3]], 4, [(-5, 5), (0, 4)])[0]
    assert (np.square(counts - 250) / 250).sum() < 56  # chi-squared with 15 degrees, at 1e-6


@pytest.fixture
def manuals_method(monkeypatch):
    """Registers the method that docs/algorithms.md works through."""
    page = (Path(__file__).parents[2] / "docs" / "algorithms.md").read_text()
    source = re.search(r"^## Adding an algorithm$.*?^```python\n(.*?)^```", page, re.M | re.S)[1]
    assert source.count("\n") < 60
    module = ModuleType("cross_entropy")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(source, module.__dict__)
    assert issubclass(module.CrossEntropy, Generational)
    registry = Registry("algorithm", auto="islands.algorithms.auto:Auto", cem="cross_entropy:CrossEntropy")
    monkeypatch.setattr("islands.engine.plan.ALGORITHMS", registry)


def test_the_manuals_method_keeps_the_contract_and_searches(manuals_method):
    initial = [{"x": [1, 2, 3]}]
    for name in ("reals", "reals, equality", "reals, calls", "reals, noisy"):
        for size in (1, 16):
            check_contract(*planned(JOBS[name], "cem", initial=initial, islands={"size": size}))
    with pytest.raises(islands.JobError, match="reals"):
        Driver(JOBS["mixed"] | {"algorithm": "cem"})
    job = {"variables": {"x": REALS}, "minimize": "sum((x - 1)**2)", "algorithm": "cem", "stop": {"evaluations": 5_000}}
    assert np.median([islands.run(job | {"seed": seed})["best"]["objectives"]["fitness"] for seed in range(5)]) < 1e-6
