"""The survey's functions. Workers get this file as it is, and peers call it directly."""

import numpy as np

POINTS = np.linspace(-1, 1, 50)


def sphere(x):
    return np.square(x - 1).sum(axis=-1)


def curve_error(f):
    return float(np.abs(f(POINTS) - POINTS**3 - np.sin(POINTS) * POINTS).mean())


def prediction_errors(m):
    """How often a machine fails to foretell the next bit of a pattern."""
    bits = [int(n * n % 11 < 5) for n in range(45)]
    return sum(guess != bit for guess, bit in zip(m.run(bits[:-1]), bits[1:], strict=True))


def nearer_wins(a, b):
    return float(sphere(b["x"]) - sphere(a["x"]))
