import math

import numpy as np
import pytest

import islands
from islands.space import Space
from islands.spec.base import parse
from islands.spec.job import Job
from tests.jobs import SPHERE


def variable(**spec):
    return {"variables": {"x": spec}, "minimize": "sum(x)"}


UNIT = variable(type="real", low=0, high=1, size=2)


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"minimise": "x"}, "minimise", "did you mean 'minimize'"),
        ({"stop": {"evals": 5}}, "stop.evals", "did you mean 'evaluations'"),
        ({"stop": {"evaluations": 0}}, "stop.evaluations", "greater than or equal to 1"),
        ({"stop": {"evaluations": True}}, "stop.evaluations", "give a number"),
        ({"stop": {"constraints": []}}, "stop.constraints", "above the first [heading]"),
        (
            {"files": {"deck.inp": "X={x:9.4f}"}, "evaluator": {"type": "command", "argv": ["solve", "deck.inp"]}},
            "evaluator.templates",
            'add templates = ["deck.inp"]',
        ),
        ({"stop": 5}, "stop", "should be a table"),
        ({"variables": {}}, "variables", "is missing"),
        (variable(type="reel"), "variables.x.type", "did you mean 'real'"),
        (variable(low=0, high=1), "variables.x.type", "is missing"),
        (variable(type="real", low=0), "variables.x.high", "is missing"),
        (variable(type="real", low=2, high=1), "variables.x.low", "above high"),
        (variable(type="real", low=[0, "a"], high=1), "variables.x.low.1", "number"),
        (variable(type="real", low=[0, 0], high=1, size=3), "variables.x.low", "a list of 3"),
        (variable(type="real", low=0, high=1, log=True), "variables.x.low", "above 0"),
        (variable(type="int", low=0.5, high=3), "variables.x.low", "whole number"),
        (variable(type="choice", options=["a", "a"]), "variables.x.options", "twice"),
        (variable(type="permutation", size=10**6, repeat=10**6), "variables.x", "at most 1,000,000 genes"),
        ({"variables": {"a b": {"type": "bit"}}}, "variables.a b", "letters"),
        ({"algorithm": {"name": "cma"}}, "algorithm.name", "did you mean 'cmaes'"),
        ({"islands": {"topology": "mesh"}}, "islands.topology", "'torus'"),
        ({"islands": {"size": 4, "migrants": 5}}, "islands.migrants", "at most the island size"),
        ({"islands": {"size": 10**6, "count": 4000}}, "islands.size", "GiB"),
        ({"minimize": {"a": "x[0]", "b": "x[1]"}, "stop": {"target": 0}}, "stop.target", "one objective"),
        (UNIT | {"initial": [{"x": [0.5, 1.5]}]}, "initial.0.x", "from 0 to 1"),
        (UNIT | {"initial": [{"x": [0.5]}]}, "initial.0.x", "a list of 2"),
        (UNIT | {"initial": [{"y": 1}]}, "initial.0.y", "unknown variable"),
        ({"files": {"../escape": ""}}, "files", "plain relative name"),
        ({"files": {"/etc/escape": ""}}, "files", "plain relative name"),
        ({"files": {"a": "", "a/b": ""}}, "files", "both a file and a folder"),
    ],
)
def test_a_bad_job_is_refused_with_the_field_and_the_mend(change, field, words):
    with pytest.raises(islands.JobError) as refusal:
        islands.run(SPHERE | change)
    assert refusal.value.field == field
    assert words in refusal.value.message


EVERY_KIND = {
    "rate": {"type": "real", "low": 1e-5, "high": 0.1, "log": True},
    "gap": {"type": "real", "low": 0.1, "high": 1.05, "step": 0.1},
    "units": {"type": "int", "low": 1, "high": 4000, "log": True},
    "n": {"type": "int", "low": [0, 3000], "high": [10, 4000], "step": 5},
    "fixed": {"type": "real", "low": 2, "high": 2},
    "on": {"type": "bit"},
    "alloy": {"type": "choice", "options": ["al", 7, None]},
    "order": {"type": "permutation", "size": 3, "repeat": 2},
}


@pytest.mark.parametrize("algorithm", ["auto", "ga"])
def test_every_call_respects_types_and_bounds_and_a_seed_is_evaluated_unchanged(algorithm):
    start = {"rate": 1 / 300, "gap": 0.3, "units": 37, "n": [5, 3995], "fixed": 2.0, "on": 1, "alloy": None}
    start["order"] = [2, 0, 0, 1, 2, 1]
    calls = []

    def evaluator(**variables):
        calls.append(
            {name: np.asarray(value).tolist() if np.ndim(value) else value for name, value in variables.items()}
        )
        return math.log(variables["rate"]) * variables["units"] - variables["gap"] + variables["n"].sum()

    job = {"variables": EVERY_KIND, "evaluator": evaluator, "initial": [start], "algorithm": algorithm, "seed": 1}
    result = islands.run(job | {"stop": {"evaluations": 300}})
    assert calls[0] == start
    for call in [*calls, result["best"]["variables"]]:
        assert [type(call[name]) for name in ("rate", "gap", "units", "on")] == [float, float, int, int]
        assert 1e-5 <= call["rate"] <= 0.1 and 1 <= call["units"] <= 4000 and call["fixed"] == 2
        assert call["gap"] in [tenths / 10 for tenths in range(1, 11)]
        assert call["n"][0] in (0, 5, 10) and call["n"][1] in range(3000, 4001, 5) and type(call["n"][1]) is int
        assert call["alloy"] in ("al", 7, None) and sorted(call["order"]) == [0, 0, 1, 1, 2, 2]


def decoded(strings, **spec):
    space = Space(parse(Job, variable(**spec)).variables)
    return space.decode(np.array([list(map(float, string)) for string in strings])).ravel().tolist()


def test_bit_strings_decode_as_in_the_textbook():
    assert decoded(["10100011"], type="int", low=0, high=255, encoding="binary") == [163]
    assert decoded(["10100011"], type="real", low=2.5, high=20.5, encoding="binary", bits=8) == [
        pytest.approx(14.0059, abs=1e-4)
    ]
    gray = ["000", "001", "011", "010", "110", "111", "101", "100"]
    assert decoded(gray, type="int", low=0, high=7, encoding="gray") == list(range(8))
