from pathlib import Path

import pytest

from islands.algorithms.evolutionary.ga import Ga
from islands.errors import JobError
from islands.operators.reference import page
from islands.operators.registry import OPERATORS
from islands.operators.variation import Variation
from islands.spec.base import parse
from tests.operators.making import space_of

MIXED = space_of(
    x={"type": "real", "low": 0, "high": 1},
    n={"type": "int", "low": 0, "high": 9},
    b={"type": "bit"},
    p={"type": "permutation", "size": 4},
)


def names(operators):
    return [operator.name for operator in operators.values()]


def test_the_reference_page_is_current():
    written = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
    assert written == page(), "run: python -m islands.operators.reference > docs/operators.md"


@pytest.mark.parametrize("role", ["selection", "crossover", "mutation", "survivors"])
def test_the_schema_describes_every_operator(role):
    forms = Ga.Settings.model_json_schema()["properties"][role]["anyOf"]
    tables = {form["properties"]["name"]["const"]: form for form in forms if "properties" in form}
    assert forms[0]["enum"] == list(tables) == list(OPERATORS[role])
    for table in tables.values():
        assert table["description"]
        assert all(field["description"] for name, field in table["properties"].items() if name != "name")


def test_a_named_operator_takes_the_kinds_that_it_fits():
    variation = Variation(MIXED, "pmx", "inversion")
    assert names(variation.crossovers) == ["sbx", "uniform", "uniform", "pmx"]
    assert names(variation.mutations) == ["polynomial", "creep", "inversion", "inversion"]
    several = Variation(MIXED, mutation=[{"name": "creep", "kinds": ["real"]}, "random_reset", "swap"])
    assert names(several.mutations) == ["creep", "random_reset", "bit_flip", "swap"]


def test_one_that_fits_none_is_refused_with_those_that_do():
    with pytest.raises(JobError, match=r"algorithm.crossover: 'sbx' fits none.*order, pmx, cycle, edge"):
        Variation(space_of(p={"type": "permutation", "size": 4}), "sbx")


@pytest.mark.parametrize(
    ("settings", "field", "mend"),
    [
        ({"selection": "tournment"}, "selection", "did you mean 'tournament'"),
        ({"selection": {"name": "tournament", "size": 0}}, "selection.size", "greater than or equal to 1"),
        ({"selection": {"name": "tournament", "scaling": "sigma"}}, "selection.scaling", "unknown key"),
        ({"selection": {"name": "sus", "scaling": {"name": "sigma", "c": -1}}}, "selection.scaling.c", "greater"),
        ({"selection": ["sus"]}, "selection", "should be the name"),
        ({"crossover": {"rate": 1}}, "crossover.name", "is missing"),
        ({"crossover": {"name": ["sbx"]}}, "crossover.name", "unknown crossover"),
        ({"crossover": {"name": "whole_arithmetic", "final_alpha": 1}}, "crossover.final_alpha", "needs `alpha`"),
        ({"mutation": ["swap", {"name": "gaussian", "sigm": 1}]}, "mutation.1.sigm", "did you mean 'sigma'"),
        ({"mutation": {"name": "swap", "rate": 2}}, "mutation.rate", "less than or equal to 1"),
        ({"survivors": 3}, "survivors", "should be the name"),
    ],
)
def test_faults_name_the_field_and_the_mend(settings, field, mend):
    with pytest.raises(JobError, match=mend) as caught:
        parse(Ga.Settings, settings, "algorithm")
    assert caught.value.field == f"algorithm.{field}"
