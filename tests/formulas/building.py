import numpy as np

from islands.problems.custom import CustomProblem
from islands.spec.base import parse
from islands.spec.job import Job

VARIABLES = {
    "x": {"type": "real", "low": -3, "high": 3, "size": 5},
    "y": {"type": "real", "low": -3, "high": 3},
    "k": {"type": "int", "low": -5, "high": 4},
    "b": {"type": "bit", "size": 5},
    "alloy": {"type": "choice", "options": ["al", "ti", "steel"]},
    "p": {"type": "permutation", "size": 5},
}


def build(files=None, **job):
    return CustomProblem(parse(Job, {"variables": VARIABLES, **job}), files or {})


def genes_of(problem, *changes):
    usual = {"x": [1, -2, 0.5, 3, 0], "y": 2, "k": 1, "b": [1, 0, 1, 1, 0], "alloy": "ti", "p": [2, 0, 4, 1, 3]}
    return np.array([problem.encode(usual | change, "") for change in changes or [{}]])


def random_genes(problem, count, seed=0):
    rng, space = np.random.default_rng(seed), problem.space
    genes = rng.uniform(space.low, space.high, (count, space.width))
    for block in space.blocks:
        part = genes[:, block.columns]
        if block.kind != "real":
            part[:] = part.argsort(axis=1) if block.kind == "permutation" else part.round()
    return genes
