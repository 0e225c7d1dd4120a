"""Objectives, constraints and `define`, without an evaluator."""

import numpy as np
import pytest

from islands.core import limits
from islands.errors import JobError
from tests.formulas.building import build, genes_of


def score(*changes, **job):
    problem = build(**{"minimize": "y"} | job)
    return problem.score(genes_of(problem, *changes), None)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("-y^2", -4),
        ("2*y^3^2", 1024),
        ("y^-1 + 1", 1.5),
        ("  y +\n 1 # a comment ^\n + 1", 4),
        ("sum(b) - sum(~b)", 1),
        ("[2.7, 4.5, 7.8][alloy]", 4.5),
        ("[10, 20][y > 0]", 20),
        ("+".join(["y"] * 1500), 3000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_meanings_beyond_numpy(formula, expected):
    assert score(minimize=formula).objectives[0, 0] == expected


def test_objectives_are_named_and_signed():
    problem = build(minimize={"cost": "y"}, maximize="k")
    assert [(goal.name, goal.sign) for goal in problem.objectives] == [("cost", 1), ("fitness", -1)]
    assert problem.score(genes_of(problem), None).objectives.tolist() == [[2, -1]]
    assert [goal.name for goal in build(minimize="y", maximize="k").objectives] == ["y", "k"]


def test_formulas_read_values_not_genes():
    variables = {
        "gauge": {"type": "choice", "options": [10, 2.5, 40]},
        "rate": {"type": "real", "low": 1e-3, "high": 10, "log": True},
        "e": {"type": "real", "low": 1, "high": 2, "step": 0.25},
        "depth": {"type": "choice", "options": [None, 3, "a^b"]},
    }
    goal = "gauge * rate + e + (depth == 3) + 10 * (depth == 'a^b') + 100 * (depth == None)"
    problem = build(variables=variables, minimize=goal)
    rows = [problem.encode({"gauge": 2.5, "rate": 10, "e": 1.5, "depth": depth}, "") for depth in (3, "a^b", None)]
    assert problem.score(np.array(rows), None).objectives.ravel().tolist() == [27.5, 36.5, 126.5]


def test_choices_compare_by_text_not_position():
    first, second = ({"type": "choice", "options": options} for options in (["r", "g"], ["b", "g", "r"]))
    problem = build(variables={"u": first, "v": second}, minimize="u == v")
    pairs = [(u, v) for u in "rg" for v in "bgr"]
    genes = np.array([problem.encode({"u": u, "v": v}, "") for u, v in pairs])
    assert problem.score(genes, None).objectives.ravel().tolist() == [u == v for u, v in pairs]


@pytest.mark.parametrize(
    ("constraint", "excess"),
    [
        ("y <= 2", [0]),
        ("y >= 2.5", [0.5]),
        ("y < 2", [1e-300]),
        ("x <= 0.5", [0.5, -2.5, 0, 2.5, -0.5]),
        ("0 <= y <= 1", [-2, 1]),
        ("x[:2] == 1", [-0.25, -0.25, -3.25, 2.75]),
        ("y <= 1 and k >= 3", [1, 2]),
        ("all(x[:2] >= 0)", [-1, 2]),
        ("y <= 0 or k >= 2", [1]),
        ("y >= 0 or x[k + 9] <= 0", [-2]),
        ("log(-y) <= 0 or y >= 0", [-2]),
        ("y != 2", [1]),
        ("alloy == 'al'", [1]),
        ("not (y > 0 and k > 5)", [0]),
        ("y <= inf", [-1e150]),
        ("narrow", [1]),
    ],
)
def test_excess_and_violation(constraint, excess):
    scored = score(constraints=[constraint], tolerance=0.25, define={"narrow": "y <= 1"})
    assert scored.excess[0].tolist() == excess
    assert scored.violation[0] == sum(max(over, 0) for over in excess)


@pytest.mark.parametrize(
    "job",
    [
        {"minimize": "log(k - 2)"},
        {"minimize": "1 / (k - 2)"},
        {"maximize": "1 / (k - 2)", "minimize": None},
        {"constraints": ["sqrt(k - 2.5) <= 1"]},
        {"minimize": "x[7 - k]"},
        {"minimize": "x[(4 - k) * 1e300]"},
        {"minimize": "x[k / 4]"},
        {"minimize": "x[0 / (k - 2)]"},
        {"minimize": "x[7 - k] > 0"},
        {"minimize": "far if y > 0 else 0", "define": {"far": "x[7 - k]"}},
        {"constraints": ["x[k - 8] != 9"]},
    ],
    ids=str,
)
def test_a_bad_row_fails_alone(job):
    scored = score({"k": 4}, {"k": 2}, {"k": 4}, **job)
    for part in (scored.objectives, scored.violation, scored.excess):
        assert (part[1] == np.inf).all()
        assert np.isfinite(part[[0, 2]]).all()


def test_scalar_definitions_are_reported():
    define = {"total": "half * 2", "half": "sum(scaled)", "scaled": "x * c", "c": 2, "big": "y > 1"}
    problem = build(minimize="y", define=define | {"undefined": "log(-y)", "metal": "alloy", "outside": "x[k + 7]"})
    reported = {"half": 5, "total": 10, "big": True, "undefined": None, "metal": "ti", "outside": None}
    assert problem.outputs(genes_of(problem)[0], {}) == reported
    assert problem.score(genes_of(problem), None).violation[0] == 0


def test_a_long_chain_of_definitions():
    define = {f"a{n}": f"a{n + 1} + 1" for n in range(1200)} | {"a1200": "y"}
    assert score(minimize="a0", define=define).objectives[0, 0] == 1202


def test_tables_from_files(tmp_path):
    texts = {"table": "1,2\n3,4\n", "row": "1,2,3,4,5\n", "column": "1\n2\n3\n4\n5\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    files, define = {name: tmp_path / name for name in texts}, {name: {"file": name} for name in texts}
    assert score(files=files, define=define, minimize="table[k, 0] + row @ column").objectives[0, 0] == 58


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("aloy", "did you mean 'alloy'"),
        ("summ(x)", "did you mean 'sum'"),
        ("x", "one number"),
        ("sum(x + x[1:])", "(5,) and (4,)"),
        ("x[5]", "from -5 to 4"),
        ("y[0]", "too many indices"),
        ("sum(x[:k])", "slice"),
        ("sum(x[::0])", "step"),
        ("sum(x[x > 0])", "use where"),
        ("sum(x, axis=1)", "out of bounds"),
        ("sum(x, 0, 1)", "too many"),
        ("sum(x, axis=0, axis=0)", "twice"),
        ("alloy * 2", "text is not a number"),
        ("alloy == 'stel'", "did you mean 'steel'"),
        ("y > 0 & k > 0", "brackets"),
        ("y +", "not a formula"),
        ("y = 1", "compare with =="),
        ("", "empty"),
        ("np.sum(x)", "bare"),
        ("sum(v for v in x)", "loops"),
        ("sum", "is a function"),
        ("__import__('os')", "unknown function"),
        ("eval('1')", "unknown function"),
        ("__builtins__", "unknown name"),
        ("x.__class__", "not allowed"),
        ("(lambda: 1)()", "not allowed"),
        ("f'{y}'", "not allowed"),
        ("(z := 1)", "not allowed"),
        ("sum(*x)", "not allowed"),
        ("sum(**x)", "sum("),
        ("9" * 400, "1e308"),
        ("y\0", "null"),
        ("'\ud800'", "surrogate"),
        ("sum(arange(1e18))", "limit"),
        ("sum(arange(0, 1, 0))", "arange"),
        ("sum(ones(4000)[:, None] * ones(4000) * y)", "limit"),
        ("sum(diff(arange(1e6), 10000))", "too much work"),
        ("x" + "[None]" * 70, "axes"),
        ("(" * 500 + "y" + ")" * 500, "nested"),
        ("-" * 50_000 + "y", "nested"),
        ("abs(" * 150 + "y" + ")" * 150, "nested"),
        ("+".join(["y"] * 40_000), "nested"),
        ("y" + " " * limits.FORMULA_LENGTH, "longer"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_bad_formulas_are_refused_with_the_mend(formula, words):
    with pytest.raises(JobError) as refusal:
        build(minimize={"cost": formula})
    assert refusal.value.field == "minimize.cost"
    assert words in refusal.value.message


@pytest.mark.parametrize(
    ("job", "field"),
    [
        ({"minimize": None}, "minimize"),
        ({"minimize": {"a": "y"}, "maximize": {"a": "k"}}, "maximize.a"),
        ({"constraints": ["y <= 1", "y - 1"]}, "constraints.1"),
        ({"define": {"u": "v", "v": "u + 1"}}, "define.u"),
        ({"define": {"y": 1}}, "define.y"),
        ({"define": {"a b": 1}}, "define.a b"),
        ({"define": {"unused": "z"}}, "define.unused"),
        ({"define": {"t": [[1], [1, 2]]}}, "define.t"),
        ({"define": {"t": [1, "2"]}}, "define.t"),
        ({"define": {"t": None}}, "define.t"),
        ({"define": {"t": {"path": "a"}}}, "define.t"),
        ({"define": {"t": {"file": "../a"}}}, "define.t.file"),
        ({"variables": {"y": {"type": "tree", "inputs": ["a"], "functions": ["add"]}}}, "minimize"),
    ],
    ids=str,
)
def test_bad_jobs_name_the_field(job, field):
    with pytest.raises(JobError) as refusal:
        build(**{"minimize": "y"} | job)
    assert refusal.value.field == field


def test_a_large_table_counts_once_however_often_it_is_read():
    define = {"T": "reshape(arange(1e6), (1000, 1000))"}
    assert score(minimize="+".join(f"T[k, {n}]" for n in range(200)), define=define).objectives[0, 0] == 219_900
