from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from islands.engine.plan import Plan


def job(text, problem=None, **rest):
    return {"files": {"cities": text}, "problem": {"type": "tsp", "file": "cities"} | (problem or {}), "seed": 1} | rest


def plan(text, problem=None, **rest):
    with TemporaryDirectory() as folder:
        (Path(folder) / "cities").write_text(text, newline="")
        return Plan(job(text, problem, **rest), Path(folder))


def length(problem, tour):
    return problem.score(np.array([tour], float), None).objectives[0, 0]


def csv_file(points):
    return "x,y\n" + "".join(f"{x},{y}\n" for x, y in points)


def coordinate_file(kind, points):
    rows = "".join(f"{n} {' '.join(map(str, point))}\n" for n, point in enumerate(points, 1))
    return f"TYPE: TSP\nDIMENSION: {len(points)}\nEDGE_WEIGHT_TYPE: {kind}\nNODE_COORD_SECTION\n{rows}"


def matrix_file(matrix, kind="ATSP", fixed=()):
    head = f"TYPE: {kind}\nDIMENSION: {len(matrix)}\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\n"
    rows = "".join(" ".join(map(str, row)) + "\n" for row in matrix)
    edges = "".join(f"{a + 1} {b + 1}\n" for a, b in fixed)
    return f"{head}EDGE_WEIGHT_SECTION\n{rows}" + (f"FIXED_EDGES_SECTION\n{edges}-1\n" if edges else "")


def scatter(cities, seed=0):
    return np.random.default_rng(seed).random((cities, 2)) * 1000


def euclidean(points, tour):
    return np.linalg.norm(points[tour] - points[np.roll(tour, 1)], axis=1).sum()
