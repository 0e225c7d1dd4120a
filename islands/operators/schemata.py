"""Follows schemata through a run, beside the schema theorem's bound."""

from typing import Any

import numpy as np

from islands.core.population import Population
from islands.errors import JobError
from islands.operators.roles import Selection
from islands.operators.selection.scaling import Unscaled, weights_of
from islands.operators.variation import Variation
from islands.problems.base import Problem


def order(schema: str) -> int:
    """How many places are fixed."""
    return len(schema) - schema.count("*")


def defining_length(schema: str) -> int:
    """The distance from the first fixed place to the last."""
    return max(len(schema.strip("*")) - 1, 0)


class Schemata:
    def __init__(self, watch: list[str], problem: Problem, selection: Selection, variation: Variation) -> None:
        length = problem.space.width
        if watch and problem.space.kinds != {"bit"}:
            raise JobError("watch", 'needs a bit string: use only bits, and numbers with encoding = "binary" or "gray"')
        self._sign = problem.objectives[0].sign
        self._scaling = getattr(selection, "scaling", None) or Unscaled()
        self._watched = []
        for place, schema in enumerate(watch):
            if len(schema) != length or set(schema) - set("01*"):
                raise JobError(f"watch.{place}", f"should be {length} characters, one for each bit, each 0, 1 or *")
            fixed = [column for column, symbol in enumerate(schema) if symbol != "*"]
            cut = variation.crossovers["bit"].rate * defining_length(schema) / max(length - 1, 1)
            survival = max(1.0 - cut - order(schema) * variation.mutations["bit"].rate, 0.0)
            self._watched.append((schema, fixed, np.array([float(schema[column]) for column in fixed]), survival))

    def measure(self, population: Population, memory: list[float]) -> list[dict[str, Any]]:
        """The bound uses fitness as the next proportional selection will scale it. `mean` is in the user's sign."""
        weights = weights_of(population, self._scaling, list(memory))
        figures = []
        for schema, fixed, bits, survival in self._watched:
            members = (population.genes[:, fixed] == bits).all(axis=1)
            values = population.objectives[members & np.isfinite(population.objectives[:, 0]), 0]
            mean = float(self._sign * (values / len(values)).sum()) + 0.0 if len(values) else None
            bound = float(weights[members].sum() / weights.sum() * len(weights) * survival)
            figures.append({"schema": schema, "count": int(members.sum()), "mean": mean, "bound": bound})
        return figures
