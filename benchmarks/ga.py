"""`ga`, from POST to result on one warm worker, beside pygmo's C++ `sga` and evosax's `SimpleGA`.

All run one population of 256 for the same generations, which take pygmo about two seconds. pygmo has a tournament of
2, SBX and polynomial mutation, with its default parameters. evosax runs at its fastest: in float32, compiled
beforehand, as one scan on one core. With --scaling, eight islands run on one worker and then on two.
"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from typing import Any

import numpy as np

from benchmarks.harness import print_table, serve

SIZE = 256
# The formulas and bounds of pygmo's problems.
FUNCTIONS = {
    "rastrigin": ("10 * len(x) + sum(x**2 - 10 * cos(2 * pi * x))", -5.12, 5.12),
    "rosenbrock": ("sum(100 * (x[1:] - x[:-1]**2)**2 + (1 - x[:-1])**2)", -5, 10),
    "ackley": ("20 + e - 20 * exp(-0.2 * sqrt(mean(x**2))) - exp(mean(cos(2 * pi * x)))", -15, 30),
    "griewank": ("1 + sum(x**2) / 4000 - prod(cos(x / sqrt(i)))", -600, 600),
}


def job(function: str, variables: int, generations: int, seed: int, islands: int = 1) -> dict[str, Any]:
    formula, low, high = FUNCTIONS[function]
    return {
        "variables": {"x": {"type": "real", "low": low, "high": high, "size": variables}},
        "define": {"i": list(range(1, variables + 1))},
        "minimize": formula,
        "algorithm": "ga",
        "islands": {"count": islands, "size": SIZE},
        "stop": {"generations": generations},
        "seed": seed,
    }


def run_pygmo(function: str, variables: int, generations: int, seed: int) -> tuple[float, float]:
    import pygmo

    began = time.perf_counter()
    population = pygmo.population(getattr(pygmo, function)(variables), SIZE, seed=seed)
    method = pygmo.sga(gen=generations, crossover="sbx", mutation="polynomial", seed=seed)
    best = pygmo.algorithm(method).evolve(population).champion_f[0]
    return float(best), time.perf_counter() - began


def run_evosax(function: str, variables: int, generations: int, seeds: int) -> list[tuple[float, float]]:
    """For a process of its own, since JAX takes every core that it may use."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    import jax
    import jax.numpy as jnp
    import optax
    from evosax.algorithms import SimpleGA

    formula, low, high = FUNCTIONS[function]
    names = vars(jnp) | {"i": jnp.arange(1, variables + 1)}
    fitness = jax.vmap(eval(f"lambda x: {formula}", names))  # our own constant, so that all get the same function
    steps = optax.exponential_decay((high - low) / 20, generations, 1e-4)
    method = SimpleGA(SIZE, jnp.zeros(variables), std_schedule=steps)
    params = method.default_params.replace(crossover_rate=0.5)

    def generation(state: Any, keys: Any) -> tuple[Any, None]:
        population, state = method.ask(keys[0], state, params)
        return method.tell(keys[1], population, fitness(population), state, params)[0], None

    @jax.jit
    def search(key: Any) -> Any:
        start, rest = jax.random.split(key)
        first = jax.random.uniform(start, (SIZE, variables), minval=low, maxval=high)
        state = method.init(start, first, fitness(first), params)
        return jax.lax.scan(generation, state, jax.random.split(rest, (generations, 2)))[0].best_fitness

    compiled, runs = search.lower(jax.random.key(0)).compile(), []
    for seed in range(seeds):
        began = time.perf_counter()
        runs.append((float(compiled(jax.random.key(seed))), time.perf_counter() - began))
    return runs


def against_peers(functions: list[str], sizes: list[int], seeds: int, evosax_seeds: int) -> None:
    rows = []
    with serve(workers=1) as service, ProcessPoolExecutor(1, get_context("spawn")) as elsewhere:
        for function in functions:
            service.run(job(function, 10, 5_000, 0))
            for variables in sizes:
                generations = 150_000 // (variables + 5)
                case, ours, pygmo = (function, variables, generations), [], []
                for seed in range(seeds):
                    result, seconds = service.run(job(*case, seed))
                    ours.append((result["best"]["objectives"]["fitness"], seconds))
                    pygmo.append(run_pygmo(*case, seed))
                peers = {"pygmo": pygmo}
                if evosax_seeds:
                    peers["evosax"] = elsewhere.submit(run_evosax, *case, evosax_seeds).result()
                best, seconds = np.median(ours, axis=0).tolist()
                row = {"Function": function, "Variables": variables, "Generations": generations}
                row |= {"Evaluations/s": SIZE * (generations + 1) / seconds, "Best": best}
                for name, runs in peers.items():
                    their_best, their_seconds = np.median(runs, axis=0).tolist()
                    row |= {f"Times {name}": their_seconds / seconds, f"Best of {name}": their_best}
                rows.append(row)
    print(f"Medians over {seeds} seeds; evosax over {evosax_seeds}.\n")
    print_table(rows)


def scaling(sizes: list[int], seeds: int) -> None:
    seconds = {}
    for workers in (1, 2):
        with serve(workers) as service:
            service.run(job("rastrigin", 10, 5_000, 0, islands=8))
            for variables in sizes:
                jobs = [job("rastrigin", variables, 1_000_000 // (variables + 15), s, islands=8) for s in range(seeds)]
                seconds[workers, variables] = median(service.run(each)[1] for each in jobs)
    print_table(
        [
            {"Variables": n, "One worker, s": seconds[1, n], "Two, s": seconds[2, n]}
            | {"Ratio": seconds[1, n] / seconds[2, n]}
            for n in sizes
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", nargs="+", choices=FUNCTIONS, default=list(FUNCTIONS))
    parser.add_argument("--variables", nargs="+", type=int, default=[10, 30, 100, 1000])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--evosax-seeds", type=int, default=1, help="0 leaves evosax out")
    parser.add_argument("--scaling", action="store_true")
    options = parser.parse_args()
    if options.scaling:
        scaling(options.variables, options.seeds)
    else:
        against_peers(options.functions, options.variables, options.seeds, options.evosax_seeds)


if __name__ == "__main__":
    main()
