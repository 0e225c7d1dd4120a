"""The tables of the regression benchmark, and how a formula is judged on them."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from islands.core.arrays import Floats
from islands.io.tables import read_table

_MEASURED = {  # file, input columns, target column
    "Airfoil": ("AirfoilSelfNoise.csv", range(5), 5),
    "Concrete": ("Concrete.csv", range(8), 8),
    "ENB2012": ("ENB2012_data.csv", range(8), 8),
    "Real estate": ("real_estate.csv", range(1, 7), 7),
}
_NUMPY = vars(np) | {"ln": np.log}


@dataclass(frozen=True)
class Case:
    name: str
    train: Floats  # the target is the last column
    test: Floats

    @property
    def inputs(self) -> list[str]:
        return [f"x{n}" for n in range(self.train.shape[1] - 1)]

    def job(self, seed: int, stop: dict[str, float]) -> dict:
        text = io.StringIO()
        np.savetxt(text, self.train, "%.17g", ",", header=",".join([*self.inputs, "y"]), comments="")
        problem = {"type": "regression", "file": "data.csv", "target": "y"}
        return {"problem": problem, "files": {"data.csv": text.getvalue()}, "seed": seed, "stop": stop}

    def r2(self, predicted: Floats) -> float:
        with np.errstate(all="ignore"):
            value = 1 - np.mean((predicted - self.test[:, -1]) ** 2) / self.test[:, -1].var()
        return float(value) if np.isfinite(value) else -np.inf

    def r2_of(self, formula: str) -> float:
        return self.r2(_values(formula, self.inputs, self.test[:, :-1]))


def measured(folder: Path, held_out: int = 3) -> list[Case]:
    """Every fourth row, from row `held_out`, is for testing."""
    cases = []
    for name, (file, inputs, target) in _MEASURED.items():
        rows = read_table(folder / file, "").numbers([*inputs, target])
        test = np.arange(len(rows)) % 4 == held_out
        cases.append(Case(name, rows[~test], rows[test]))
    return cases


def feynman(folder: Path) -> list[Case]:
    """All the equations in a fixed random order, each with 1,000 rows to train on and 1,000 to test."""
    with (folder / "FeynmanEquations.csv").open(encoding="utf-8-sig", newline="") as file:
        equations = [row for row in csv.DictReader(file) if row["Formula"]]
    rng, cases = np.random.default_rng(0), []
    for index in rng.permutation(len(equations)):
        row = equations[index]
        keys = [key.removesuffix("name") for key in row if re.fullmatch(r"v\d+_name", key) and row[key]]
        inputs = np.column_stack([rng.uniform(float(row[f"{k}low"]), float(row[f"{k}high"]), 2_000) for k in keys])
        rows = np.column_stack([inputs, _values(row["Formula"], [row[f"{key}name"] for key in keys], inputs)])
        cases.append(Case(row["Filename"], rows[:1_000], rows[1_000:]))
    return cases


def planted(rows: int) -> Case:
    inputs = np.random.default_rng(0).uniform(1, 5, (rows + 1_000, 3))
    table = np.column_stack([inputs, _values("2.5 * a * sin(b) + c**2 / a", ["a", "b", "c"], inputs)])
    return Case("2.5 * x0 * sin(x1) + x2**2 / x0", table[:rows], table[rows:])


def _values(formula: str, names: list[str], inputs: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return eval(formula, {"__builtins__": {}}, _NUMPY | dict(zip(names, inputs.T, strict=True)))
