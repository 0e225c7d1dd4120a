"""Peers for the survey. Each takes a function to minimise, a size and a budget, and returns the best value found."""

import array
import copy
import operator
import random

import numpy as np

POPULATION = 100


def pygmo_search(function, size, evaluations, method="sga", whole=False, bounds=(-5, 10)):
    """`function` may be the name of one of pygmo's own, in C++."""
    import pygmo

    class Problem:
        def fitness(self, x):
            return [function(x)]

        def get_bounds(self):
            return [bounds[0]] * size, [bounds[1]] * size

        def get_nix(self):
            return size * whole

    problem = getattr(pygmo, function)(size) if isinstance(function, str) else Problem()
    options = {"crossover": "sbx", "mutation": "polynomial"} if method == "sga" else {"ftol": 0, "xtol": 0}
    algorithm = pygmo.algorithm(getattr(pygmo, method)(gen=evaluations // POPULATION - 1, seed=1, **options))
    return algorithm.evolve(pygmo.population(problem, POPULATION, seed=1)).champion_f[0]


def pygmo_front(size, evaluations):
    """The objectives of NSGA-II's last population on ZDT1."""
    import pygmo

    algorithm = pygmo.algorithm(pygmo.nsga2(gen=evaluations // POPULATION - 1, m=1 / size, seed=1))
    return algorithm.evolve(pygmo.population(pygmo.zdt(1, size), POPULATION, seed=1)).get_f()


def deap_permutation(function, size, evaluations):
    from deap import tools

    def fresh(individual):
        return individual(random.sample(range(size), size))

    return _deap(array.array, fresh, tools.cxOrdered, tools.mutInversion, lambda p: function(np.array(p)), evaluations)


def deap_tree(function, size, evaluations):
    from deap import gp

    primitives = gp.PrimitiveSet("f", 1)
    for primitive in (operator.add, operator.sub, operator.mul):
        primitives.addPrimitive(primitive, 2)
    primitives.addPrimitive(np.sin, 1)
    limited = gp.staticLimit(len, size)

    def mutate(tree):
        return gp.mutUniform(tree, lambda pset, type_: gp.genGrow(pset, 0, 2), primitives)

    return _deap(
        gp.PrimitiveTree,
        lambda individual: individual(gp.genHalfAndHalf(primitives, 1, 3)),
        limited(gp.cxOnePoint),
        gp.staticLimit(operator.attrgetter("height"), 8)(limited(mutate)),
        lambda tree: function(gp.compile(tree, primitives)),
        evaluations,
    )


def _deap(base_type, fresh, mate, mutate, function, evaluations):
    from deap import algorithms, base, creator, tools

    random.seed(1)
    vars(creator).pop("Individual", None)
    fitness = type("Fitness", (base.Fitness,), {"weights": (-1.0,)})
    creator.create("Individual", base_type, fitness=fitness, **({"typecode": "i"} if base_type is array.array else {}))
    toolbox = base.Toolbox()
    operators = {"mate": mate, "mutate": mutate, "select": tools.selBest, "clone": copy.deepcopy}
    for name, operation in (operators | {"evaluate": lambda individual: (function(individual),)}).items():
        toolbox.register(name, operation)
    population = [fresh(creator.Individual) for _ in range(POPULATION)]
    generations = evaluations // POPULATION - 1
    algorithms.eaMuPlusLambda(population, toolbox, POPULATION, POPULATION, 0.5, 0.5, generations, verbose=False)
    return min(individual.fitness.values[0] for individual in population)
