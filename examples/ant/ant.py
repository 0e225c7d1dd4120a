"""An ant forages along a broken trail, on a grid whose edges wrap around. It sees only the cell ahead.

In trail.txt, > is the ant, # a pellet and + a gap in the trail.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

STEPS = 600
ROWS = Path(__file__).with_name("trail.txt").read_text().split()
HEIGHT, WIDTH = len(ROWS), len(ROWS[0])
FOOD = frozenset((x, y) for y, row in enumerate(ROWS) for x, cell in enumerate(row) if cell == "#")


class Ant:
    def __init__(self) -> None:
        self.food = set(FOOD)
        self.x, self.y, self.dx, self.dy = 0, 0, 1, 0

    def sees_food(self) -> bool:
        return ((self.x + self.dx) % WIDTH, (self.y + self.dy) % HEIGHT) in self.food

    def act(self, action: str) -> None:
        if action == "move":
            self.x, self.y = (self.x + self.dx) % WIDTH, (self.y + self.dy) % HEIGHT
            self.food.discard((self.x, self.y))
        elif action == "left":
            self.dx, self.dy = self.dy, -self.dx
        else:
            self.dx, self.dy = -self.dy, self.dx


def forage_by_machine(brain: Any) -> dict[str, int]:
    ant = Ant()
    for _ in range(STEPS):
        ant.act(brain("food" if ant.sees_food() else "empty"))
    return {"eaten": len(FOOD) - len(ant.food), "states": brain.states}


def forage_by_tree(brain: Any) -> dict[str, int]:
    ant = Ant()
    actions = _run(brain.root, ant)
    for _ in range(STEPS):
        ant.act(next(actions))
    return {"eaten": len(FOOD) - len(ant.food), "nodes": brain.size}


def _run(root: Any, ant: Ant) -> Iterator[str]:
    """Walks the tree again and again, pausing at each action."""
    waiting = []
    while True:
        symbol, children = waiting.pop() if waiting else root
        if symbol == "if_food":
            waiting.append(children[0 if ant.sees_food() else 1])
        elif children:
            waiting += children[::-1]
        else:
            yield symbol
