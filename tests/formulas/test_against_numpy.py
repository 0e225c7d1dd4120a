"""Formulas mean what NumPy makes of the same text."""

import re
from functools import reduce

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from islands.errors import JobError
from tests.formulas.building import build, random_genes

_rng = np.random.default_rng(1)
TABLES = {"w": _rng.normal(size=5), "D": _rng.normal(size=(5, 5)), "C": _rng.normal(size=(5, 3, 5))}


def _extreme(pair, whole):
    return lambda *arrays, **named: reduce(pair, arrays) if len(arrays) > 1 else whole(*arrays, **named)


TABLES["mask"] = np.array([True, False, False, True, True])
NUMPY = vars(np) | TABLES
NUMPY |= {"min": _extreme(np.minimum, np.min), "max": _extreme(np.maximum, np.max), "norm": np.linalg.norm}
NUMPY["argsort"] = lambda a, axis=-1: np.argsort(a, axis, kind="stable")


def by_numpy(formula, problem, genes):
    rows = []
    for row in genes:
        names = {name: np.array(value)[()] for name, value in problem.variables(row).items()}
        with np.errstate(all="ignore"):
            rows.append(np.asarray(eval(formula, NUMPY, names), float))
    return np.array(rows)


def by_islands(formula, genes):
    """An array's elements are read as the excesses of a constraint, and its shape as objectives."""
    define = {name: table.tolist() for name, table in TABLES.items()} | {"r": formula}
    problem = build(define=define, minimize="len([r][0]) if size(r) > 1 else 0", constraints=["r <= 0"])
    scored = problem.score(genes, None)
    for row in (0, len(genes) - 1):
        alone = problem.score(genes[row : row + 1], None)
        assert alone.excess.tobytes() == scored.excess[row].tobytes()
    return scored


PROBLEM = build(minimize="y")
GENES = random_genes(PROBLEM, 11)

CASES = """
-y**2 + 2**-y - 2**y**2; x**3 - x**4 + x**-2 + abs(x)**0.5 + abs(x)**1.7 + x**0 + x**1; 7 - x; x / 3; x % 2 + x // 0.7
x[1:] - x[:-1]; x[::-2]; x[-1]; x[k]; w[k]; x[p]; w[p]; p[p]; x[[0, 0, -1]]; x[w > 0]; x[b]; x[None, :] - x[:, None]
D[p, roll(p, 1)]; sum(D.T * D[p][:, p]); D[:, p][p]; D[p, :][:, p[:2]]; D[p][p]; D[p[:, None], p[None, :]]; D[k]
D[:, k]; D[k, p]; D[p[:, None], k]; D[1:, p]; outer(x, w)[p][:, p]; outer(x, x)[p, k]; C[p, :, p]; C[k, :, p]
C[:, 1, p]; C[..., p]; C[p, ..., 0]; C[None, p, 1:]; C[p, None, 0]; D[D > 0]; D[w > 0, k]; D[[[0], [1]], p]
[1, 2, 3, 4, 5][k]; x[argmax(x)]; D @ x; x @ D; x @ D @ x; w @ x; outer(x, x) @ D; D[:2] @ outer(x, x)
outer(x, b) @ x; x @ outer(x, b); dot(y, x); sum(C * x, axis=1); sum(C * x, axis=(0, 2)); prod(x); mean(D * x, 0)
max(D * x, axis=-1, keepdims=True); min(x); sum(x[:0]); min(x, y); max(x, 0, w); std(x); var(D * x, axis=0, ddof=1)
median(x); median(D[:4] * x, axis=0); argmin(D * x, axis=0); argmax(b); any(x > 2); all(D * x < 1, axis=1)
count_nonzero(b); norm(x); norm(x, 1); norm(x, inf); norm(D * x, axis=1); cumsum(x); cumsum(D * x, axis=1)
cumprod(D * x, axis=0); cumsum(D * x); sort(x); argsort(b); sort(D * x, axis=0); argsort(round(ravel(C * x))); diff(x)
diff(D * x, 2, axis=0); roll(x, -2); roll(x, k); roll(D * x, k, axis=1); flip(D * x); clip(x, -1, y); clip(x, None, 1)
where(x > 0, x, w); round(x, 1); round(x * 100, -1); sign(x); x * arange(1, 6); linspace(0, 1, 5) * x
concatenate([x, [y, 1], w]); stack([x, w], axis=1); append(x, y); reshape(x[1:], (2, -1)); diag(x); trace(D * x)
triu(D * x, 1); tril(outer(x, x)); eye(5) * x + ones((5, 5)) + zeros(5); array([[y, 1], [k, y]]); len(D * x)
-1 < y <= k; y if k > 0 else -y; k and y; k or y; not k; y > 0 and not k > 0 or b[0]; (x > 0) & (w < 0) | ~(x < 1)
b & b[::-1]; k in [1, 2]; k not in p; alloy == "al"; alloy != "ti"; alloy in ("al", "steel")
("al" if y > 0 else "ti") == alloy; x[k + 3] if k < 2 else 0; k < 2 and x[k + 3]; x[9] if len(x) > 9 else 1
sum(x[None] * ones((300, 1)), axis=0); radians(x)
sum(diff(x > 0)); diff(x > 0, 2); diff(D * x > 0, axis=0); diff(b); diff((x > 0) * (w < 0))
x[(w > 0) * (w < 0.8)]; x[max(D > 1, axis=0)]; x[minimum(w > 0, w < 0.8)]; x[abs(w > 0)]; x[mask]
(D * x)[triu(D > 0, 1)]; (D * x)[diag(w > 0)]; (D * x)[outer(w > 0, mask)]; x[square(w > 0)]
diff(max(D * x > 1, axis=0)); x[diff(D[:, 0] > 0) * 1]; diff(median(D * x > 0, axis=0))
x[1 * (y > 1)]; 1 * (x > 0) + (x > 1); (x > 0) @ w
"""


@pytest.mark.parametrize("formula", [case.strip() for line in CASES.strip().splitlines() for case in line.split(";")])
def test_known_forms(formula):
    text = formula.replace("[1, 2, 3, 4, 5][k]", "array([1, 2, 3, 4, 5])[k]")
    expected, scored = by_numpy(text, PROBLEM, GENES), by_islands(formula, GENES)
    np.testing.assert_allclose(scored.excess, expected.reshape(len(GENES), -1), rtol=1e-12, atol=1e-12)
    assert (scored.objectives == (expected.shape[1] if expected[0].size > 1 else 0)).all()


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("sum(x[y > 1])", "x[int(y > 1)]"),
        ("sum(w[True])", "x[int(y > 1)]"),
        ("sum(D[0, y > 1])", "x[int(y > 1)]"),
        ("sum((x > 0) + (x > 1))", "int(a) + b"),
        ("(x > 0) @ (w > 0)", "int(a) @ b"),
        ("dot(x > 0, mask)", "int(a) @ b"),
    ],
)
def test_comparisons_that_numpy_would_not_count_are_refused(formula, advice):
    with pytest.raises(JobError, match=re.escape(advice)):
        by_islands(formula, GENES)


@pytest.mark.parametrize("formula", ["[3, 4][y > 1]", "(y > 0) + (y > 1)", "x[int(y > 1)]"])
def test_single_comparisons_count_as_in_python(formula):
    expected = [eval(formula, PROBLEM.variables(row)) for row in GENES]
    assert by_islands(formula, GENES).excess.ravel().tolist() == expected


KEYS = st.lists(
    st.sampled_from(["0", "-1", "k", "p", "b", "p[:,None]", "[1,0]", ":", "1:", "::-2", ":0", "None", "...", "w>0"]),
    min_size=1,
    max_size=3,
)
UNARY = "-{} abs({}) sin({}) cos({}) {}**2 {}.T sort({}) cumsum({}) diff({}) roll({},k) flip({}) sum({}) ravel({})"
REDUCTIONS = st.sampled_from(["sum", "mean", "min", "max", "cumsum", "median", "std", "sort"])
BINARY = "{}+{} {}-{} {}*{} {}/(2+sin({})) {}@{} min({},{}) where(b,{},{}) concatenate([{},{}]) array([{},{}])"


def _grow(parts):
    return st.one_of(
        st.builds(str.format, st.sampled_from(UNARY.split()), parts),
        st.builds(str.format, st.sampled_from(BINARY.split()), parts, parts),
        st.builds("{}({},axis={})".format, REDUCTIONS, parts, st.integers(-1, 1)),
        st.builds("{}[{}]".format, parts, KEYS.map(",".join)),
    ).map("({})".format)


@settings(max_examples=600, deadline=None, derandomize=True, database=None)
@given(st.recursive(st.sampled_from(["x", "y", "w", "D", "C", "(D*x)", "(C*y)"]), _grow, max_leaves=5))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_formulas(formula):
    try:
        expected = by_numpy(formula, PROBLEM, GENES)
    except (ValueError, IndexError, TypeError):
        expected = None
    try:
        scored = by_islands(formula, GENES)
    except JobError as error:
        # Beyond tables, @ is not offered; and NumPy lets a few things pass on single numbers and empty arrays.
        lenient = "@ cannot" in error.message or "dimension 0" in error.message
        assert expected is None or lenient or ":0" in formula or "diff" in formula
        return
    if expected is None:
        assert np.isinf(scored.violation).any() or ":0" in formula or "diff" in formula
        return
    assume(np.isfinite(expected).all())
    np.testing.assert_allclose(scored.excess, expected.reshape(len(GENES), -1), rtol=1e-7, atol=1e-9)
    assert (scored.objectives == (expected.shape[1] if expected[0].size > 1 else 0)).all()


@pytest.mark.parametrize("size", [1, 7, 8, 30, 73, 1000])
def test_a_row_scores_the_same_in_any_batch(size):
    problem = build(
        variables={"x": {"type": "real", "low": -5, "high": 5, "size": size}},
        define={"R": _rng.normal(size=(9, size)).tolist()},
        minimize="sum(x**2 - 10 * cos(2 * pi * x)) + exp(mean(x)) + sum(abs(x)**1.3) + prod(sin(R @ x))",
    )
    genes = random_genes(problem, 301)
    whole = problem.score(genes, None).objectives
    for count in (1, 2, 9, 40):
        parts = [problem.score(genes[start : start + count], None).objectives for start in range(0, 301, count)]
        assert np.concatenate(parts).tobytes() == whole.tobytes()
