"""Constraints on variables that take separate values hold as they would in exact arithmetic."""

import itertools
import re
from fractions import Fraction

import numpy as np
import pytest

import islands
from tests.formulas.building import build

TENTHS = {"type": "real", "low": 0.1, "high": 0.9, "step": 0.1}
VARIABLES = {
    "z": {"type": "real", "low": 0, "high": 1},
    "x": TENTHS | {"size": 3},
    "k": {"type": "int", "low": 0, "high": 2},
    "gauge": {"type": "choice", "options": [0.1, 0.7]},
}
CONSTRAINTS = """
x[0] + x[1] + x[2] <= 0.6; sum(x) >= 0.8; sum(x) < 0.8; sum(x) > 0.6; sum(x) != 0.6; sum(x) in [0.6, 0.8]
sum(x) - 0.6 <= 0; 0 <= (0.6 - x[0] - x[1] - x[2]) * 1000; x[0] + x[1] <= x[2]; not sum(x) > 0.6; sum(x) / 3 <= 0.2
x[0] * x[1] <= 0.02; x[0] / x[1] >= 3; x[0] / 0.1 >= 3; x[0] ** 2 + x[1] ** 2 <= 0.05; sum(x) <= 3 * 0.3
x @ array([0.1, 0.2, 0.7]) <= 0.3; 0.1 * (k + 1) <= 0.3; x[k] + gauge <= 0.3; x[k] + gauge >= 0.8; cumsum(x)[1] <= 0.3
array([0.1, 0.2, 0.4])[k] + x[0] <= 0.3; sum(x) <= 0.6 or sum(x) >= 2.6; sum(x) <= 0.5999999; max(x) + min(x) <= 0.3
"""


@pytest.mark.parametrize("constraint", re.split("; |\n", CONSTRAINTS.strip()))
def test_a_boundary_is_where_fractions_put_it(constraint):
    problem = build(variables=VARIABLES, minimize="z", constraints=[constraint])
    exact = compile(re.sub(r"\d+\.\d+", r"Fraction('\g<0>')", constraint), "", "eval")
    genes, expected = [], []
    for n, tenths in enumerate(itertools.product(range(1, 10), repeat=3)):
        k, gauge = n // 7 % 3, Fraction((1, 7)[n // 5 % 2], 10)
        genes.append([0.5, *(tenth - 1 for tenth in tenths), k, n // 5 % 2])
        names = {"x": np.array([Fraction(tenth, 10) for tenth in tenths]), "k": k, "gauge": gauge}
        expected.append(bool(eval(exact, {"Fraction": Fraction, "array": np.array, "cumsum": np.cumsum}, names)))
    assert (problem.score(np.array(genes, float), None).violation == 0).tolist() == expected


@pytest.mark.parametrize("constraint", ["z + x[0] <= 0.3", "1e15 + k <= 1e15", "x[0] <= 0.1 - 1e-13"])
def test_reals_and_small_true_excesses_get_no_allowance(constraint):
    problem = build(variables=VARIABLES, minimize="z", constraints=[constraint])
    assert problem.score(np.array([[0.2, 0, 0, 0, 1, 0]]), None).violation[0] > 0


def test_an_optimum_on_the_boundary_is_found():
    job = {
        "variables": dict.fromkeys("abc", TENTHS),
        "minimize": "(a - 0.1)**2 + (b - 0.2)**2 + (c - 0.3)**2",
        "define": {"slack": "0.6 - (a + b + c)"},
        "constraints": ["a + b + c <= 0.6", "slack >= 0"],
    }
    best = islands.run(job | {"seed": 1, "stop": {"evaluations": 500}})["best"]
    assert best["feasible"] and best["variables"] == {"a": 0.1, "b": 0.2, "c": 0.3}
