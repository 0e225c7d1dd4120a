"""Scores a list of rules on all 64 cases: two address bits say which of four data bits is the answer."""

from itertools import product

import numpy as np

BITS = np.array(list(product([0, 1], repeat=6)))
ANSWERS = BITS[np.arange(64), 2 + 2 * BITS[:, 0] + BITS[:, 1]]


def classify(conditions: np.ndarray, actions: np.ndarray) -> dict[str, int | str]:
    """The first rule that matches a case decides it. A case that none matches is wrong."""
    rules = conditions.reshape(len(actions), 6)
    matches = (BITS @ (rules == "0").T + (1 - BITS) @ (rules == "1").T) == 0
    deciding, decided = matches.argmax(axis=1), matches.any(axis=1)
    used = sorted(set(deciding[decided].tolist()))
    return {
        "correct": int((decided & (actions[deciding] == ANSWERS)).sum()),
        "rules": ", ".join(f"{''.join(rules[rule].tolist())} -> {actions[rule]}" for rule in used),
    }
