"""GOMEA, gene-pool optimal mixing (Thierens and Bosman, 2011), for bits and choices that pay only in groups."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from islands.algorithms.base import Demand, record_of
from islands.algorithms.local.moves import copy_row
from islands.algorithms.overlapping import Overlapping
from islands.algorithms.record import leader, standing
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import below, generator
from islands.core.serialization import stored
from islands.kernels.decorators import kernel
from islands.operators.sampling import sample

WIDEST = 1_000  # genes: learning the linkage takes time and memory that grow with their square
_MOST_GENES = 2**19  # in a population

# These are tuned, on drawn instances of benchmarks.combinatorial.
_FIRST_MEMBERS = 32
_DONOR_TRIES = 4
_MOST_CLIMBS = 4  # over each gene, in the first sweep
_MEMBERS_PER_GAIN = 8  # a sweep with fewer gains is a population's last
_TOURNAMENTS = 4  # for each member, to choose the rows from which linkage is learnt


@stored("gomea")
@dataclass(slots=True)
class GomeaState:
    """In a sweep every member tries each group in turn, and keeps a change that is no worse. The first sweep climbs
    gene by gene; later ones copy groups from other members."""

    members: Population
    order: Ints  # of the genes, in which every group is one stretch
    groups: Ints  # (n, 2): where each starts and stops in `order`
    step: int = 0  # group * members + member
    climbing: bool = True
    gains: int = 0  # in this sweep
    batches_out: int = 0
    best: list[float] = field(default_factory=list)  # the standing of the last that it found to beat the record's best


class Gomea(Overlapping[GomeaState]):
    """Runs populations that double in size, each until it stops improving."""

    def usual_parallelism(self) -> int:
        return self.size

    def state_bytes(self) -> int:
        return 8 * (min(_MOST_GENES, self.context.horizon) + 3 * self.space.width**2)

    def begin(self, rng: Rng) -> GomeaState:
        state = GomeaState(Population.empty(self.space.width, 1), np.arange(0), np.arange(0))
        self._restart(state, max(_FIRST_MEMBERS, self.size), rng)
        return state

    def propose(self, state: GomeaState, count: int, demand: Demand, rng: Rng) -> tuple[Floats, Any]:
        """The notes are the member behind each row, and the standing to beat."""
        record = record_of(demand)
        to_beat = list(standing(record.best)) if len(record.best) else [-np.inf]
        record.rugged = state.best == to_beat  # it beats small moves only where they mislead
        while True:
            genes = state.members.genes
            owners, linkage = np.empty(min(count, len(genes)), np.int64), (state.order, state.groups)
            rows, state.step = _vary(genes, self.space.high, linkage, state.step, state.climbing, owners, rng)
            if len(rows) or state.batches_out:
                state.batches_out += len(rows) > 0
                return rows, (owners[: len(rows)], to_beat)
            self._end_sweep(state, rng)

    def update(self, state: GomeaState, notes: Any, scored: Scored, rng: Rng) -> None:
        members, (owners, to_beat) = state.members, notes
        gains = _keep(
            members.genes, members.objectives, members.violation, owners, scored.genes, scored.objectives,
            scored.violation,
        )  # fmt: skip
        state.gains, state.batches_out = state.gains + gains, state.batches_out - 1
        if gains and (found := list(standing(scored, leader(scored.objectives, scored.violation)))) < to_beat:
            state.best = found

    def immigrate(self, state: GomeaState, results: Population, rng: Rng) -> None:
        """One good outsider would take a population over before it had learnt the linkage."""

    def members(self, state: GomeaState) -> Population:
        return state.members

    def _restart(self, state: GomeaState, count: int, rng: Rng) -> None:
        width = self.space.width
        count = min(count, _MOST_GENES // width)
        state.members = Population(sample(self.space, count, rng), np.full((count, 1), np.inf), np.full(count, np.inf))
        state.order = generator(rng).permutation(width)
        starts = np.tile(np.arange(width), int(min(self.space.high.max(), _MOST_CLIMBS)) or 1)
        state.groups = np.vstack([[0, 0], np.column_stack([starts, starts + 1])])  # the empty group scores the member
        state.step, state.climbing, state.gains = 0, True, 0

    def _end_sweep(self, state: GomeaState, rng: Rng) -> None:
        count = len(state.members)
        if state.gains <= count // _MEMBERS_PER_GAIN:
            self._restart(state, 2 * count, rng)
            return
        chance = generator(rng)
        better = state.members.ranking()[np.minimum(*chance.integers(count, size=(2, _TOURNAMENTS * count)))]
        state.order, groups = linkage_tree(state.members.genes[better], chance)
        state.groups = chance.permutation(groups)
        state.step, state.climbing, state.gains = 0, False, 0


def linkage_tree(genes: Floats, chance: np.random.Generator) -> tuple[Ints, Ints]:
    """Clusters the genes that tend to differ between the same pairs of rows. Returns `order` and `groups`."""
    from scipy.cluster import hierarchy  # slow to import, and only long jobs get this far

    width = genes.shape[1]
    differences = (genes != np.roll(genes, 1, axis=0)).astype(np.float64)
    differences -= differences.mean(axis=0)
    differences /= np.linalg.norm(differences, axis=0) + 1e-12
    distances = (1 - differences.T @ differences)[np.triu_indices(width, 1)]
    tree = hierarchy.linkage(np.abs(distances) + 1e-9 * chance.random(len(distances)), "average")
    order = hierarchy.leaves_list(tree).astype(np.int64)
    starts, sizes = order.argsort().tolist(), [1] * width + tree[:, 3].astype(np.int64).tolist()
    useful = np.zeros(2 * width - 1, np.bool_)
    for left, right, distance in tree[:, :3].tolist():
        starts.append(min(starts[int(left)], starts[int(right)]))
        useful[[int(left), int(right)]] = distance > 1e-6  # parts that always go together need no turn apart
    groups = np.column_stack([starts, np.add(starts, sizes)])
    return order, groups[useful]


@kernel
def _vary(
    genes: Floats, high: Floats, linkage: tuple[Ints, Ints], step: int, climbing: bool, owners: Ints, rng: Rng
) -> tuple[Floats, int]:
    """Makes rows from `step` on, at most one a member, and notes their owners. Returns them and the next step."""
    order, groups = linkage
    rows, made, count = np.empty((len(owners), genes.shape[1])), 0, len(genes)
    while made < len(rows) and step < len(groups) * count and not (made and step % count == owners[0]):
        owner, start, stop = step % count, groups[step // count, 0], groups[step // count, 1]
        donor, differs = owner, climbing
        for _ in range(0 if climbing else _DONOR_TRIES):
            donor = below(rng, count)
            for place in range(start, stop):
                differs = differs or genes[donor, order[place]] != genes[owner, order[place]]
            if differs:
                break
        if differs:
            copy_row(genes[owner], rows[made])
            for place in range(start, stop):
                gene = order[place]
                shift = 1 + below(rng, int(high[gene])) if climbing else 0
                rows[made, gene] = int(genes[donor, gene] + shift) % int(high[gene] + 1)
            owners[made] = owner
            made += 1
        step += 1
    return rows[:made], step


@kernel
def _keep(
    genes: Floats, objectives: Floats, violation: Floats, owners: Ints, rows: Floats, new_objectives: Floats,
    new_violation: Floats,
) -> int:  # fmt: skip
    """Each row that is no worse replaces its owner. Returns how many were better."""
    gains = 0
    for row in range(len(owners)):
        owner = owners[row]
        tied = new_violation[row] == violation[owner]
        new, old = (new_objectives[row, 0], objectives[owner, 0]) if tied else (new_violation[row], violation[owner])
        if new <= old:
            gains += new < old
            copy_row(rows[row], genes[owner])
            objectives[owner, 0], violation[owner] = new_objectives[row, 0], new_violation[row]
    return gains
