"""Evolutionary programming (Fogel, Owens and Walsh, 1966): machines are mutated, and never crossed."""

from typing import Literal

import numpy as np

from islands.core.arrays import Floats, Rng
from islands.core.rng import below, generator, uniform
from islands.kernels.decorators import inlined, kernel
from islands.operators.registry import register
from islands.operators.roles import Mutate, Mutation, Sample, Sampling, Strand
from islands.programs.machine import COUNT, START, TABLE
from islands.space.machine import MachineVariable

_FURTHER_EDIT = 0.5  # the chance of one more, after each


def _sizes(strand: Strand) -> tuple[int, int, int]:
    (machine,) = strand.variables
    assert isinstance(machine, MachineVariable)
    return machine.states, len(machine.alphabet.inputs), len(machine.alphabet.outputs)


@register("machine", default_for=("machine",))
class RandomMachines(Sampling):
    """Each number of states is equally likely, and so is each machine with that number."""

    name: Literal["uniform"] = "uniform"

    def bind(self, strand: Strand) -> Sample:
        states, inputs, outputs = _sizes(strand)

        def sample(count: int, rng: Rng) -> Floats:
            draw = generator(rng).integers
            counts = draw(1, states + 1, (count, 1))
            shape = count, states * inputs
            cells = np.stack([draw(0, counts, shape), draw(0, outputs, shape)], axis=2)
            cells[np.arange(shape[1]) >= counts * inputs] = 0
            return np.hstack([counts, draw(0, counts), cells.reshape(count, 2 * shape[1])]).astype(np.float64)

        return sample


@inlined
def _another(old: float, choices: int, rng: Rng) -> int:
    return (int(old) + 1 + below(rng, choices - 1)) % choices


@kernel
def _add_state(machine: Floats, inputs: int, outputs: int, rng: Rng) -> None:
    """Splits a state: one transition into it goes to a copy, which differs for one input."""
    count = int(machine[COUNT])
    way_in = TABLE + 2 * below(rng, count * inputs)
    old, new = TABLE + 2 * inputs * int(machine[way_in]), TABLE + 2 * inputs * count
    for gene in range(2 * inputs):
        machine[new + gene] = machine[old + gene]
    changed = new + 2 * below(rng, inputs)
    machine[changed], machine[changed + 1] = below(rng, count + 1), below(rng, outputs)
    machine[way_in], machine[COUNT] = count, count + 1


@kernel
def _remove_state(machine: Floats, inputs: int, rng: Rng) -> None:
    """The last state takes the number of the one removed, and what led there leads to a random state."""
    last = int(machine[COUNT]) - 1
    removed = below(rng, last + 1)
    for gene in range(TABLE, TABLE + 2 * inputs):
        machine[gene + 2 * inputs * removed] = machine[gene + 2 * inputs * last]
        machine[gene + 2 * inputs * last] = 0.0
    for cell in range(-1, last * inputs):
        gene = START if cell < 0 else TABLE + 2 * cell
        if machine[gene] == removed:
            machine[gene] = below(rng, last)
        elif machine[gene] == last:
            machine[gene] = removed
    machine[COUNT] = last


@kernel
def _edit(machine: Floats, states: int, inputs: int, outputs: int, rng: Rng) -> bool:
    """Tries one of the five edits, and says whether this machine allowed it."""
    count, which = int(machine[COUNT]), uniform(rng)
    cell = TABLE + 2 * below(rng, count * inputs)
    if which < 0.35:
        machine[cell + 1] = _another(machine[cell + 1], outputs, rng)
        return outputs > 1
    if which < 0.8:
        gene = cell if which < 0.75 else START
        machine[gene] = _another(machine[gene], count, rng)
        return count > 1
    if which < 0.93 and count < states:
        _add_state(machine, inputs, outputs, rng)
    elif which >= 0.93 and count > 1:
        _remove_state(machine, inputs, rng)
    return machine[COUNT] != count


@kernel
def _mutate(children: Floats, rng: Rng, rate: float, states: int, inputs: int, outputs: int) -> None:
    for row in range(len(children)):
        chance = rate
        while uniform(rng) < chance:
            while not _edit(children[row], states, inputs, outputs, rng):
                pass
            chance = _FURTHER_EDIT


@register("machine", default_for=("machine",))
class Fogel(Mutation):
    """Changes an output, a transition or the start state, or adds or removes a state. After each edit there is an
    even chance of another."""

    name: Literal["fogel"] = "fogel"

    def bind(self, strand: Strand) -> Mutate:
        states, inputs, outputs = _sizes(strand)
        rate = self.chance if states > 1 or outputs > 1 else 0.0
        return lambda children, rng: _mutate(children, rng, rate, states, inputs, outputs)
