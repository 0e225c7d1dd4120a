from tests.cluster.chaos import run_chaos


def test_a_little_chaos_changes_no_answer(tmp_path):
    victims = ["worker", "controller", "worker", "machine", "controller", "worker"]
    assert "undisturbed answers" in run_chaos(tmp_path, victims, seed=1)
