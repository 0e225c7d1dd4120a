"""Gene-pool optimal mixing (Thierens and Bosman, 2011), for bits and choices that pay only in groups."""

from dataclasses import dataclass

import numpy as np

from islands.algorithms.discrete.stage import News, Stage
from islands.algorithms.local.moves import copy_row
from islands.core.arrays import Floats, Ints, Rng
from islands.core.population import Population, Scored
from islands.core.rng import below, generator
from islands.core.serialization import stored
from islands.kernels.decorators import kernel
from islands.operators.sampling import sample

WIDEST = 1_000  # genes: learning the groups takes time and memory that grow with their square
_FIRST_MEMBERS = 32
_MOST_GENES = 2**19
_DONOR_TRIES = 4


@stored("discrete.mixing")
@dataclass(slots=True)
class Pool:
    """In a sweep every member tries each group in turn, and keeps a change that is no worse. The first sweep climbs
    gene by gene; later ones copy groups from other members."""

    members: Population
    order: Ints  # of the genes, in which every group is one stretch
    groups: Ints  # (n, 2): where each starts and stops in `order`
    owners: Ints  # the member behind each row in hand
    step: int = 0  # group * members + member
    sweep: int = 0
    gains: int = 0  # in this sweep


class Mixing(Stage[Pool]):
    """Runs populations that double in size, each until it stops improving."""

    share = 0.2
    winning_share = 2.0

    def start(self, news: News, first: Scored, rng: Rng) -> Pool:
        pool = Pool(Population.empty(0, 1), np.arange(0), np.arange(0), np.arange(0))
        self._refill(pool, _FIRST_MEMBERS, rng)
        return pool

    def ask(self, memory: Pool, news: News, rng: Rng) -> Floats:
        count = min(self.size, len(memory.members.genes))
        rows, owners = np.empty((count, self.space.width)), np.empty(count, np.int64)
        while True:
            made, memory.step = _vary(
                memory.members.genes, self.space.high, memory.order, memory.groups, memory.step, memory.sweep == 0,
                rows, owners, rng,
            )  # fmt: skip
            if made:
                memory.owners = owners[:made]
                return rows[:made]
            self._end_sweep(memory, rng)

    def tell(self, memory: Pool, news: News, scored: Scored, rng: Rng) -> None:
        members = memory.members
        memory.gains += _keep(
            members.genes, members.objectives, members.violation, memory.owners, scored.genes, scored.objectives,
            scored.violation,
        )  # fmt: skip

    def _refill(self, pool: Pool, count: int, rng: Rng) -> None:
        width = self.space.width
        count = min(count, _MOST_GENES // width)
        pool.members = Population(sample(self.space, count, rng), np.full((count, 1), np.inf), np.full(count, np.inf))
        pool.order = generator(rng).permutation(width)
        starts = np.tile(np.arange(width), int(min(self.space.high.max(), 4)) or 1)
        pool.groups = np.vstack([[0, 0], np.column_stack([starts, starts + 1])])  # the empty group scores the member
        pool.step = pool.sweep = pool.gains = 0

    def _end_sweep(self, pool: Pool, rng: Rng) -> None:
        count = len(pool.members.genes)
        if pool.gains <= count // 8:
            self._refill(pool, 2 * count, rng)
            return
        chance = generator(rng)
        better = pool.members.ranking()[np.minimum(*chance.integers(count, size=(2, 4 * count)))]
        pool.order, groups = linkage_tree(pool.members.genes[better], chance)
        pool.groups = chance.permutation(groups)
        pool.step, pool.sweep, pool.gains = 0, pool.sweep + 1, 0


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
    genes: Floats, high: Floats, order: Ints, groups: Ints, step: int, climbing: bool, rows: Floats, owners: Ints,
    rng: Rng,
) -> tuple[int, int]:  # fmt: skip
    """Fills rows from `step` on, at most one for each member. Returns how many, and the next step."""
    made, count = 0, len(genes)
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
    return made, step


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
