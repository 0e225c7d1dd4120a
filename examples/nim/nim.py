"""Players take one to three sticks from a pile in turn, and whoever takes the last one wins."""

import numpy as np


def play(a: dict[str, np.ndarray], b: dict[str, np.ndarray], seed: int) -> int:
    """1 if a, who moves first, wins; otherwise -1."""
    pile = 1 + seed % len(a["take"])
    while True:
        for player, result in ((a, 1), (b, -1)):
            pile -= int(player["take"][pile - 1])
            if pile <= 0:
                return result
