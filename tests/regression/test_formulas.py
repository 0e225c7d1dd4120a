"""The normal form, its text and the kernels agree with NumPy, on random expressions."""

import ast
from contextlib import suppress
from random import Random

import numpy as np
import pytest

from islands.applications.regression.data import Data
from islands.applications.regression.formula.simplify import without_zeros
from islands.applications.regression.formula.text import expression, normal_form, text_size
from islands.applications.regression.formula.tree import NUMBER, flatten, size_of, unflatten
from islands.applications.regression.numeric.evaluate import JACOBIAN, backward
from islands.applications.regression.numeric.fit import choose_slots
from islands.applications.regression.numeric.fitter import Fitter
from islands.applications.regression.numeric.intervals import bounds
from islands.applications.regression.numeric.sample import Sample

NAMES = ["a", "b", "c"]
INPUTS = np.random.default_rng(0).uniform([[0.5], [-2], [-3]], [[2], [2], [-1]], (3, 64))
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def values(text, inputs=INPUTS):
    return eval(text, vars(np) | dict(zip(NAMES, inputs, strict=True))) + np.zeros(64)


def fitter_for(target):
    return Fitter(Sample.of(Data("y", NAMES, NAMES, INPUTS, target), 1000), 200, True)


def parse(text):
    return normal_form(ast.parse(text, mode="eval").body, NAMES)


def show(nodes):
    return ast.unparse(expression(unflatten(nodes), NAMES))


def random_text(random, depth):
    draw = random.random()
    if depth == 0 or draw < 0.1:
        return random.choice([*NAMES, *NAMES, "(0 * a + 1.5)", "(0 * a - 2)"])
    inner = random_text(random, depth - 1)
    if draw < 0.3:
        return f"{random.choice(['sin', 'cos', 'exp', 'log', 'tanh', 'abs', 'sqrt', '-'])}({inner})"
    if draw < 0.45:
        return f"({inner}) ** {random.choice([2, 3, -1, -2, 0.5, 1.5, 0.3, 9])}"
    return f"({inner} {random.choice('++-**/')} {random_text(random, depth - 1)})"


@pytest.fixture(scope="module")
def texts():
    random, found = Random(0), []
    for _ in range(1000):
        with np.errstate(all="raise"), suppress(FloatingPointError):
            text = random_text(random, 4)
            steady = np.allclose(values(text), values(text, INPUTS * (1 + 1e-13)), rtol=0, atol=1e-6)
            if steady and np.abs(values(text)).max() < 1e4:
                found.append(text)
    assert len(found) > 400
    return found


def test_simplified_text_and_kernel_keep_the_values_and_agree_on_size(texts):
    fitter = fitter_for(INPUTS[0])
    for text in texts:
        terms = parse(text)
        nodes = flatten(terms)
        assert values(show(nodes)) == pytest.approx(values(text), rel=1e-5, abs=1e-5), text
        assert fitter.values(nodes) == pytest.approx(values(text), rel=1e-5, abs=1e-5), text
        assert size_of(nodes) == text_size(expression(terms, NAMES)), text


def test_bounds_hold(texts):
    box, proved = np.column_stack([INPUTS.min(axis=1), INPUTS.max(axis=1)]), 0
    for text in texts:
        low, high = bounds(flatten(parse(text)), box)
        assert low - 1e-6 <= values(text).min() and values(text).max() <= high + 1e-6, text
        proved += high < np.inf
    assert proved > len(texts) / 2


@pytest.mark.parametrize("text", ["1 / b", "log(b + 1)", "sqrt(c)", "a / (a - 1)", "1 / sin(3 * a)", "1 / (b**2 - 1)"])
def test_poles_and_gaps_in_the_box_are_found(text):
    assert not fitter_for(INPUTS[0]).is_bounded(flatten(parse(text)))


@pytest.mark.parametrize(
    ("text", "simple"),
    [
        ("a + a + 0 * b", "2 * a"),
        ("a * b / a", "b"),
        ("(2 * a) ** 2 / 4 - (b - 1)", "a ** 2 - b + 1"),
        ("exp(a) * exp(b)", "exp(a + b)"),
        ("log(exp(a))", "a"),
        ("sin(-a)", "-sin(a)"),
        ("sqrt(b ** 2)", "sqrt(b ** 2)"),
    ],
)
def test_simplification(text, simple):
    assert show(flatten(parse(text))) == simple


def test_the_jacobian_matches_differences():
    text = (
        "2 * a**1.3 * sin(0.7 * b + 0.2) + tanh(0.5 * b * c) / (a + 3 * c**2)**0.7 - exp(0.3 * cos(2 * b)) * log(a + 2)"
    )
    nodes, fitter = flatten(parse(f"{text} + abs(b - 0.3)")), fitter_for(INPUTS[0])
    every, columns = np.ones(len(nodes), bool), fitter.sample.columns
    fitter.values(nodes)
    slots = choose_slots(nodes, every, True, columns, fitter.work)
    backward(nodes, slots, every, columns, fitter.work)
    jacobian = fitter.work[JACOBIAN].copy()
    assert slots.max() > 15
    for row in np.flatnonzero(slots >= 0):
        step = np.zeros_like(nodes)
        step[row, NUMBER] = 1e-6
        slope = (fitter.values(nodes + step).copy() - fitter.values(nodes - step)) / 2e-6
        assert jacobian[slots[row]] == pytest.approx(slope, rel=1e-5, abs=1e-7)


def test_inner_constants_are_fitted_and_shortened():
    fitter = fitter_for(values("3 * a**1.7 * sin(1.25 * b) + 4"))
    fitter.fit(flatten(parse("a**1.2 * sin(1.1 * b) + 1")), None, 10)
    assert show(fitter.shortened()) == "3 * a ** 1.7 * sin(1.25 * b) + 4"


def test_pruning_drops_what_only_fits_noise():
    fitter = fitter_for(values("2 * a**2 + b") + np.random.default_rng(1).normal(0, 0.01, 64))
    fitter.fit(flatten(parse("a**2.2 + b + 0.1 * c + 0.1 * b * c")), None, 10)
    fitted = fitter.fit(without_zeros(fitter.pruned(2 / 64, 100)), None, 10)
    assert [term.factors for term in unflatten(fitted.nodes)] == [term.factors for term in parse("a**2 + b")]


def test_the_loss_is_at_least_the_true_leave_one_out_error():
    target = values("a + b") + np.random.default_rng(2).normal(0, 1, 64)
    design, misses = np.column_stack([*INPUTS[:2], np.ones(64)]), []
    for row in range(64):
        rest = np.arange(64) != row
        misses.append(design[row] @ np.linalg.lstsq(design[rest], target[rest])[0] - target[row])
    loss = fitter_for(target).fit(flatten(parse("a + b + 1")), None, 0).loss
    assert 1 < loss / np.mean(np.square(misses)) < 1 + 2 * 3 / 64  # three numbers give a mean leverage near 3 / 64
