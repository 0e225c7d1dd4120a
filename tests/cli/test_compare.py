import hashlib

import pytest

from islands import JobError
from service.cli.compare import compare_results


def result(id, values, spent=None, direction="minimize", **stop):
    runs = {"values": values, "evaluations": spent or [100] * len(values)}
    objectives = [{"name": "fitness", "direction": direction}]
    spec = {"stop": stop, direction: "x**2 + k", "define": {"k": 1}, "files": {"model.py": "a"}}
    return {"id": id, "name": id, "state": "succeeded", "runs": runs, "objectives": objectives, "spec": spec}


def changed(result, **keys):
    return result | {"spec": result["spec"] | keys}


@pytest.mark.parametrize(("direction", "better"), [("minimize", "low"), ("maximize", "high")])
def test_five_runs_that_all_beat_five_others(direction, better):
    low, high = result("low", [1, 2, 3, 4, 5], None, direction), result("high", [6, 7, 8, 9, 10], None, direction)
    comparison = compare_results(low, high)
    assert comparison["better"] == better
    assert comparison["p_value"] == pytest.approx(2 / 252)  # 2 of the ways to choose 5 ranks from 10


def test_runs_that_meet_a_target_rank_by_what_they_spent():
    quick = result("quick", [0.9] * 5, [10, 20, 30, 40, 50], target=1)
    slow = result("slow", [0.1, 0.1, 0.1, 3, None], [60, 70, 80, 5, 5], target=1)
    assert compare_results(slow, quick)["better"] == "quick"


def test_equal_runs_show_no_difference():
    comparison = compare_results(result("a", [0] * 5), result("b", [0] * 5))
    assert (comparison["p_value"], comparison["first_wins"], comparison["better"]) == (1, 0.5, None)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (changed(result("b", [1, 2]), minimize="x**4 + k"), "formulas"),
        (result("b", [1, 2], direction="maximize"), "directions"),
        (changed(result("b", [1, 2]), define={"k": 2}), "define.k"),
        (changed(result("b", [1, 2]), files={"model.py": "b"}), "model.py"),
        (changed(result("b", [1, 2]), evaluator={"function": "model:g"}), "evaluator"),
    ],
)
def test_different_objectives_are_refused(other, words):
    with pytest.raises(JobError, match=words):
        compare_results(result("a", [3, 4]), other)


def test_one_objective_may_be_written_in_two_ways():
    files = {"model.py": {"upload": hashlib.sha256(b"a").hexdigest()}, "notes.txt": ""}
    other = changed(result("b", [1, 2]), minimize="x^2+k", files=files)
    assert compare_results(result("a", [3, 4]), other)["first_wins"] == 0


@pytest.mark.parametrize("padding", [0, 5])
def test_several_objectives_are_compared_by_hypervolume(padding):
    def with_fronts(id, names, front):
        constants = {f"c{place}": "0" for place in range(padding)}
        job = changed(result(id, [front[0][0]] * 5), minimize={names[0]: "x"} | constants, maximize={names[1]: "y"})
        objectives = [{"name": name, "direction": key} for key in ("minimize", "maximize") for name in job["spec"][key]]
        points = [dict(zip(names, point, strict=True)) | dict.fromkeys(constants, 0) for point in front]
        return job | {"objectives": objectives, "fronts": [points] * 4 + [[]]}

    # The narrow front is ahead on the first objective alone.
    narrow, wide = with_fronts("narrow", "ab", [(0, 0)]), with_fronts("wide", "ba", [(1, 50), (10, 100)])
    comparison = compare_results(narrow, wide)
    volumes = [job["runs"]["values"] for job in comparison["jobs"]]
    by_hand = [[area * 1.1**padding] * 4 + [0] for area in (1.1 * 0.1, 1.0 * 0.6 + 0.1 * 0.5)]
    assert volumes == [pytest.approx(each, rel=0.02 if padding else 1e-12) for each in by_hand]
    assert comparison["objective"]["name"] == "hypervolume" and comparison["first_wins"] < 0.5
