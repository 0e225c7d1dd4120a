"""Operon (Burlacu, Kronberger and Kommenda, 2020), set up as for accuracy: with functions and fitted constants."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

from benchmarks.regression_cases import Case


@dataclass(frozen=True)
class Answer:
    r2: float  # on the test rows
    size: int  # numbers, names, operators and functions
    seconds: float


def run_operon(case: Case, seed: int, seconds: int, threads: int = 2, generations: int = 10**9) -> list[Answer]:
    """Two answers from one front: Operon's own choice, by description length, and its least error."""
    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,constant,variable,square,sqrt,exp,log,sin,cos,tanh",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        epsilon=1e-8,  # its default counts errors as equal that the Feynman test tells apart
        generations=generations,
        max_evaluations=10**12,
        max_time=seconds,
        n_threads=threads,
        random_state=seed,
    )
    start = perf_counter()
    model.fit(np.asfortranarray(case.train[:, :-1]), case.train[:, -1].copy())
    spent = perf_counter() - start
    answers = []
    for criterion in ("minimum_description_length", "mean_squared_error"):
        chosen = min(model.pareto_front_, key=lambda entry: np.nan_to_num(entry[criterion], nan=np.inf))
        predicted = model.evaluate_model(chosen["tree"], np.asfortranarray(case.test[:, :-1]))
        answers.append(Answer(case.r2(predicted), chosen["complexity"], spent))
    return answers
