import pytest

from service.cli.compare import compare_results


def result(id, values, spent=None, direction="minimize", **stop):
    runs = {"values": values, "evaluations": spent or [100] * len(values)}
    objectives = [{"name": "fitness", "direction": direction}]
    return {"id": id, "name": id, "state": "succeeded", "runs": runs, "objectives": objectives, "spec": {"stop": stop}}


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
