import numpy as np
import pytest

from tests.formulas.building import build

SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1.7e308, 709.7, 710, -745, -746]
SIZE = 20_000


def arguments(seed):
    rng, share = np.random.default_rng(seed), (SIZE - len(SPECIAL)) // 6
    parts = [
        rng.uniform(-10, 10, share),
        rng.uniform(-750, 750, share),
        1 + rng.normal(size=share) * 10 ** rng.uniform(-16, 0, share),
        rng.choice([-1, 1], share) * 10 ** rng.uniform(-323, 308, share),
        10 ** rng.uniform(0, 12, share),
        np.round(10 ** rng.uniform(0, 9, share)) * (np.pi / 2),  # where range reduction loses most
    ]
    return np.resize(np.concatenate([SPECIAL, *parts]), SIZE)


def check(formula, u, v, expected, places):
    """Special values would fail the row, so they are read through comparisons."""
    real = {"type": "real", "low": 0, "high": 1}
    goals = {"finite": "r if isfinite(r) else 0", "kind": "(r == inf) + 2 * (r == -inf) + 3 * isnan(r)"}
    problem = build(variables={"u": real, "v": real}, define={"r": formula}, minimize=goals)
    finite, kind = problem.score(np.column_stack([u, v]), None).objectives.T
    np.testing.assert_array_equal(kind, np.isposinf(expected) + 2 * np.isneginf(expected) + 3 * np.isnan(expected))
    np.testing.assert_array_max_ulp(finite, np.where(np.isfinite(expected), expected, 0), places)


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("name", ["sin", "cos", "exp", "log"])
def test_polynomials_agree_with_numpy_everywhere(name):
    u = arguments(1)
    check(f"{name}(u)", u, u, getattr(np, name)(u), 2)


def test_power_agrees_with_numpy_everywhere():
    rng = np.random.default_rng(2)
    pairs = np.array([(base, exponent) for base in SPECIAL for exponent in [*SPECIAL, 15.5, -15.5]])
    u = np.concatenate([pairs[:, 0], arguments(3), arguments(4), rng.uniform(0.5, 2, SIZE)])
    v = np.concatenate([pairs[:, 1], arguments(5), rng.uniform(-17, 17, 2 * SIZE)])
    check("u ** v", u, v, u**v, 2)


def test_whole_powers_are_exact():
    u, v = np.repeat([2.0, 3.0, 10.0, -7.0], 15), np.tile(np.arange(15.0), 4)
    check("u ** v", u, v, np.array([float(int(a) ** int(b)) for a, b in zip(u, v, strict=True)]), 0)


@pytest.mark.parametrize("name", ["mod", "arctan2", "hypot", "minimum", "maximum"])
def test_functions_of_two_arguments(name):
    u, v = np.array([(a, b) for a in [*SPECIAL, -7.5] for b in [*SPECIAL, -3.0]]).T
    check(f"{name}(u, v)", u, v, getattr(np, name)(u, v), 2)


@pytest.mark.parametrize(
    "name",
    [
        "sqrt",
        "log2",
        "log10",
        "log1p",
        "expm1",
        "floor",
        "ceil",
        "trunc",
        "rint",
        "sign",
        "abs",
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "arcsin",
        "arccos",
        "arctan",
        "arcsinh",
        "arccosh",
        "arctanh",
    ],
)
def test_other_functions(name):
    u = arguments(6)
    check(f"{name}(u)", u, u, getattr(np, name)(u), 4)
