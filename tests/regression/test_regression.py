import io
import json

import numpy as np
import pytest

import islands
from islands import JobError
from islands.algorithms.base import Demand
from islands.applications.regression.data import identifiers
from islands.core.rng import stream
from islands.core.serialization import pack, unpack
from islands.engine.plan import Plan

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def table(formula, rows=200, noise=0.0, low=1, seed=0):
    rng = np.random.default_rng(seed)
    columns = dict(zip("abc", rng.uniform(low, 5, (3, rows)), strict=True))
    return columns | {"y": predict(formula, columns) + noise * rng.normal(size=rows)}


def predict(formula, columns):
    return eval(formula, vars(np) | columns)


def job_for(columns, generations=5, **problem):
    text = io.StringIO()
    np.savetxt(text, np.column_stack(list(columns.values())), "%.17g", ",", header=",".join(columns), comments="")
    problem = {"type": "regression", "file": "data.csv", "target": "y"} | problem
    return {"problem": problem, "files": {"data.csv": text.getvalue()}, "seed": 1, "stop": {"generations": generations}}


def formula_of(result):
    return result["best"]["variables"]["formula"]


def assert_errors_match_texts(result, columns):
    assert result["state"] == "succeeded" and not any(result["failures"].values())
    for solution in [result["best"], *result["front"]]:
        misses = predict(solution["variables"]["formula"], columns) - columns["y"]
        assert solution["objectives"]["error"] == pytest.approx(np.sqrt(np.mean(misses**2)), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("formula", "rows"), [("2.5 * a * sin(b) + c ** 2 / a", 40_000), ("a / sqrt(b ** 2 + c ** 2)", 200), ("a * b", 200)]
)
def test_a_planted_formula_is_recovered(formula, rows):
    columns = table(formula, rows)
    result = islands.run(job_for(columns) | {"stop": {"generations": 60, "target": 1e-12}})
    assert result["stop_reason"] == "target"
    assert_errors_match_texts(result, columns)
    fresh = table(formula, seed=1)
    assert predict(formula_of(result), fresh) == pytest.approx(fresh["y"], abs=1e-10)


def test_noise_is_not_fitted_and_the_front_trades_error_for_size():
    columns = table("3 * a * b - 2 * a", noise=0.5, low=-5)
    result = islands.run(job_for(columns, 15))
    assert_errors_match_texts(result, columns)
    assert result["best"]["objectives"]["size"] <= 11 and "c" not in formula_of(result)
    front = sorted((entry["objectives"]["size"], entry["objectives"]["error"]) for entry in result["front"])
    assert len(front) > 2 and (np.diff([error for _, error in front]) < 0).all()
    assert (result["best"]["objectives"]["size"], result["best"]["objectives"]["error"]) in front


@pytest.mark.parametrize("seed", range(6))
def test_the_best_formula_is_the_law_though_a_longer_one_fits_the_noise(seed):
    """Given as a guess, the overfitted formula is on the front whatever the processor's rounding."""
    columns = table("3 * a * b", noise=0.5, seed=seed)
    parts = ["a * b", "c", "c ** 2", "sin(3 * a)", "sin(5 * b)", "cos(7 * c)"]
    weights = np.linalg.lstsq(np.column_stack([predict(part, columns) for part in parts]), columns["y"])[0]
    overfitted = " + ".join(f"{weight} * {part}" for weight, part in zip(weights, parts, strict=True))
    result = islands.run(job_for(columns, 3) | {"initial": [{"formula": overfitted}]})
    assert max(entry["objectives"]["size"] for entry in result["front"]) > 20
    assert result["best"]["objectives"]["size"] == 5


@pytest.mark.parametrize(("law", "rows"), [("3 * a * b + 0.25 * c ** 2", 200), ("2 * a + 9", 8)])
def test_a_weak_part_or_a_short_table_still_counts(law, rows):
    result, fresh = islands.run(job_for(table(law, rows, noise=0.5), 8)), table(law, seed=1)
    assert np.std(predict(formula_of(result), fresh) - fresh["y"]) < 0.5 * np.sqrt(8 / rows)


def test_formulas_stay_finite_between_the_rows():
    result = islands.run(job_for(table("1 / (a - 3) + log(abs(b))", noise=0.1, low=-5), 8))
    grid = dict(zip("abc", np.meshgrid(*[np.linspace(-4.75, 4.75, 39)] * 3), strict=True))
    for solution in result["front"]:
        assert np.isfinite(predict(solution["variables"]["formula"], grid)).all()


@pytest.mark.parametrize(
    "columns",
    [
        table("0 * a"),
        table("0 * a + 7"),
        table("a * b", rows=3),
        table("1e80 * a / b"),
        table("1e-80 * a * b"),
        table("exp(20 * a)"),
        table("a") | {"a": np.ones(200), "b": np.zeros(200), "c": np.ones(200)},
        table("a") | {"a": table("a")["a"] * 1e-60, "b": table("a")["b"] * 1e60, "c": np.arange(200) % 2.0},
        table("a + b") | {f"x{n}": np.random.default_rng(n).normal(size=200) for n in range(300)},
    ],
)
def test_awkward_tables_get_an_honest_answer(columns):
    result = islands.run(job_for(columns, 3))
    assert_errors_match_texts(result, columns)
    json.dumps(result["front"], allow_nan=False)


def test_functions_and_max_size_are_respected():
    job = job_for(table("exp(a / b) + sqrt(c)"), functions=["+", "-", "*", "sin"], max_size=15)
    for solution in islands.run(job)["front"]:
        text = solution["variables"]["formula"]
        assert solution["objectives"]["size"] <= 15
        assert not any(word in text for word in ("/", "exp", "log", "sqrt", "cos", "tanh", "** 0."))


def test_an_initial_formula_is_scored_as_given_and_then_improved():
    columns = table("sin(7.3 * a * b)")
    job = job_for(columns, 2) | {"initial": [{"formula": "sin(7.29 * a*b)"}]}
    assert formula_of(islands.run(job | {"stop": {"evaluations": 1}})) == "sin(7.29 * a * b)"
    assert formula_of(islands.run(job)) == "sin(7.3 * a * b)"


def test_packing_the_state_changes_nothing(tmp_path):
    job = job_for(table("a * sin(b * c)", noise=0.1))
    (tmp_path / "data.csv").write_text(job["files"]["data.csv"])

    def history(move):
        plan, rng, asked = Plan(job, tmp_path), stream(1), []
        state = plan.algorithms[0].begin(plan.initial, rng)
        for _ in range(4):
            plan = Plan(job, tmp_path) if move else plan
            asked.append(plan.algorithms[0].propose(state, Demand(1, 2**62, 1), rng))
            state = unpack(pack(state)) if move else state
            plan.algorithms[0].update(state, plan.problem.score(asked[-1], None), rng)
        return np.concatenate(asked), plan.problem.picture(asked[-1][0])

    (straight, picture), (moved, _) = history(False), history(True)
    assert np.array_equal(straight, moved)
    assert picture["target"] == "y" and len(picture["actual"]) == len(picture["predicted"]) == 200


@pytest.mark.parametrize("layout", [{"count": 1, "size": 1}, {"count": 3, "size": 500, "interval": 1}])
def test_any_layout_works(layout):
    columns = table("a * b + c")
    assert_errors_match_texts(islands.run(job_for(columns, 2) | {"islands": layout}), columns)


def test_headers_become_distinct_names():
    headers = ["flow rate", "flow_rate", "2nd", "lambda", "sin", "Größe (\u00b5m²)", "flow-rate"]
    assert identifiers(headers) == ["flow_rate_", "flow_rate", "_2nd", "lambda_", "sin_", "Größe___m__", "flow_rate__"]


def test_columns_are_matched_forgivingly_and_the_spec_runs_again():
    text = "site;Flow Rate;Head (m)\n" + "".join(f"s{n};{n},5;{2 * n + 1}\n" for n in range(20))
    job = job_for(table("a"), 1, target="head m", inputs=["flow_rate"]) | {"files": {"data.csv": text}}
    result = islands.run(job)
    assert formula_of(result) == "2 * Flow_Rate"
    assert (result["spec"]["problem"]["target"], result["spec"]["problem"]["inputs"]) == ("Head (m)", ["Flow Rate"])
    assert islands.run(result["spec"] | {"files": job["files"]})["front"] == result["front"]


GOOD = "a,b,y\n1,2,3\n2,3,5\n4,4,8\n"


@pytest.mark.parametrize(
    ("text", "problem", "field", "cause"),
    [
        (GOOD, {"target": "yy"}, "problem.target", "did you mean 'y'"),
        (GOOD, {"file": "dat.csv"}, "problem.file", "did you mean 'data.csv'"),
        (GOOD, {"inputs": ["a", "y"]}, "problem.inputs.1", "the target itself"),
        (GOOD, {"inputs": []}, "problem.inputs", "no column"),
        (GOOD, {"functions": ["sine"]}, "problem.functions.0", "did you mean 'sin'"),
        (GOOD.replace("2,3,5", "2,,5"), {}, "problem.file", "line 3, column 'b' is empty"),
        (GOOD.replace("b", "a"), {}, "problem.file", "columns 1 .* and 2"),
        (GOOD.replace("8", "1e200"), {}, "problem.file", "change its unit"),
        ("a,city,y\n1,Oslo,3\n2,Rome,5\n4,Bern,8\n", {}, "problem.inputs", "'city'"),
        ("a,y\n1,2\n", {}, "problem.file", "at least 3 rows"),
        (GOOD[6:], {}, "problem.target", "column_1, column_2"),
    ],
)
def test_bad_problems_are_refused(text, problem, field, cause):
    with pytest.raises(JobError, match=cause) as caught:
        islands.run(job_for(table("a"), **problem) | {"files": {"data.csv": text}})
    assert caught.value.field == field


@pytest.mark.parametrize(
    "formula",
    [3, "a +", "d", "a.real", "open(a)", "abs(a)", "1 / 0", "log(-1)", "1e999", "9" * 400, "-" * 9000 + "a", "a\0"],
    ids=lambda formula: repr(formula)[:12],
)
def test_bad_initial_formulas_are_refused(formula):
    with pytest.raises(JobError) as caught:
        islands.run(job_for(table("a")) | {"initial": [{"formula": formula}]})
    assert caught.value.field == "initial.0.formula"


def test_other_algorithms_are_refused():
    with pytest.raises(JobError, match="algorithm"):
        islands.run(job_for(table("a")) | {"algorithm": "ga"})
