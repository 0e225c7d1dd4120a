"""A genetic algorithm whose individuals carry labels that are inherited but never evaluated."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.algorithms.ga import Ga, GaState, unscored
from islands.arrays import Floats, Rng
from islands.plain import stored
from islands.population import Population, Scored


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

    def start(self, initial: Floats, rng: Rng) -> LabelledState:
        genes = _with_labels(super().start(initial, rng).population.genes, self._new_labels(None))
        return LabelledState(unscored(genes), 0, [], np.empty((0, 0)))

    def ask(self, state: Any, rng: Rng) -> Floats:
        rows = super().ask(state, rng)
        state.asked = rows[:, self.space.width :].copy()
        return rows[:, : self.space.width].copy()

    def tell(self, state: Any, scored: Scored, rng: Rng) -> None:
        genes = _with_labels(scored.genes, state.asked)
        state.asked = np.empty((0, 0))
        super().tell(state, Scored(genes, scored.objectives, scored.violation, scored.excess), rng)

    def accept(self, state: GaState, migrants: Population, rng: Rng) -> None:
        genes = _with_labels(migrants.genes, self._new_labels(state.population))
        super().accept(state, Population(genes, migrants.objectives, migrants.violation), rng)

    def population(self, state: GaState) -> Population:
        labelled = state.population
        return Population(labelled.genes[:, : self.space.width].copy(), labelled.objectives, labelled.violation)


def _with_labels(genes: Floats, labels: Floats) -> Floats:
    rows = np.empty((len(genes), genes.shape[1] + labels.shape[-1]))
    rows[:, : genes.shape[1]], rows[:, genes.shape[1] :] = genes, labels
    return rows
