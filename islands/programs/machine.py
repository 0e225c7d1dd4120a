"""A finite-state machine that gives an output on each transition (a Mealy machine).

Its genes are the number of states, the start state, and then for each state and input the next state and the output's
place. States beyond the number are zeros.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

COUNT, START, TABLE = range(3)  # where the genes lie
Symbol = str | int


class Alphabet(NamedTuple):
    inputs: tuple[Symbol, ...]
    outputs: tuple[Symbol, ...]


class Machine:
    """Call it with an input: it returns the output and moves on. It arrives in its start state."""

    def __init__(self, alphabet: Alphabet, genes: bytes) -> None:
        self.inputs, self.outputs = self._alphabet = alphabet
        self._genes = genes
        self.states, self.start = map(int, np.frombuffer(genes, count=TABLE).tolist())
        self.state = self.start

    def __call__(self, symbol: Any) -> Any:
        try:
            output, self.state = self._moves[self.state][symbol]
        except (KeyError, TypeError):
            if isinstance(symbol, list | tuple | np.ndarray):
                return self.run(symbol)
            raise ValueError(f"{symbol!r:.60} is not among this machine's inputs, {self.inputs!r:.200}") from None
        return output

    def reset(self) -> None:
        self.state = self.start

    def run(self, symbols: Iterable[Any]) -> list[Any]:
        """The outputs for a sequence of inputs, from the start state."""
        self.reset()
        return [self(symbol) for symbol in symbols]

    @cached_property
    def next(self) -> list[list[int]]:
        """The state that follows, by state and input."""
        return self._cells()[:, :, 0].tolist()

    @cached_property
    def output(self) -> list[list[Symbol]]:
        """The output, by state and input."""
        return [[self.outputs[place] for place in places] for places in self._cells()[:, :, 1].tolist()]

    @property
    def table(self) -> dict[str, Any]:
        """As it stands in JSON."""
        return {"start": self.start, "next": self.next, "output": self.output}

    def copy(self) -> "Machine":
        """A machine like this one, in its start state."""
        return Machine(self._alphabet, self._genes)

    def __len__(self) -> int:
        return self.states

    def __repr__(self) -> str:
        return f"Machine({self.table})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Machine, (self._alphabet, self._genes)

    def _cells(self) -> np.ndarray:
        return np.frombuffer(self._genes)[TABLE:].astype(np.int64).reshape(-1, len(self.inputs), 2)[: self.states]

    @cached_property
    def _moves(self) -> list[dict[Any, tuple[Symbol, int]]]:
        """An input that has a name may also be given by its place."""
        named = all(isinstance(symbol, str) for symbol in self.inputs)
        rows = [list(zip(*row, strict=True)) for row in zip(self.output, self.next, strict=True)]
        return [dict(zip(self.inputs, row, strict=True)) | dict(enumerate(row if named else [])) for row in rows]
