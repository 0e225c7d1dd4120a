"""Takes the scale of a number from the user's guess, where its bounds give none."""

from typing import Any

import numpy as np

from islands.core import limits
from islands.core.arrays import Floats
from islands.errors import JobError
from islands.spec.base import parse
from islands.spec.job import Job
from islands.spec.variables import LARGEST_BOUND, IntSpec, RealSpec, decimals, require_all

_VAST = 1e5  # a range of this many times the guess, or times 1 if that is more, says nothing of scale
_VAST_RATIO = 1e60  # of the bounds, on a log scale
_ABSENT = 1e20  # an absent bound lies this many times as far; on a log scale it is a factor
_ABSENT_STEPS = 1e9  # few enough for every step to keep its decimals
_LEAST_STEPS = 3.0  # in the scale of a number that moves in steps


def settle_guesses(job: Job) -> None:
    """Fills in absent bounds, `around` and `scale`, so that the variables alone say what their genes mean."""
    if job.initial:
        require_all(job.initial[0], job.variables, "initial.0")
    for name, spec in job.variables.items():
        if not isinstance(spec, RealSpec | IntSpec):
            continue
        is_bounded = spec.low is not None and spec.high is not None
        if spec.around is not None:
            guess = np.full(spec.size or 1, spec.around, np.float64)
        elif is_bounded and not (job.initial if spec.scale is None else np.any(spec.scale)):
            continue
        elif job.initial:
            guess = _read_guess(job, name, spec)
        else:
            key = "low" if spec.low is None else "high" if spec.high is None else "around"
            raise JobError(f"variables.{name}.{key}", f"is missing; add it, or give {name} a start in `initial`")
        with np.errstate(over="ignore", under="ignore"):
            settled = spec.model_dump() | _settled(spec, guess)
        job.variables[name] = parse(type(spec), settled, f"variables.{name}")


def _read_guess(job: Job, name: str, spec: RealSpec | IntSpec) -> Floats:
    solution, field = job.initial[0], f"initial.0.{name}"
    cells = np.array(solution[name], object)
    if cells.shape != ((spec.size,) if spec.size else ()):
        raise JobError(field, f"should be a list of {spec.size} values" if spec.size else "should be a single value")
    for cell in cells.flat:
        is_number = isinstance(cell, int | float | np.integer | np.floating) and not isinstance(cell, bool)
        if not is_number or not abs(cell) <= LARGEST_BOUND or (spec.log and cell <= 0):
            raise JobError(field, f"should be a number{' above 0' * spec.log}, not {cell!r:.40}")
    return cells.astype(np.float64).reshape(-1)


def _settled(spec: RealSpec | IntSpec, guess: Floats) -> dict[str, Any]:
    is_whole = spec.type == "int"
    guess = guess.round() if is_whole else guess
    guess = guess.clip(-np.inf if spec.low is None else spec.low, np.inf if spec.high is None else spec.high)
    size = np.maximum(np.abs(guess), 1)
    if spec.log:
        low, high = np.maximum(guess / _ABSENT, 1 if is_whole else 1e-300), guess * _ABSENT
    elif spec.step:
        low, high = guess - _ABSENT_STEPS * spec.step, guess + _ABSENT_STEPS * spec.step
        low = low.round(max(decimals(number) for number in {spec.step, *guess.tolist()}))
    else:
        low, high = -_ABSENT * size, _ABSENT * size
    largest = limits.WHOLE_NUMBER / 2 - 1 if is_whole else LARGEST_BOUND
    low = low.clip(-largest, largest) if spec.low is None else np.broadcast_to(spec.low, guess.shape)
    high = high.clip(-largest, largest) if spec.high is None else np.broadcast_to(spec.high, guess.shape)

    if spec.log:
        usual, is_vast = np.ones_like(guess), high > _VAST_RATIO * low
    else:
        usual = np.maximum(np.where(guess == 0, 1, np.abs(guess) / 2), _LEAST_STEPS * (spec.step or is_whole))
        is_vast = high - low > _VAST * size
    is_vast |= spec.low is None or spec.high is None or spec.around is not None
    if not is_vast.any() and spec.scale is None:
        return {}
    found = {"low": low, "high": high, "around": guess, "scale": np.where(is_vast, usual, 0.0)}
    return {key: _written(numbers) for key, numbers in found.items() if getattr(spec, key) is None}


def _written(numbers: Floats) -> float | list[float]:
    return numbers.tolist() if np.ptp(numbers) else numbers.item(0)
