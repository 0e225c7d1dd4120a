"""A pole hinged on a cart, which a network pushes along a track. Arrays run over networks, then over starts."""

from itertools import product

import numpy as np

CART, POLE, HALF_LENGTH, GRAVITY, MOST_FORCE, STEP = 1.0, 0.1, 0.5, 9.8, 10.0, 0.02
TRACK, TILT = 2.4, np.radians(12)  # a run fails beyond either
SPREAD = np.array([1.0, 0.4, 0.1, 0.2])  # of the starts: position, speed, angle and spin
TRAINING_STARTS = 1.2 * SPREAD * list(product([-1, 1], repeat=4))  # every corner, a little beyond the worst
TRAINING_STEPS = 400


def starts(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).uniform(-SPREAD, SPREAD, (count, 4))


def simulate(hidden: np.ndarray, into: np.ndarray, out: np.ndarray) -> dict[str, np.ndarray]:
    return balance(hidden, into, out, TRAINING_STARTS, TRAINING_STEPS)


def balance(
    hidden: np.ndarray, into: np.ndarray, out: np.ndarray, initial: np.ndarray, steps: int
) -> dict[str, np.ndarray]:
    """`steps` is the shortest run. A step costs 1 after a fall, and less the nearer to upright and centred."""
    into = into.reshape(len(hidden), 4, -1)
    out = np.where(np.arange(out.shape[1]) < hidden[:, None], out, 0.0)[:, :, None]
    position, speed, angle, spin = np.tile(initial.T[:, None, :], (1, len(hidden), 1))
    standing = np.ones(position.shape, bool)
    lasted, cost = np.zeros(position.shape), np.zeros(position.shape)
    for _ in range(steps):
        senses = np.stack([position / TRACK, speed / 2, angle / TILT, spin / 2], axis=2)
        force = MOST_FORCE * np.tanh(np.tanh(senses @ into) @ out)[:, :, 0]
        sin, cos, mass = np.sin(angle), np.cos(angle), CART + POLE
        push = (force + POLE * HALF_LENGTH * spin**2 * sin) / mass
        turning = (GRAVITY * sin - cos * push) / (HALF_LENGTH * (4 / 3 - POLE * cos**2 / mass))
        step = STEP * standing  # a fallen pole lies still
        position += step * speed
        speed += step * (push - POLE * HALF_LENGTH * turning * cos / mass)
        angle += step * spin
        spin += step * turning
        standing &= (np.abs(position) < TRACK) & (np.abs(angle) < TILT)
        lasted += standing
        cost += np.where(standing, (np.abs(position) / TRACK + np.abs(angle) / TILT) / 2, 1.0)
    return {"cost": cost.mean(axis=1) / steps, "steps": lasted.min(axis=1)}
