"""A genetic algorithm whose individuals carry labels that are inherited but never evaluated."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.algorithms.base import Demand
from islands.algorithms.evolutionary.ga import Ga, GaState, unscored
from islands.core.arrays import Floats, Rng
from islands.core.population import Population, Scored
from islands.core.serialization import stored


@stored("labelled_ga")
@dataclass(slots=True)
class LabelledState(GaState):
    asked: Floats  # the labels of the rows that await their scores


class LabelledGa(Ga):
    """Inside the state, and in `_breed`, the labels are further columns after the genes. Selection and survival thus
    keep them with their owners."""

    @abstractmethod
    def _new_labels(self, residents: Population | None) -> Floats:
        """The labels of a migrant that joins `residents`, or else of a member of the first population."""

    def begin(self, initial: Floats, rng: Rng) -> LabelledState:
        genes = _with_labels(super().begin(initial, rng).population.genes, self._new_labels(None))
        return LabelledState(unscored(genes), 0, [], np.empty((0, 0)))

    def propose(self, state: Any, demand: Demand, rng: Rng) -> Floats:
        rows = super().propose(state, demand, rng)
        state.asked = rows[:, self.space.width :].copy()
        return rows[:, : self.space.width].copy()

    def update(self, state: Any, scored: Scored, rng: Rng) -> None:
        genes = _with_labels(scored.genes, state.asked)
        state.asked = np.empty((0, 0))
        super().update(state, Scored(genes, scored.objectives, scored.violation, scored.excess), rng)

    def immigrate(self, state: GaState, migrants: Population, rng: Rng) -> None:
        genes = _with_labels(migrants.genes, self._new_labels(state.population))
        super().immigrate(state, Population(genes, migrants.objectives, migrants.violation), rng)

    def members(self, state: GaState) -> Population:
        labelled = state.population
        return Population(labelled.genes[:, : self.space.width].copy(), labelled.objectives, labelled.violation)


def _with_labels(genes: Floats, labels: Floats) -> Floats:
    rows = np.empty((len(genes), genes.shape[1] + labels.shape[-1]))
    rows[:, : genes.shape[1]], rows[:, genes.shape[1] :] = genes, labels
    return rows
