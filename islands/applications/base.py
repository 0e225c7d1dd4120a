"""What a ready-made problem registers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from islands.algorithms.base import Algorithm
from islands.problems.base import ReadyMade


@dataclass(frozen=True)
class Application:
    problem: type[ReadyMade]
    solver: Callable[[Any], type[Algorithm]]  # what `auto` stands for, given an instance of the problem
    exclusive: bool = False  # whether other algorithms are refused
