"""The ready-made travelling salesman problem. docs/tours.md describes its files and its search."""

from islands.problems.tsp.problem import Tsp

__all__ = ["Tsp"]
