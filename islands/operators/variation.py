"""Crossover and mutation over a whole space, each kind of gene by its own operators."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from islands.core.arrays import Floats, Ints, Rng
from islands.errors import JobError
from islands.operators.registry import Named, default, fitting, read
from islands.operators.roles import Cross, Mutate, Variator
from islands.operators.sampling import strand_of
from islands.space import Block, Kind, Space
from islands.space.layout import STRING_KINDS

_SEVERAL = "A name, a table of `name` and parameters, or a list of these. Each kind of gene takes the first that fits."

# Types for the `crossover` and `mutation` fields of an algorithm's settings, whose default is None.
Crossovers = Annotated[Any, Named("crossover", several=True), Field(description=_SEVERAL)]
Mutations = Annotated[Any, Named("mutation", several=True), Field(description=_SEVERAL)]

_STRUCTURE_GENES = 8  # what a permutation, tree or machine counts for when mutations are shared out


class Variation:
    """Breeds children. `crossover` and `mutation` take whatever a job may give, or the parsed settings.

    `preferred` maps a role to the table of an operator. It stands in for the default of the kinds that it fits, and
    if the job names the same operator, for that one's default parameters.
    """

    def __init__(
        self, space: Space, crossover: Any = None, mutation: Any = None, preferred: Mapping[str, Any] | None = None
    ) -> None:
        self.space = space
        self.crossovers = _assign("crossover", crossover, (preferred or {}).get("crossover"), space)
        self.mutations = _assign("mutation", mutation, (preferred or {}).get("mutation"), space)
        self.cross: Cross = _bind_crossovers(space, self.crossovers)
        self.mutate: Mutate = _bind_mutations(space, self.mutations)
        self._width = space.width

    def breed(self, genes: Floats, parents: Ints, rng: Rng, progress: float = 0.0, out: Floats | None = None) -> Floats:
        """One child for each entry of `parents`: rows of `genes`, of which neighbours mate.

        `progress`, from 0 to 1, is the share of the horizon spent, for operators with a schedule. The matrix is new
        unless the count is even and `out` is given, which spares large ones their page faults.
        """
        count = len(parents)
        if count % 2:
            return self.breed(genes, np.append(parents, parents[0]), rng, progress)[:count]
        children = np.empty((count, self._width)) if out is None else out
        self.cross(genes, parents, children, rng, progress)
        self.mutate(children, rng)
        return children

    def settle(self, settings: Any) -> None:
        """Writes the operators in use, with all their parameters, to `settings.crossover` and `settings.mutation`."""
        settings.crossover, settings.mutation = _shown(self.crossovers), _shown(self.mutations)


def _assign(role: str, given: Any, preferred: Any, space: Space) -> dict[Kind, Any]:
    field = f"algorithm.{role}"
    kinds = list(dict.fromkeys(block.kind for block in space.blocks))
    named = [read(role, entry, field) for entry in (given if isinstance(given, list) else [given]) if entry]
    for operator in named:
        if not any(_fits(operator, kind) for kind in kinds):
            options = "; ".join(f"{kind}: {', '.join(fitting(role, kind)) or 'none'}" for kind in kinds)
            raise JobError(field, f"{operator.name!r} fits none of this job's genes. Those that do, for {options}")
    if preferred:
        named.append(read(role, preferred))

    string_genes = sum(len(space.low[block.columns]) for block in space.blocks if block.kind in STRING_KINDS)
    total = string_genes + _STRUCTURE_GENES * sum(block.kind not in STRING_KINDS for block in space.blocks)
    assigned = {}
    for kind in kinds:
        operator = next((operator for operator in named if _fits(operator, kind)), None) or default(role, kind)
        if operator is not None:
            parameters = operator.model_dump(exclude_unset=True, exclude={"kinds"})
            if preferred and preferred["name"] == operator.name:
                parameters = preferred | parameters
            assigned[kind] = fitting(role, kind)[operator.name](**parameters)
            assigned[kind].settle(kind, (1 if kind in STRING_KINDS else _STRUCTURE_GENES) / total)
    return assigned


def _fits(operator: Variator, kind: Kind) -> bool:
    return operator.name in fitting(operator.role, kind) and kind in (operator.kinds or [kind])


def _shown(assigned: dict[Kind, Any]) -> Any:
    operators = list(assigned.values())
    if all(operator.model_dump() == operators[0].model_dump() for operator in operators):
        return operators[0] if operators else None
    return [operator.model_copy(update={"kinds": [kind]}) for kind, operator in assigned.items()]


def _bind_crossovers(space: Space, operators: dict[Kind, Any]) -> Cross:
    blocks: list[Block] = []
    for block in space.blocks:
        operator = operators.get(block.kind)
        before = operators.get(blocks[-1].kind) if blocks else None
        if before and operator and operator.positional and operator.model_dump() == before.model_dump():
            last = blocks.pop()
            block = Block(last.kind, slice(last.columns.start, block.columns.stop), last.variables + block.variables)
        blocks.append(block)
    steps = _bind_each(space, blocks, operators)
    if len(blocks) == len(steps) == 1:
        return steps[0][1]

    def cross(genes: Floats, parents: Ints, children: Floats, rng: Rng, progress: float) -> None:
        children[:] = genes[parents]
        in_order = np.arange(len(parents))
        for columns, step in steps:
            mates = children[:, columns].copy()
            crossed = np.empty_like(mates)
            step(mates, in_order, crossed, rng, progress)
            children[:, columns] = crossed

    return cross


def _bind_mutations(space: Space, operators: dict[Kind, Any]) -> Mutate:
    steps = _bind_each(space, space.blocks, operators)
    if len(space.blocks) == len(steps) == 1:
        return steps[0][1]

    def mutate(children: Floats, rng: Rng) -> None:
        for columns, step in steps:
            part = children[:, columns].copy()
            step(part, rng)
            children[:, columns] = part

    return mutate


def _bind_each(space: Space, blocks: list[Block], operators: dict[Kind, Any]) -> list[tuple[slice, Any]]:
    return [
        (block.columns, operators[block.kind].bind(strand_of(space, block)))
        for block in blocks
        if block.kind in operators
    ]
