import pickle

import numpy as np
import pytest

import islands
from islands.core.rng import stream
from islands.errors import JobError
from islands.operators.sampling import sample
from islands.operators.variation import Variation
from tests.operators.making import space_of

SPEC = {"type": "machine", "states": 4, "inputs": ["stay", "flip"], "outputs": ["even", "odd"]}
PARITY = {"start": 0, "next": [[0, 1], [1, 0]], "output": [["even", "odd"], ["odd", "even"]]}
SPACE = space_of(m=SPEC)


def test_a_machine_steps_resets_and_shows_its_table():
    (machine,) = SPACE.variables["m"].arguments(SPACE.encode({"m": PARITY}, "initial")[None])
    assert [machine("flip"), machine("stay"), machine(True), machine(1)] == ["odd", "odd", "even", "odd"]
    assert (machine.state, machine.copy().state, pickle.loads(pickle.dumps(machine)).state) == (1, 0, 0)
    assert machine.run(["stay", "flip"]) == ["even", "odd"]
    assert machine.table == PARITY and machine.states == 2
    with pytest.raises(ValueError, match="not among this machine's inputs"):
        machine("jump")


def test_all_five_edits_happen_and_tables_read_back_exactly():
    genes = np.tile(SPACE.encode({"m": PARITY}, "initial"), (300, 1))
    tables = [SPACE.show(row)["m"] for row in Variation(SPACE).breed(genes, np.arange(300), stream(1))]
    assert {len(table["next"]) for table in tables} >= {1, 2, 3}
    changes = [[key for key in PARITY if table[key] != PARITY[key]] for table in tables]
    assert all([key] in changes for key in PARITY)
    genes = sample(SPACE, 50, stream(2))
    for generation in range(20):
        assert all((SPACE.encode(SPACE.show(row), "initial") == row).all() for row in genes)
        genes = Variation(SPACE).breed(genes, np.arange(50), stream(generation))


def test_evolutionary_programming_counts_modulo_three():
    bits = np.random.default_rng(0).integers(2, size=60)
    job = {"variables": {"m": {"type": "machine", "states": 5, "outputs": 3}}, "seed": 1}
    job |= {
        "evaluator": lambda m: (m.run(bits) != bits.cumsum() % 3).sum(),
        "stop": {"target": 0, "evaluations": 20_000},
    }
    assert islands.run(job)["stop_reason"] == "target"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"start": 2}, "from 0 to 1"),
        ({"next": [[0, 0]] * 5}, "1 to 4"),
        ({"next": [[0, 1], [1]]}, "2 entries"),
        ({"next": [[0, 1], [1, [0]]]}, "from 0 to 1"),
        ({"output": [["even", "od"]] * 2}, "did you mean 'odd'"),
        ({"extra": 1}, "table of start, next and output"),
    ],
)
def test_a_bad_seed_is_refused(change, words):
    with pytest.raises(JobError, match=f"initial.m: .*{words}"):
        SPACE.encode({"m": PARITY | change}, "initial")


@pytest.mark.parametrize("change", [{"states": 0}, {"inputs": []}, {"outputs": ["a", "a"]}, {"states": 10**6}])
def test_a_bad_machine_variable_is_refused(change):
    with pytest.raises(JobError, match=f"variables.m.{next(iter(change))}"):
        space_of(m=SPEC | change)
