"""The regression problem: genes hold a flat formula, which is scored as its text on every row."""

import ast
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from islands.applications.regression import data
from islands.applications.regression.formula.text import compute, expression, normal_form, text_size
from islands.applications.regression.formula.tree import SPAN, flatten, unflatten
from islands.applications.regression.formula.vocabulary import DEFAULT_FUNCTIONS, Vocabulary
from islands.applications.regression.numeric.sample import Sample
from islands.core import limits
from islands.core.arrays import Floats
from islands.core.population import Population, Scored
from islands.errors import JobError, unknown
from islands.evaluators.outcomes import Outcomes
from islands.formulas.syntax import parse
from islands.problems.base import Objective, ReadyMade
from islands.space import Space
from islands.spec.base import Model, Whole
from islands.spec.variables import RealSpec

SEARCH_ROWS = 4_000
FINAL_ROWS = 16_000
_BLOCK_ROWS = 16_384
_PICTURE_ROWS = 2_000
# An information criterion, tuned on planted laws. A unit of size costs about 5 beside a short formula, as in Schwarz's
# BIC, and under 1 beside a long one: data that need a long formula follow no simple law, and reward small parts.
_SIZE_PRICE, _SIZE_OFFSET = 80, 8


class RegressionSpec(Model):
    """Finds a formula for one column of a table."""

    type: Literal["regression"]
    file: str = Field(description="The table: an entry of `files`.")
    target: str = Field(description="The column to predict.")
    inputs: list[str] | None = Field(None, description="The columns to predict it from; by default all the others.")
    functions: list[str] = Field(DEFAULT_FUNCTIONS, max_length=100, description="What formulas may use.")
    max_size: Whole = Field(
        100,
        ge=1,
        le=limits.REGRESSION_FORMULA_SIZE,
        description="The most numbers, names, operators and functions in a formula.",
    )


class Regression(ReadyMade):
    Spec = RegressionSpec

    def __init__(self, spec: RegressionSpec, files: Mapping[str, Path]) -> None:
        if spec.file not in files:
            raise JobError("problem.file", unknown("file", spec.file, files) + " (list it in `files`)")
        self.vocabulary = Vocabulary(spec.functions, "problem.functions")
        self.data = data.load(files[spec.file], spec.target, spec.inputs)
        spec.target, spec.inputs = self.data.target_header, self.data.headers
        self.rows = len(self.data.target)
        self.max_size = spec.max_size
        self.max_nodes = 2 * spec.max_size + 1
        self.objectives = [Objective("error", 1.0), Objective("size", 1.0)]
        genes = {"type": "real", "low": -1e150, "high": 1e150, "size": 3 * self.max_nodes}
        self.space = Space({"formula": RealSpec.model_validate(genes)})

    @property
    def allows_target(self) -> bool:
        return True

    @cached_property
    def search_sample(self) -> Sample:
        return Sample.of(self.data, SEARCH_ROWS)

    @cached_property
    def final_sample(self) -> Sample:
        return Sample.of(self.data, FINAL_ROWS) if self.rows > SEARCH_ROWS else self.search_sample

    def genes_of(self, nodes: Floats) -> Floats:
        genes = np.zeros(self.space.width)
        genes[: nodes.size] = nodes.ravel()
        return genes

    def nodes_of(self, genes: Floats) -> Floats:
        return genes.reshape(-1, 3)[: int(genes[SPAN])].copy()

    def score(self, genes: Floats, outcomes: Outcomes | None) -> Scored:
        objectives = np.array([self._measure(row) for row in genes], np.float64).reshape(-1, 2)
        failed = ~np.isfinite(objectives[:, 0])
        objectives[failed] = np.inf
        return Scored(genes, objectives, np.where(failed, np.inf, 0.0), np.empty((len(genes), 0)))

    def encode(self, solution: Mapping[str, Any], field: str) -> Floats:
        for name in solution:
            if name != "formula":
                raise JobError(f"{field}.{name}", unknown("variable", name, ["formula"]))
        text, field = solution.get("formula"), f"{field}.formula"
        if not isinstance(text, str):
            raise JobError(field, 'should be text, such as "2 * x + 1"')
        too_large = JobError(field, f"is larger than max_size, {self.max_size}; shorten it or raise problem.max_size")
        if len(text) > 100 * limits.REGRESSION_FORMULA_SIZE:
            raise too_large
        tree = parse(text, field).tree
        try:
            terms = normal_form(tree, self.data.names)
        except ValueError as error:
            raise JobError(field, str(error)) from None
        except RecursionError:
            raise too_large from None
        nodes = flatten(terms)
        if len(nodes) > self.max_nodes or text_size(expression(terms, self.data.names)) > self.max_size:
            raise too_large
        if not self.vocabulary.allows(nodes):
            raise JobError(field, "uses a function or power that problem.functions leaves out; add it there")
        return self.genes_of(nodes)

    def variables(self, genes: Floats) -> dict[str, Any]:
        return {"formula": ast.unparse(self._expression(genes))}

    def best_of(self, front: Population) -> int:
        """The formula that should predict best. Among thousands that were tried, some fit a little of the noise."""
        errors, sizes = front.objectives.T
        rounding = max(1e-14 * np.abs(self.search_sample.target).mean(), 1e-300)
        rows = min(self.rows, FINAL_ROWS)  # that the constants were fitted on
        price = min(_SIZE_PRICE, 4 * rows) * np.log(sizes + _SIZE_OFFSET)
        return int((2 * rows * np.log(errors + rounding) + price).argmin())

    def default_stop(self) -> dict[str, Any]:
        return {"evaluations": 800}

    def picture(self, genes: Floats) -> dict[str, Any]:
        rows = self.data.spread_rows(_PICTURE_ROWS)
        predicted = self._predict(self._expression(genes), rows)
        actual = self.data.target[rows]
        return {
            "type": "fit",
            "target": self.data.target_header,
            "actual": actual.tolist(),
            "predicted": np.broadcast_to(predicted, actual.shape).astype(np.float64).tolist(),
        }

    def _expression(self, genes: Floats) -> ast.expr:
        return expression(unflatten(self.nodes_of(genes)), self.data.names)

    def _predict(self, formula: ast.expr, rows: slice | np.ndarray) -> Any:
        with np.errstate(all="ignore"):
            return compute(formula, dict(zip(self.data.names, self.data.inputs[:, rows], strict=True)))

    def _measure(self, genes: Floats) -> tuple[float, int]:
        formula, total = self._expression(genes), 0.0
        for start in range(0, self.rows, _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            with np.errstate(all="ignore"):
                total += np.square(self._predict(formula, rows) - self.data.target[rows]).sum()
        return np.sqrt(total / self.rows), text_size(formula)
