import itertools

import numpy as np
import pandas as pd
import pytest

import islands
from islands import JobError
from tests.tours.making import job, plan

TOWNS = ["Ayr", "Long Beach", "Lat Krabang", "Malcolm X", "Y Bala", "Cork", "St. Ives"]
ONE_WAY = np.random.default_rng(0).uniform(10, 99, (7, 7)).round(1) * (1 - np.eye(7))
BOTH_WAYS = np.minimum(ONE_WAY, ONE_WAY.T)
CLOSED = np.where((ONE_WAY > 0) & (ONE_WAY < 30), np.inf, ONE_WAY)


def frame(matrix):
    return pd.DataFrame(matrix, TOWNS, TOWNS)


def distances(text):
    instance = plan(text).problem.instance
    return (
        instance.metric.table if instance.closed is None else np.where(instance.closed, np.inf, instance.metric.table)
    )


FORMS = {
    "both edges": lambda table: table.to_csv(),
    "a corner": lambda table: table.to_csv(index_label="from / to"),
    "no corner": lambda table: table.to_csv(index_label=False),
    "another order": lambda table: table[TOWNS[::-1]].to_csv(),
    "top edge": lambda table: table.to_csv(index=False),
    "left edge": lambda table: table.to_csv(header=False),
    "no edge": lambda table: table.to_csv(index=False, header=False, sep=" "),
    "numbered": lambda table: pd.DataFrame(table.values).to_csv(),
    "numbered top": lambda table: pd.DataFrame(table.values).to_csv(index=False),
    "short names": lambda table: table.rename(columns=lambda town: town[:3]).to_csv(),
    "european": lambda table: table.to_csv(sep=";", decimal=","),
    "empty cells": lambda table: table.replace([0, np.inf], np.nan).to_csv(),
    "dashes": lambda table: table.replace([0, np.inf], np.nan).to_csv(na_rep="-", sep="\t"),
    "remarks": lambda table: f"Distances in km,,\n\n# by road\n{table.to_csv()}\nSource: an atlas\n",
    "a large diagonal": lambda table: table.replace(0, 9999).to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_square_table_is_read_as_distances(form):
    for matrix in (ONE_WAY, BOTH_WAYS, CLOSED):
        assert np.array_equal(distances(FORMS[form](frame(matrix))), matrix)


def test_one_triangle_holds_for_both_ways():
    lower = frame(np.where(np.tri(7), BOTH_WAYS, np.nan))
    ragged = "\n".join(line.rstrip(",") for line in lower.to_csv().splitlines())
    for text in (lower.to_csv(), lower.T.to_csv(), ragged):
        assert np.array_equal(distances(text), BOTH_WAYS)


@pytest.mark.parametrize("matrix", [ONE_WAY, BOTH_WAYS, CLOSED, np.maximum(CLOSED, CLOSED.T)])
def test_the_shortest_open_tour_is_found(matrix):
    shortest = min(matrix[(0, *rest), (*rest, 0)].sum() for rest in itertools.permutations(range(1, 7)))
    best = islands.run(job(frame(matrix).to_csv()))["best"]
    tour = best["variables"]["tour"]
    assert best["feasible"] and shortest < np.inf
    assert best["objectives"]["length"] == pytest.approx(shortest) == matrix[tour, np.roll(tour, -1)].sum()


@pytest.mark.parametrize("directed", [False, True])
def test_a_tour_is_found_along_few_open_roads(directed):
    rng = np.random.default_rng(1)
    ring, is_open = rng.permutation(60), rng.random((60, 60)) < 0.03
    is_open[ring, np.roll(ring, -1)] = True
    matrix = np.where(is_open, rng.uniform(1, 99, (60, 60)), np.inf)
    matrix = matrix if directed else np.minimum(matrix, matrix.T)
    best = islands.run(job(pd.DataFrame(matrix).to_csv()))["best"]
    tour = best["variables"]["tour"]
    assert best["objectives"]["length"] == pytest.approx(matrix[tour, np.roll(tour, -1)].sum())


def test_a_town_that_cannot_be_reached_makes_every_tour_infeasible():
    matrix = ONE_WAY.copy()
    matrix[1:, 0] = np.inf
    best = islands.run(job(frame(matrix).to_csv()))["best"]
    assert (best["feasible"], best["violation"]) == (False, 1)


GOOD = frame(ONE_WAY).to_csv()


@pytest.mark.parametrize(
    ("text", "problem", "cause"),
    [
        (GOOD, {"columns": ["Ayr", "Cork"]}, "this is a table of distances"),
        (GOOD.replace("\nCork", "\nKork"), {}, "'Cork' should stand once"),
        (frame(ONE_WAY)[:-1].to_csv(), {}, "'St. Ives' should stand once"),
        (GOOD.replace(f"{ONE_WAY[0, 1]},", "far,", 1), {}, "line 2, value 2 holds 'far'"),
        (GOOD.replace(f"{ONE_WAY[0, 1]},", "", 1), {}, "line 2 has fewer than 7"),
        ("from,to,km,minutes\nA,B,5,7\nB,C,3,4\nC,A,9,9\n", {}, "nothing shows which columns"),
        ("town,people,area\nA,500,7\nB,300,4\nC,900,9\n", {}, "nothing shows which columns"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_no_length_is_made_from_a_doubtful_table(text, problem, cause):
    with pytest.raises(JobError, match=cause):
        plan(text, problem)
