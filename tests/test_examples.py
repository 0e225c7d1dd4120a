"""Every example, as it is shipped, gives the right answer."""

import runpy
import tomllib
from pathlib import Path

import numpy as np
import pytest

import islands
from benchmarks.examples import CASES
from islands.io.jobfile import load_job

EXAMPLES = Path(__file__).parents[1] / "examples"
CHECKS = {}


def checks(path):
    return lambda check: CHECKS.setdefault(path, check)


def objective(result):
    (value,) = result["best"]["objectives"].values()
    return value


@pytest.mark.parametrize("name", sorted(str(path.relative_to(EXAMPLES)) for path in EXAMPLES.glob("*/*.toml")))
def test_an_example_gives_its_answer(name, monkeypatch):
    monkeypatch.chdir((EXAMPLES / name).parent)
    job, files = load_job(EXAMPLES / name)
    result = islands.run(job | {"files": list(files)})
    assert result["state"] == "succeeded" and result["best"]["feasible"] and not result["failures"]["error"]
    for path, _, judge, goal in CASES.values():  # the evolved programs
        if path == name:
            assert judge(result["best"]) >= goal
            return
    CHECKS[name](result, **result["best"]["variables"])


@checks("beam-command/job.toml")
def beam(result, height, width, wall, material):
    """The lightest is as tall and thin as allowed, and just wide enough for the deflection."""
    inertia = (width * height**3 - (width - 2 * wall) * (height - 2 * wall) ** 3) / 12
    assert (material, wall) == ("aluminium", 0.002) and 5000 * 2**3 / (3 * 69e9 * inertia) <= 0.01 + 1e-12
    assert objective(result) == pytest.approx(8.991, rel=0.02)


@checks("flywheel/job.toml")
def flywheel(result, radius, depth, width, spoke_area, spokes, rpm):
    rim, spoke = 7850 * 2 * np.pi * radius * depth * width, 7850 * spokes * spoke_area * radius
    assert (rim + spoke / 3) * (radius * rpm * np.pi / 30) ** 2 / 2 == pytest.approx(500e3, rel=1e-3)
    assert objective(result) == pytest.approx(rim + spoke) == pytest.approx(35.38, rel=1e-3)  # SLSQP on each plate


@checks("job-shop/job.toml")
def job_shop(result, order):
    finished = runpy.run_path("shop.py")["schedule"](np.array([order]))["finished"]
    assert 349 <= objective(result) == finished.max() <= 1.02 * 349  # the optimum, by integer programming


@checks("knapsack/job.toml")
def knapsack(result, take):
    crates, most = tomllib.loads(Path("job.toml").read_text())["define"], np.zeros(901)
    for worth, weight in zip(crates["worth"], crates["weight"], strict=True):
        most[weight:] = np.maximum(most[weight:], most[:-weight] + worth)
    assert objective(result) == np.dot(take, crates["worth"]) == pytest.approx(most[900], rel=0.002)
    assert np.dot(take, crates["weight"]) <= 900


@checks("pump/job.toml")
def pump(result, formula):
    speed, diameter, flow = np.loadtxt("pump.csv", delimiter=",", skiprows=1, usecols=(0, 1, 2)).T
    predicted = eval(formula, vars(np) | {"speed": speed, "diameter": diameter, "flow": flow})
    assert result["best"]["objectives"]["size"] <= 15
    assert predicted == pytest.approx(0.000155 * (speed * diameter) ** 2 - 0.004 * flow**2, abs=0.05)


@checks("quadratic-assignment/job.toml")
def assignment(result, room):
    trips, metres = (np.loadtxt(name, delimiter=",") for name in ("trips.csv", "metres.csv"))
    assert objective(result) == (trips * metres[room][:, room]).sum() <= 13_632  # the best of 500 runs of SciPy's 2-opt


@checks("tour/job.toml")
def delivery(result, tour):
    stops = np.loadtxt("stops.csv", delimiter=",", skiprows=1, usecols=(1, 2))[tour]
    length = np.linalg.norm(stops - np.roll(stops, 1, axis=0), axis=1).sum()
    assert sorted(tour) == list(range(200))
    assert objective(result) == pytest.approx(length) == pytest.approx(1110.635)  # as LKH finds


@checks("truss/job.toml")
def truss(result, **_):
    def measure(rise, diameter, wall, metal):
        density, modulus, strength = {"aluminium": (2700, 70e3, 140), "steel": (7850, 210e3, 235)}[metal]
        diameter, wall, length = np.asarray(diameter), np.asarray(wall), np.array([np.hypot(1.5, rise), 1.5])
        force, area = 40e3 * length / rise, np.pi * wall * (diameter - wall)
        assert (force / area <= strength * (1 + 1e-12)).all()
        return density * area @ length / 1e6, (force**2 * length * 1e3 / area).sum() / (modulus * 40e3)

    front = np.array([measure(**entry["variables"]) for entry in result["front"]])
    assert front == pytest.approx(np.array([[*entry["objectives"].values()] for entry in result["front"]]))
    assert front[:, 1].min() == pytest.approx(measure(1.5, [120, 120], [6, 6], "steel")[1], rel=0.01)  # the stiffest
    assert front[:, 0].min() <= measure(1.5, [90, 70], [1.5, 2], "aluminium")[0] and len(front) > 100


@checks("wing-bits/job.toml")
def wing_bits(result, **_):
    levels = [np.linspace(*axis) for axis in [(0, 16, 16), (0, 8, 8), (0, 180, 16), (-90, 90, 32)]]
    length, width, sweep, pitch = np.meshgrid(*levels)
    area, straight, attack = length * width, np.sin(np.radians(sweep)), np.radians(pitch)
    lift = area * straight * np.pi * np.sin(2 * attack) * np.exp(-((pitch / 25) ** 2))
    drag = 0.3 + lift**2 / (np.pi * (length * straight) ** 2 + 0.01)
    drag += area * (0.01 + 0.03 * straight**6 + 0.5 * np.sin(attack) ** 2)
    assert objective(result) == pytest.approx((lift / drag)[(lift >= 20) & (length <= 8 * width)].max())


@checks("wing-simulator/job.toml")
def wing(result, **design):
    outputs = runpy.run_path("wing.py")["simulate"](**design)
    assert outputs["stress"] <= 250 and outputs["lift"] - outputs["weight"] >= 9000
    assert objective(result) == outputs["lift"] / outputs["drag"] == pytest.approx(32.916, rel=1e-3)  # SLSQP on each


@checks("x-squared/job.toml")
def x_squared(result, x):
    assert (x, objective(result)) == (31, 961)
