"""What every kind of variable offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from islands.core.arrays import Floats

Kind = Literal["real", "int", "bit", "choice", "permutation", "tree", "machine"]


class Variable(ABC):
    """Converts between three forms: genes, which operators vary; values, which formulas read; and the user's own.

    Genes and values are both rows of float64. They differ under `log`, `step` and `encoding`, and for numeric options.
    """

    kind: Kind  # of the genes: a real with a step has "int" genes, and an encoded number has "bit" genes
    shape: tuple[int, ...]  # of the values: () for a scalar
    low: Floats  # bounds of each gene, both included
    high: Floats
    direct = True  # whether the values are the genes
    genes: slice  # its columns, set by the space
    values: slice

    def decode(self, genes: Floats) -> Floats:
        """Values for a matrix of this variable's genes."""
        return genes

    @abstractmethod
    def encode(self, value: Any) -> Floats:
        """The genes of a value in the user's form. Raises ValueError with the mend."""

    @abstractmethod
    def arguments(self, values: Floats) -> np.ndarray | Sequence[Any]:
        """What an evaluator gets for a matrix of this variable's values: a copy, with a leading axis of candidates."""

    def show(self, values: Floats) -> Any:
        """One row of values as JSON data."""
        return np.asarray(self.arguments(values[None])).tolist()[0]

    def _elements(self, value: Any) -> list[Any]:
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if not self.shape and not isinstance(value, list | tuple | dict):
            return [value]
        if self.shape and isinstance(value, list | tuple) and len(value) == self.shape[0]:
            return list(value)
        raise ValueError(f"should be a list of {self.shape[0]} values" if self.shape else "should be a single value")
