"""Finds a formula for one column of a table from the others. docs/regression.md describes the method."""

from islands.problems.regression.problem import Regression

__all__ = ["Regression"]
