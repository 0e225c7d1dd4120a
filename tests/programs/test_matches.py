from collections import Counter

import pytest

import islands
from islands.errors import JobError


def nearer(a, b):
    return abs(b["x"] - 1) - abs(a["x"] - 1)


def play(function=nearer, **keys):
    job = {"variables": {"x": {"type": "real", "low": -5, "high": 5}}, "seed": 1, "stop": {"evaluations": 1501}}
    return islands.run(job | {"evaluator": {"type": "match", "function": function}} | keys)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"algorithm": {"name": "ga", "selection": "roulette", "survivors": "generational"}},
        {"algorithm": {"name": "ga", "survivors": "steady_state"}, "islands": {"count": 3, "size": 5, "interval": 2}},
        {"islands": {"count": 2, "size": 1}},
    ],
)
def test_matches_alone_find_the_best_player(keys):
    games = []
    result = play(lambda a, b: games.append(1) or nearer(a, b), **keys)
    assert abs(result["best"]["variables"]["x"] - 1) < 0.05
    assert result["evaluations"] == 1501 >= len(games)


def test_everyone_plays_both_sides_equally():
    games = []
    play(lambda a, b: games.append((a["x"], b["x"])) or nearer(a, b), islands={"size": 10}, stop={"generations": 5})
    firsts, seconds = zip(*games[:110], strict=True)
    assert Counter(firsts) == Counter(seconds)


def test_only_winning_counts_and_not_the_margin():
    assert play()["best"] == play(lambda a, b: nearer(a, b) * (1 + a["x"] ** 4))["best"]


def test_an_initial_champion_is_never_lost():
    assert play(initial=[{"x": 1.0}])["best"]["variables"] == {"x": 1.0}


def test_players_that_break_the_game_die_out():
    result = play(lambda a, b: 1 / 0 if max(a["x"], b["x"]) > 2 else a["x"] - b["x"])
    assert 1.9 < result["best"]["variables"]["x"] <= 2 and result["failures"]["error"] > 0


@pytest.mark.parametrize("name", ["sga", "es", "cmaes", "de", "nsga2"])
def test_other_methods_refuse_matches(name):
    with pytest.raises(JobError, match=r"^algorithm"):
        play(algorithm=name)


@pytest.mark.parametrize(
    "variable", [{"type": "bit", "size": 5}, {"type": "permutation", "size": 5}, {"type": "tree"}, {"type": "machine"}]
)
def test_auto_plays_matches_with_any_kind_of_variable(variable):
    assert play(lambda a, b: 0, variables={"x": variable}, stop={"evaluations": 100})["state"] == "succeeded"
