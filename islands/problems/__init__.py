"""What is being solved: the user's own formulas, or a ready-made problem."""

from islands.problems.base import ReadyMade
from islands.registry import Registry

PROBLEMS: Registry[type[ReadyMade]] = Registry(
    "problem",
    tsp="islands.problems.tsp:Tsp",
    regression="islands.problems.regression:Regression",
)
