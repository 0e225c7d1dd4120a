"""The shortest round trip through the cities of a file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, StrictInt

from islands.applications.tsp.files.matrix import read_distances
from islands.applications.tsp.files.points import Distance, names_axes, read_points
from islands.applications.tsp.files.sections import Damage, looks_like_tsplib
from islands.applications.tsp.files.tsplib import read_tsplib
from islands.applications.tsp.instance import Instance
from islands.core.arrays import Floats
from islands.core.population import Scored
from islands.errors import JobError, unknown
from islands.evaluators.outcomes import Outcomes
from islands.io.tables import Square, Table, read_square, read_text
from islands.problems.base import Objective, ReadyMade
from islands.space import Space
from islands.spec.base import Model
from islands.spec.variables import PermutationSpec

POPULATION_CITIES = 30_000  # beyond this, a population takes too long to build and to ship


class TspSpec(Model):
    """The shortest round trip through all cities."""

    type: Literal["tsp"]
    file: str = Field(description="An entry of `files`: TSPLIB, symmetric or not, or a CSV of points or distances.")
    columns: list[str | StrictInt] | None = Field(
        None, min_length=2, max_length=3, description="A CSV's coordinates, by name or by number from 1."
    )
    distance: Distance | None = Field(
        None, description="For a CSV. The default is great_circle, in km, for latitudes and longitudes."
    )


class Tsp(ReadyMade):
    Spec = TspSpec

    def __init__(self, spec: TspSpec, files: Mapping[str, Path]) -> None:
        if spec.file not in files:
            raise JobError("problem.file", unknown("file", spec.file, files) + "; list it in `files`")
        self.instance = _read(spec, read_text(files[spec.file], "problem.file"))
        cities = self.instance.cities
        self.space = Space({"tour": PermutationSpec(type="permutation", size=cities, repeat=1)})
        self.objectives = [Objective("length", 1.0)]
        self.constrained = self.instance.constrained

    def score(self, genes: Floats, outcomes: Outcomes | None) -> Scored:
        lengths, violation = self.instance.fast_metric.lengths(genes), self.instance.violations(genes)
        excess = violation[:, None].copy() if self.constrained else np.empty((len(genes), 0))
        return Scored(genes, lengths[:, None], violation, excess)

    def default_stop(self) -> dict[str, Any]:
        cities = self.instance.cities
        if cities > POPULATION_CITIES:
            return {"evaluations": 1_000_000, "generations": 300 + cities // 500}
        return {"evaluations": 1_000_000, "stagnation": min(100 + cities // 5, 400)}  # a few rounds

    def picture(self, genes: Floats) -> dict[str, Any] | None:
        drawing = self.instance.drawing
        return None if drawing is None else {"type": "tour", "points": drawing.tolist()}


def _read(spec: TspSpec, text: str) -> Instance:
    if looks_like_tsplib(text):
        _refuse_keys_of_points(spec, "a TSPLIB file")
        try:
            return read_tsplib(text)
        except Damage as damage:
            raise JobError("problem.file", f"{spec.file}: {damage}") from None
    square = read_square(text, spec.file, "problem.file")
    if square and not _may_be_points(square, spec):
        _refuse_keys_of_points(spec, "a table of distances")
        return read_distances(square)
    instance, spec.distance = read_points(Table(text, spec.file, "problem.file"), spec.columns, spec.distance)
    return instance


def _may_be_points(square: Square, spec: TspSpec) -> bool:
    """Three points with three numbers each can have a blank diagonal by chance."""
    if square.certain or len(square.values) > 3:
        return False
    return bool(spec.columns or names_axes(square.names or []) or np.count_nonzero(square.values) < 6)


def _refuse_keys_of_points(spec: TspSpec, kind: str) -> None:
    for key in ("columns", "distance"):
        if getattr(spec, key) is not None:
            raise JobError(f"problem.{key}", f"is for a CSV of points, and this is {kind}; remove it")
