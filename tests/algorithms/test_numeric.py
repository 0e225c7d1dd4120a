"""`auto`, `cmaes` and `de` on real and whole numbers."""

import tomllib
from pathlib import Path

import cma
import numpy as np
import pytest
from scipy.optimize import minimize

import islands
from islands.algorithms.numeric import gaussian
from islands.algorithms.numeric.box import Box
from islands.algorithms.numeric.cma import Cma
from islands.algorithms.numeric.noise import estimate_noise, noise_points
from islands.algorithms.numeric.quadratic_step import constrained_step
from islands.algorithms.numeric.quasi_newton import QuasiNewton
from islands.core.population import Scored
from islands.core.rng import stream
from tests.simulation import Cluster, lognormal

METHODS = ["auto", "cmaes", "de"]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def reals(size, low=-5, high=5):
    return {"type": "real", "low": low, "high": high, "size": size}


def solve(variables, minimize, evaluations, algorithm="auto", target=None, **job):
    stop = {"evaluations": evaluations, "target": target}
    job = {"variables": variables, "minimize": minimize, "algorithm": algorithm, "stop": stop, "seed": 1} | job
    return islands.run(job)


def value(result):
    return result["best"]["objectives"]["fitness"]


def batch(function, **settings):
    return {"function": function, "batch": True} | settings


def rotated(size, condition):
    """Shifts, rotates and stretches its argument."""
    rng = np.random.default_rng(size)
    matrix = np.linalg.qr(rng.normal(size=(size, size)))[0] * np.geomspace(1, condition**0.5, size)
    shift = rng.uniform(-3, 3, size)
    return lambda x: (x - shift) @ matrix


@pytest.mark.parametrize(("algorithm", "evaluations"), [("auto", 600), ("cmaes", 6_000), ("de", 60_000)])
def test_solves_a_rotated_ill_conditioned_bowl(algorithm, evaluations):
    turn = rotated(8, 1e6)
    evaluator = batch(lambda x: (turn(x) ** 2).sum(axis=1) + 7)
    assert value(solve({"x": reals(8)}, "value", evaluations, algorithm, 7 + 1e-8, evaluator=evaluator)) <= 7 + 1e-8


def test_line_searches_solve_a_separable_rugged_function():
    assert value(solve({"x": reals(20)}, "sum((x - 1.7)**2 + 10 - 10 * cos(2 * pi * (x - 1.7)))", 2_000)) < 1e-8


def test_the_surrogate_saves_calls():
    turn = rotated(6, 1e4)

    def terraced(x):  # defeats descent, and leaves the work to CMA-ES
        bowl = (turn(x) ** 2).sum(axis=1)
        return 2 ** (np.round(4 * np.log2(bowl)) / 4)

    spent = [
        solve({"x": reals(6)}, "value", 20_000, {"horizon": horizon}, 1e-6, evaluator=batch(terraced))["evaluations"]
        for horizon in (99_999, 100_000)
    ]
    assert spent[0] < 0.7 * spent[1]


def test_the_diagonal_form_converges_on_many_genes():
    result = solve({"x": reals(300)}, "sum((x - 1)**2)", 30_000, "cmaes", 1e-6)
    assert result["spec"]["algorithm"]["diagonal"]
    assert result["stop_reason"] == "target"


@pytest.mark.parametrize("algorithm", METHODS)
def test_reaches_an_optimum_with_half_of_the_genes_on_a_bound(algorithm):
    result = solve({"x": reals(6), "y": reals(6)}, "sum((x + 6)**2) + sum((y - 1)**2) - 6", 40_000, algorithm, 1e-8)
    assert result["stop_reason"] == "target"


@pytest.mark.parametrize("algorithm", METHODS)
def test_whole_numbers_do_not_freeze(algorithm):
    variables = {"x": reals(4), "k": {"type": "int", "low": -20, "high": 20, "size": 6}}
    formula = "1e4 * sum((x - 0.3)**2) + sum(cumsum(k - 3)**2) / 100"
    result = solve(variables, formula, 30_000, algorithm, 1e-8)
    assert result["best"]["variables"]["k"] == [3] * 6


@pytest.mark.parametrize("algorithm", METHODS)
@pytest.mark.parametrize("layout", [{}, {"count": 4, "size": 1}, {"count": 5, "size": 7, "interval": 2}])
def test_candidates_keep_their_types_and_bounds_through_failures(algorithm, layout):
    seen = []

    def function(a, b, x, fixed):
        seen.append((a, b, *x, fixed))
        return float("nan") if x[0] > 1 else x[1] + abs(a - 3.3) - b

    variables = {
        "a": {"type": "int", "low": 0, "high": 10},
        "b": {"type": "int", "low": 3000, "high": 4000},
        "x": reals(2, -1.5, 1.5),
        "fixed": {"type": "real", "low": 2, "high": 2},
    }
    result = solve(variables, "value", 1_500, algorithm, evaluator=function, islands=layout)
    assert (np.min(seen, axis=0) >= [0, 3000, -1.5, -1.5, 2]).all()
    assert (np.max(seen, axis=0) <= [10, 4000, 1.5, 1.5, 2]).all()
    assert result["evaluations"] == 1_500
    assert value(result) < -3990


@pytest.mark.parametrize("algorithm", METHODS)
@pytest.mark.parametrize(
    ("variable", "formula", "constraints"),
    [
        (reals(1), "sum(x**2)", []),
        (reals(3), "0 * sum(x)", []),
        (reals(3, -1e150, 1e150), "sum(x**2)", ["x[0] * x[1] >= 1"]),
        (reals(3, -1e150, 1e150), "sum(x**2) * 1e7", []),
        (reals(3, 0, 1e-200), "sum(x)", []),
        (reals(3), "sqrt(sum(x) - 4)", ["log(x[0]) <= 1"]),
        (reals(3), "0 * x[0]", ["x[0] == 1", "x[0] == 2"]),
    ],
)
def test_degenerate_jobs_spend_their_budget(algorithm, variable, formula, constraints):
    result = solve({"x": variable}, formula, 3_000, {"name": algorithm, "horizon": 400}, constraints=constraints)
    assert (result["state"], result["evaluations"], result["failures"]["error"]) == ("succeeded", 3_000, 0)


@pytest.mark.parametrize("algorithm", METHODS)
def test_reaches_a_curved_boundary_and_an_equality(algorithm):
    limits = ["sum(x**2) <= 4", "x[0] == 2 * x[1]"]
    best = solve({"x": reals(3)}, "-sum(x)", 30_000, algorithm, constraints=limits)["best"]
    assert best["feasible"]
    assert best["objectives"]["fitness"] == pytest.approx(-2 * (9 / 5 + 1) ** 0.5, rel=1e-5)


def test_whole_numbers_move_although_an_equality_ties_them_to_the_reals():
    job = tomllib.loads((Path(__file__).parents[2] / "examples/flywheel/job.toml").read_text())
    masses = [value(islands.run(job | {"seed": seed, "stop": {"evaluations": 10_000}})) for seed in range(10)]
    assert np.isclose(masses, 35.38013, rtol=1e-5).sum() >= 8


def test_a_constraint_may_change_in_length_with_the_design():
    def beam(x):
        return {"value": float(x.sum()), "stress": np.linspace(0.5, 1, 2 + int(abs(7 * x[0] + 3 * x[1]))) - x.min()}

    job = {"evaluator": beam, "constraints": ["stress <= 0"]}
    for seed in range(6):
        result = solve({"x": reals(2)}, "value", 300, {"horizon": 50_000}, seed=seed, **job)
        assert result["best"]["feasible"] and value(result) == pytest.approx(2, abs=0.05)


def test_a_job_with_only_a_seed_ends_five_times_sooner_on_16_workers():
    job = {"variables": {"x": reals(10)}, "minimize": "value", "stop": {"evaluations": 1_000}, "seed": 1}
    with Cluster(workers=16, seconds=lognormal(60)) as cluster:
        result = cluster.run(job, lambda x: float((np.cumsum(x - 1) ** 2).sum()))
        assert sum(call.ended - call.began for call in cluster.calls) > 5 * cluster.now()
    assert value(result) < 1e-8


def test_descent_ends_just_inside_the_constraints():
    result = solve({"x": reals(5)}, "-sum(x)", 300, constraints=["sum(x**2) <= 5", "x[0] <= 0.5"])
    assert result["best"]["feasible"]
    assert value(result) == pytest.approx(-0.5 - (4 * 4.75) ** 0.5, rel=1e-9)


@pytest.mark.parametrize("algorithm", METHODS)
def test_with_nothing_feasible_the_least_violation_is_found(algorithm):
    best = solve({"x": reals(1, 0, 1)}, "x[0]", 2_000, algorithm, constraints=["x[0] >= 2"])["best"]
    assert not best["feasible"]
    assert best["violation"] == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(("algorithm", "error"), [("auto", 0.1), ("cmaes", 0.1), ("de", 1)])
def test_noise_is_averaged_out(algorithm, error):
    def function(x, seed):
        return ((x - 1.5) ** 2).sum(axis=1) + np.random.default_rng(seed).normal(size=len(x))

    best = solve({"x": reals(5)}, "value", 5_000, algorithm, evaluator=batch(function, noisy=True))["best"]
    assert ((np.array(best["variables"]["x"]) - 1.5) ** 2).sum() < error


@pytest.mark.parametrize("algorithm", METHODS)
def test_a_run_goes_on_searching_past_its_horizon(algorithm):
    turn = rotated(3, 10)
    turned = {"m": (turn(np.eye(3)) - turn(np.zeros(3))).T.tolist(), "b": turn(np.zeros(3)).tolist(), "z": "m @ x + b"}
    settings, formula = {"name": algorithm, "horizon": 100}, "sum(z**2 + 10 - 10 * cos(2 * pi * z))"
    assert solve({"x": reals(3)}, formula, 300_000, settings, 1e-6, define=turned)["stop_reason"] == "target"


@pytest.mark.parametrize("algorithm", METHODS)
def test_initial_solutions_come_first_and_unchanged(algorithm):
    initial = [{"x": [0.1, 0.2]}, {"x": [-1 / 3, 5.0]}]
    result = solve({"x": reals(2)}, "-x[1]", 2, algorithm, initial=initial)
    assert result["best"]["variables"] == initial[1]


@pytest.mark.parametrize("algorithm", METHODS)
def test_generations_are_full_when_a_size_is_given(algorithm):
    sizes = []
    evaluator = batch(lambda x: sizes.append(len(x)) or ((x - 1) ** 4).sum(axis=1) + x[:, 0] * x[:, 1])
    solve({"x": reals(3)}, "value", 2_300, algorithm, evaluator=evaluator, islands={"size": 23})
    assert set(sizes) == {23}


@pytest.mark.parametrize("algorithm", ["cmaes", "de"])
@pytest.mark.parametrize(
    ("job", "mend"),
    [
        ({"variables": {"x": {"type": "bit", "size": 3}}, "minimize": "sum(x)"}, "not bit genes; use auto or ga"),
        ({"variables": {"x": reals(2)}, "minimize": {"a": "x[0]", "b": "x[1]"}}, "nsga2"),
    ],
)
def test_jobs_that_do_not_fit_are_refused(algorithm, job, mend):
    with pytest.raises(islands.JobError, match=mend):
        islands.run(job | {"algorithm": algorithm})


def test_the_table_of_normal_numbers_has_the_right_moments():
    numbers = np.empty(400_000)
    gaussian.fill_normal(numbers, gaussian.QUANTILES, stream(1))
    assert [np.mean(numbers**power) for power in (1, 2)] == pytest.approx([0, 1], abs=0.011)
    assert np.mean(np.abs(numbers) < 1) == pytest.approx(0.6827, abs=0.004)


def box_of(width, bound=5.0):
    return Box.between(np.full(width, -bound), np.full(width, bound), np.zeros(width, bool))


def scores(genes, function, constraints=lambda x: x[:, :0]):
    excess = constraints(genes)
    return Scored(genes, function(genes)[:, None], np.maximum(excess, 0).sum(axis=1), excess)


def descend(run, box, *functions, workers=1, target=-np.inf):
    """Returns the rounds that it took."""
    rng, rounds = stream(1), 0
    while not (run.done or (run.scores[:1].sum() < target and run.iterations)):
        genes = run.ask(box, rng, workers)
        run.tell(box, scores(genes, *functions))
        rounds += -(-len(genes) // workers)
    return rounds


def test_cma_es_adapts_as_pycma_does():
    """Both are given the same samples, and so must hold nearly the same distribution."""
    turn, box, rng = rotated(6, 1e4), box_of(6, 50.0), stream(1)
    ours = Cma.begin(box, np.zeros(6), 0.01, 12)
    theirs = cma.CMAEvolutionStrategy(np.zeros(6), 1.0, {"popsize": 12, "verbose": -9, "CMA_active_injected": 1})
    for _ in range(4):
        scored = scores(ours.ask(box, rng), lambda x: (turn(x) ** 2).sum(axis=1))
        theirs.inject(scored.genes, force=True)
        theirs.tell(theirs.ask(), scored.objectives[:, 0].tolist())
        ours.tell(box, scored)
        assert ours.mean == pytest.approx(theirs.mean, abs=1e-9)
    # pycma's learning rates differ a little from the tutorial's.
    assert np.linalg.norm(ours.covariance - theirs.sm.C) < 0.15 * np.linalg.norm(theirs.sm.C - np.eye(6))


def test_cma_es_needs_about_as_many_generations_as_pycma():
    turn, box, generations = rotated(6, 1e6), box_of(6, 50.0), []
    for seed in range(1, 6):
        ours, rng = Cma.begin(box, np.zeros(6), 0.01, 12), stream(seed)
        while ours.progress.value > 1e-8 and not ours.done:
            ours.tell(box, scores(ours.ask(box, rng), lambda x: (turn(x) ** 2).sum(axis=1)))
        assert ours.progress.value <= 1e-8
        theirs = cma.CMAEvolutionStrategy(np.zeros(6), 1, {"popsize": 12, "verbose": -9, "seed": seed, "ftarget": 1e-8})
        generations.append((ours.age, theirs.optimize(lambda x: (turn(x) ** 2).sum()).countiter))
    assert np.divide(*np.median(generations, axis=0)) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("workers", [1, 16, 100])
@pytest.mark.parametrize("seed", range(4))
def test_sqp_agrees_with_scipy(seed, workers):
    chance = np.random.default_rng(seed)
    turn, centres, normal = rotated(5, 30), chance.uniform(-0.5, 0.5, (3, 5)), chance.normal(size=5)

    def cost(x):
        return (turn(x) ** 2).sum(axis=-1) + np.exp(x @ normal / 3)

    def limits(x):
        return ((x[..., None, :] - centres) ** 2).sum(axis=-1) - 4

    run, inside = QuasiNewton(np.full(5, 0.9)), {"type": "ineq", "fun": lambda x: -limits(x)}
    descend(run, box_of(5, 1.0), cost, limits, workers=workers)
    theirs = minimize(cost, np.zeros(5), method="SLSQP", bounds=[(-1, 1)] * 5, constraints=inside, tol=1e-12)
    assert limits(run.point).max() <= 0
    assert cost(run.point) == pytest.approx(theirs.fun, rel=1e-7)


def test_with_spare_workers_an_iteration_takes_about_one_round():
    turn, run = rotated(10, 1e3), QuasiNewton(np.zeros(10))
    rounds = descend(run, box_of(10), lambda x: (turn(x) ** 2 + turn(x) ** 4).sum(axis=1), workers=16, target=1e-10)
    assert run.scores[0] < 1e-10
    assert rounds < 1.3 * run.iterations


def six_digits(values):
    return np.array([float(f"{value:.6g}") for value in values])


IMPRECISE = {  # how a function is blurred, and the noise that this gives near 100
    "rounded outputs": (lambda f: lambda x: six_digits(f(x)), 3e-4),
    "rounded inputs": (lambda f: lambda x: f(x.round(4)), 1e-3),
    "a solver's tolerance": (lambda f: lambda x: f(x) + 1e-3 * np.sin(1e11 * x.sum(axis=1)), 1e-3),
}


@pytest.mark.parametrize(("blur", "level"), [*IMPRECISE.values(), (lambda f: f, 0)], ids=[*IMPRECISE, "exact"])
def test_noise_is_estimated(blur, level):
    box, function, levels = box_of(4), blur(lambda x: 100 + (x**2).sum(axis=1) + np.exp(x[:, 0])), []
    for seed in range(9):
        rng = stream(seed)
        point = box.sample(1, rng)
        levels.append(estimate_noise(function(point), function(noise_points(box, point[0], rng))[:, None]).levels[0])
    assert level / 5 <= np.median(levels) <= 5 * level


@pytest.mark.parametrize("blur", [blur for blur, _ in IMPRECISE.values()], ids=IMPRECISE)
def test_descent_reaches_the_noise_floor(blur):
    turn, errors = rotated(5, 100), []
    for seed in range(5):
        run = QuasiNewton(box_of(5).sample(1, stream(seed))[0], measuring=True)
        descend(run, box_of(5), blur(lambda x: 1 + (turn(x) ** 2).sum(axis=1)))
        errors.append((turn(run.point) ** 2).sum())
    assert np.median(errors) < 5e-3


def test_a_constrained_step_worked_by_hand():
    """The least of |d|^2 / 2 - 2 d0 - 2 d1 with d0 + d1 <= 1 and d1 <= 0.25."""
    step, multipliers = constrained_step(
        np.eye(2), np.full(2, -2.0), np.full(2, -9.0), np.array([9, 0.25]), np.array([-1.0]), np.ones((1, 2))
    )
    assert step == pytest.approx([0.75, 0.25])
    assert multipliers == pytest.approx([1.25])
