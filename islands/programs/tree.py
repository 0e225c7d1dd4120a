"""A program tree.

Its genes are its nodes in prefix order, then zeros. A gene from SYMBOL up stands for a function or an input, by its
place in the language; any other is a constant.
"""

import keyword
from collections.abc import Callable, Iterator
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from islands.programs.functions import FUNCTIONS

SYMBOL = 2.0**50
_INFIX = {"add": ("+", 1), "sub": ("-", 1), "mul": ("*", 2)}  # exact as Python reads them; with their precedence

Program = Callable[[Any], Any]  # of the inputs, followed by the user's own functions


class Language(NamedTuple):
    symbols: tuple[str, ...]  # the functions, then the inputs
    arities: tuple[int, ...]
    inputs: tuple[str, ...]
    own: tuple[str, ...]  # the functions whose meaning the evaluator supplies


class Node(NamedTuple):
    symbol: str | float  # a function's name, an input's name, or a constant
    children: tuple["Node", ...] = ()


class Tree:
    """Call it with its inputs, in order or by name, as numbers or arrays; or walk it from `root`."""

    def __init__(self, language: Language, genes: bytes) -> None:
        self._language = language
        self._genes = genes

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        language = self._language
        if named or len(inputs) != len(language.inputs) or language.own:
            inputs = self._in_order(inputs, named)
        if language.own:
            with np.errstate(all="ignore"):
                return (self._for_arrays if np.ndarray in map(type, inputs) else self._for_numbers)(inputs)
        if np.ndarray not in map(type, inputs):
            try:
                numbers = [*map(float, inputs)]
            except TypeError:  # such as lists
                pass
            else:
                return self._for_numbers(numbers)
        arrays = np.broadcast_arrays(*(np.asarray(value, np.float64) for value in inputs))
        with np.errstate(all="ignore"):
            return np.full(arrays[0].shape, self._for_arrays(arrays))

    @property
    def inputs(self) -> tuple[str, ...]:
        return self._language.inputs

    @cached_property
    def root(self) -> Node:
        return self._read(iter(np.frombuffer(self._genes).tolist()))

    @property
    def nodes(self) -> list[str | float]:
        """The symbols in prefix order."""
        return [node.symbol for node, _ in _walk(self.root, 0)]

    @property
    def size(self) -> int:
        return len(self.nodes)

    @property
    def depth(self) -> int:
        """The steps from the root to the deepest leaf: 0 for a lone leaf."""
        return max(depth for _, depth in _walk(self.root, 0))

    def copy(self) -> "Tree":
        return Tree(self._language, self._genes)

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return _write(self.root, 0)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self.root == other.root

    def __hash__(self) -> int:
        return hash(self.root)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self._language, self._genes)

    def _in_order(self, inputs: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        wanted = self._language.inputs + self._language.own
        rest = wanted[len(inputs) :]
        if len(inputs) > len(wanted) or named.keys() != set(rest):
            raise TypeError(f"this tree takes {', '.join(wanted) or 'no inputs'}, in that order or by name")
        return *inputs, *(named[name] for name in rest)

    def _read(self, genes: Iterator[float]) -> Node:
        gene = next(genes)
        if gene < SYMBOL:
            return Node(gene)
        code = int(gene - SYMBOL)
        children = [self._read(genes) for _ in range(self._language.arities[code])]
        return Node(self._language.symbols[code], tuple(children))

    @cached_property
    def _for_numbers(self) -> Program:
        return self._link(self.root, arrays=False)

    @cached_property
    def _for_arrays(self) -> Program:
        return self._link(self.root, arrays=True)

    def _link(self, node: Node, arrays: bool) -> Program:
        """Nested closures: far quicker to build than compiled source, which counts as most trees are scored once."""
        symbol, language = node.symbol, self._language
        if not isinstance(symbol, str):
            return lambda _: symbol
        if not node.children:
            return itemgetter(language.inputs.index(symbol))
        parts = [self._link(child, arrays) for child in node.children]
        if symbol in language.own:
            place = len(language.inputs) + language.own.index(symbol)
            return lambda given: given[place](*[part(given) for part in parts])
        function = FUNCTIONS[symbol].array if arrays else FUNCTIONS[symbol].scalar
        first, last = parts[0], parts[-1]
        if len(parts) == 1:
            return lambda given: function(first(given))
        if len(parts) == 2:
            return lambda given: function(first(given), last(given))
        middle = parts[1]
        if symbol == "if" and not arrays:
            return lambda given: middle(given) if first(given) > 0 else last(given)
        return lambda given: function(first(given), middle(given), last(given))


def _walk(node: Node, depth: int) -> Iterator[tuple[Node, int]]:
    yield node, depth
    for child in node.children:
        yield from _walk(child, depth + 1)


def _write(node: Node, binding: int) -> str:
    """A Python expression whose parse is this very tree."""
    symbol = str(node.symbol)
    if not node.children:
        return symbol
    if symbol not in _INFIX:
        name = f"{symbol}_" if keyword.iskeyword(symbol) else symbol
        return f"{name}({', '.join(_write(child, 0) for child in node.children)})"
    sign, precedence = _INFIX[symbol]
    text = f"{_write(node.children[0], precedence)} {sign} {_write(node.children[1], precedence + 1)}"
    return f"({text})" if precedence < binding else text
