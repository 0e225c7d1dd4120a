"""Variables as columns of a matrix. Nothing here imports Numba, so that evaluator processes start quickly."""

from islands.space.layout import Block, Space
from islands.space.variable import Kind, Variable

__all__ = ["Block", "Kind", "Space", "Variable"]
