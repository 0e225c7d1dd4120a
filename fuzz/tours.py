"""Fuzzes the readers of tour files: python -m fuzz.tours -max_total_time=60"""

import inspect
import sys
import tempfile
from pathlib import Path

import atheris
import numpy as np

from islands.applications.tsp.files import points, sections, tsplib
from islands.applications.tsp.problem import Tsp, TspSpec
from islands.applications.tsp.search.construction import construct
from islands.applications.tsp.search.local_search import descend
from islands.applications.tsp.search.network import network_of
from islands.core.rng import stream
from islands.errors import JobError

FIXED = "FIXED_EDGES_SECTION \n 1 3 \n -1 \n EOF"
POINTS = "\n 1 0 0 \n 2 5 1 \n 3 2 7 \n 4 9 9 \n"
MATRIX = "DIMENSION: 3 \n EDGE_WEIGHT_TYPE: EXPLICIT \n EDGE_WEIGHT_FORMAT:"
SAMPLES = [
    f"TYPE: TSP \n DIMENSION: 4 \n EDGE_WEIGHT_TYPE: EUC_2D \n NODE_COORD_SECTION {POINTS} {FIXED}",
    f"TYPE: ATSP \n {MATRIX} FULL_MATRIX \n EDGE_WEIGHT_SECTION \n 0 1 2 \n 3 0 4 \n 5 6 0 \n {FIXED}",
    f"{MATRIX} UPPER_ROW \n EDGE_WEIGHT_SECTION \n 1 2 3 \n DISPLAY_DATA_SECTION \n 1 0 0 \n 2 1 1 \n 3 2 2",
    "name , lat , lon \n a , 1.5 , 2 \n b , 3 , 4 \n c , 5 , 6",
    POINTS,
]
EXTRA = ["", "GEO", "ATT", "XRAY2", "LOWER_DIAG_COL", "nan", "1e15", "1e999", "-7", "1_0", "\u0663", "x", "y", "z"]
WORDS = sorted({word for sample in SAMPLES for word in sample.split(" ")} | set(EXTRA))


def try_one(data: bytes, path: Path) -> None:
    """The bytes pick a sample and edit its words. It is then refused with a JobError, or has a feasible tour."""
    words = SAMPLES[sum(data[:1]) % len(SAMPLES)].split(" ")
    for action, place, value in zip(data[1::3], data[2::3], data[3::3], strict=False):
        at, word = place % len(words), WORDS[value % len(WORDS)]
        words[at] = (word, f"{word} {words[at]}", words[at] + chr(value))[action % 3]
    path.write_text(" ".join(words), encoding="utf-8")
    try:
        problem = Tsp(TspSpec.model_validate({"type": "tsp", "file": "cities"}), {"cities": path})
    except JobError:
        return
    network = network_of(problem.instance)
    tour = construct(network.graph, stream(0))
    descend(network.graph, tour, tour.copy())
    scored = problem.score(network.genes(tour[None]), None)
    assert sorted(scored.genes[0]) == list(range(problem.space.width))
    assert np.isfinite(scored.objectives).all() and not scored.violation.any()


if __name__ == "__main__":
    for module in (points, sections, tsplib):  # one by one, since Numba cannot compile instrumented kernels
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                atheris.instrument_func(function)
    with tempfile.NamedTemporaryFile() as cities:
        atheris.Setup(sys.argv, lambda data: try_one(data, Path(cities.name)))
        atheris.Fuzz()
