"""Times every registered operator on a population of 256, at two sizes, beside DEAP's where DEAP has it.

Crossovers and mutations see strings of 100 and 1,000 genes, and selections and survivor rules populations of 100 and
1,000. Our crossovers leave the parents untouched, so DEAP's work on plain slice copies, far cheaper than its own
`clone`. Every pair is crossed, every permutation mutated, and strings have one mutation a child.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from timeit import Timer
from typing import Any

import numpy as np
from deap import base, tools

from benchmarks.harness import print_table
from islands.core.population import Population
from islands.core.rng import stream
from islands.operators.registry import OPERATORS, read
from islands.operators.sampling import sample
from islands.operators.variation import Variation
from islands.space import Space
from islands.space.layout import STRING_KINDS
from islands.spec.base import parse
from islands.spec.job import Job

COUNT = 256
Work = Callable[[], object]


def variable(kind: str, size: int) -> dict[str, Any]:
    """Trees and machines have about `size` genes at most."""
    return {"type": kind} | {
        "real": {"low": 0, "high": 1, "size": size},
        "int": {"low": 0, "high": 99, "size": size},
        "choice": {"options": list("abcd"), "size": size},
        "tree": {"max_depth": 12, "max_size": size},
        "machine": {"states": size // 4, "inputs": 2, "outputs": 3},
    }.get(kind, {"size": size})


def deap_variator(name: str, kind: str, size: int) -> Callable | None:
    return {
        ("one_point", "bit"): tools.cxOnePoint,
        ("two_point", "bit"): tools.cxTwoPoint,
        ("uniform", "bit"): partial(tools.cxUniform, indpb=0.5),
        ("sbx", "real"): partial(tools.cxSimulatedBinaryBounded, eta=15, low=0, up=1),
        ("order", "permutation"): tools.cxOrdered,
        ("pmx", "permutation"): tools.cxPartialyMatched,
        ("bit_flip", "bit"): partial(tools.mutFlipBit, indpb=1 / size),
        ("random_reset", "int"): partial(tools.mutUniformInt, low=0, up=99, indpb=1 / size),
        ("gaussian", "real"): partial(tools.mutGaussian, mu=0, sigma=0.05, indpb=1 / size),
        ("polynomial", "real"): partial(tools.mutPolynomialBounded, eta=20, low=0, up=1, indpb=1 / size),
        ("swap", "permutation"): partial(tools.mutShuffleIndexes, indpb=1 / size),
        ("inversion", "permutation"): tools.mutInversion,
    }.get((name, kind))


def variator(role: str, name: str, kind: str, size: int) -> tuple[Work, Work | None]:
    space, rng = Space(parse(Job, {"variables": {"x": variable(kind, size)}}).variables), stream(1)
    rate = 1 / size if role == "mutation" and kind in STRING_KINDS else 1
    variation = Variation(space, **{role: {"name": name, "rate": rate}})
    genes, parents = sample(space, COUNT, rng), np.random.default_rng(1).permutation(COUNT)
    children, peer = genes.copy(), deap_variator(name, kind, size)
    lists = (genes if kind == "real" else genes.astype(int))[parents].tolist() if peer else []
    if role == "mutation":
        return partial(variation.mutate, children, rng), peer and (lambda: [peer(child) for child in lists])
    pairs = list(zip(lists[::2], lists[1::2], strict=True))
    ours = partial(variation.cross, genes, parents, children, rng, 0.0)
    return ours, peer and (lambda: [peer(mother[:], father[:]) for mother, father in pairs])


class Fitness(base.Fitness):
    weights = (1.0,)


class Individual(list):
    def __init__(self, fitness: float) -> None:
        self.fitness = Fitness((fitness,))


def chooser(role: str, name: str, size: int) -> tuple[Work, Work | None]:
    fitness, operator = np.random.default_rng(1).random(2 * size), read(role, name)
    everyone = Population(np.zeros((2 * size, 1)), -fitness[:, None], np.zeros(2 * size))
    individuals = list(map(Individual, fitness.tolist()))
    parents, step = everyone.take(np.arange(size)), operator.bind()
    peer = {
        "tournament": partial(tools.selTournament, individuals[:size], size, 2),
        "roulette": partial(tools.selRoulette, individuals[:size], size),
        "sus": partial(tools.selStochasticUniversalSampling, individuals[:size], size),
        "plus": partial(tools.selBest, individuals, size),
    }.get(name)
    if role == "selection":
        return partial(step, parents, size, [], stream(1)), peer
    children, scores = everyone.take(size + np.arange(operator.counts(size)[0])), parents.objectives.copy()

    def survive() -> None:
        parents.objectives[:] = scores
        step(parents, children)

    return survive, peer


def cases() -> Iterator[tuple[str, Callable[[int], tuple[Work, Work | None]]]]:
    for role in ("selection", "survivors"):
        for name in OPERATORS[role]:
            yield f"{role} `{name}`", partial(chooser, role, name)
    for role in ("crossover", "mutation"):
        for name, namesakes in OPERATORS[role].items():
            for operator in namesakes:
                kind = next((kind for kind in operator.fits if deap_variator(name, kind, 1)), operator.fits[0])
                yield f"{role} `{name}` on {kind}", partial(variator, role, name, kind)


def microseconds(work: Work) -> float:
    """Processor time for one call: the least of five samples of about 10 ms."""
    work()
    timer = Timer(work, timer=time.process_time)
    calls = max(int(0.01 / (timer.timeit(1) + 1e-6)), 1)
    return min(timer.repeat(5, calls)) / calls * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs=2, type=int, default=[100, 1000])
    parser.add_argument("--only", default="", help="part of an operator's label")
    options, rows = parser.parse_args(), []
    for label, build in cases():
        if options.only not in label:
            continue
        row: dict[str, Any] = {"Operator": label}
        for size in options.sizes:
            ours, theirs = build(size)
            taken = row[f"us at {size}"] = microseconds(ours)
            row[f"Times DEAP at {size}"] = microseconds(theirs) / taken if theirs else ""
        rows.append(row | {"Growth": taken / row[f"us at {options.sizes[0]}"]})
    print_table(rows)


if __name__ == "__main__":
    main()
