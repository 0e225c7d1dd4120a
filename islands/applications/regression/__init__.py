"""Finds a formula for one column of a table from the others. docs/regression.md describes the method."""

from islands.applications.base import Application
from islands.applications.regression.problem import Regression
from islands.applications.regression.search.algorithm import FormulaSearch

APPLICATION = Application(Regression, lambda problem: FormulaSearch, exclusive=True)
