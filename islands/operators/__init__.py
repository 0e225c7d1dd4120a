"""Genetic operators. Importing a module registers its operators; docs/algorithms.md says how to add one."""

import islands.operators.crossover.permutations
import islands.operators.crossover.reals
import islands.operators.crossover.sbx
import islands.operators.crossover.strings
import islands.operators.machines
import islands.operators.mutation.permutations
import islands.operators.mutation.strings
import islands.operators.sampling
import islands.operators.selection.proportional
import islands.operators.selection.ranked
import islands.operators.selection.scaling
import islands.operators.survivors
import islands.operators.trees  # noqa: F401
