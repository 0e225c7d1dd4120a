"""Formulas over an evaluator's outputs."""

import numpy as np
import pytest

from islands.core.population import join_scored
from islands.core.serialization import pack, unpack
from islands.errors import JobError
from islands.evaluators.outcomes import Outcome, Outcomes
from tests.formulas.building import build, genes_of

EVALUATOR = {"type": "python", "function": "model:run"}


def score(replies, **job):
    """Also checks that each reply scores the same alone."""
    problem = build(evaluator=EVALUATOR, **job)
    replies = [reply if isinstance(reply, Outcome) else Outcome(reply) for reply in replies]
    genes, outcomes = genes_of(problem, *[{}] * len(replies)), Outcomes.of(replies)
    scored = problem.score(genes, outcomes)
    for row, reply in enumerate(replies):
        outcome = Outcomes.of([reply])
        alone = problem.score(genes[:1], outcome)
        assert (alone.objectives[0, 0], alone.violation[0]) == (scored.objectives[row, 0], scored.violation[row])
        assert outcome.failed.get(0) == outcomes.failed.get(row)
    return scored, outcomes.failed


def test_value_is_minimised_by_default():
    scored, failed = score([{"value": 3.0}, {"value": True}, Outcome({}, 0.0, "timeout", "slow"), {"value": np.nan}])
    assert scored.objectives.ravel().tolist() == [3, 1, np.inf, np.inf]
    assert {row: failure for row, (failure, _) in failed.items()} == {2: "timeout", 3: "nan"}


def test_ragged_outputs():
    replies = [{"stress": stress} for stress in ([1, 5], [4.0], [], np.ones((2, 2)), 7)]
    scored, failed = score(replies, minimize="sum(stress) + y", constraints=["stress <= 3"])
    assert scored.objectives.ravel().tolist() == [8, 6, 2, 6, 9]
    assert scored.violation.tolist() == scored.excess.clip(0).sum(axis=1).tolist() == [2, 1, 0, 0, 4]
    assert not failed


def test_a_reply_that_does_not_fit_fails_its_row_with_the_cause():
    lifts = [[1, 2], [1], "high", {"a": 1}, [[1], [1, 2]], None]
    scored, failed = score([{"lift": lift} for lift in lifts] + [{"lifts": 1}], maximize="lift[1]")
    assert scored.objectives.ravel().tolist() == [-2] + [np.inf] * 6
    causes = ["index 1", "too many indices", "should be a number", "should be a number", "unknown output", "'lifts'?"]
    for row, words in enumerate(causes, 1):
        assert failed[row][0] == "error"
        assert words in failed[row][1]


def test_text_outputs():
    pairs = [("ok", "ok"), ("ti", "odd"), ("odd", "odd"), ("odd", "other"), (3, "ok")]
    goal = "(state == 'ok') + 2 * (state == alloy) + 4 * (state == mode)"
    scored, _ = score([{"state": state, "mode": mode} for state, mode in pairs], minimize=goal)
    assert scored.objectives.ravel().tolist() == [5, 2, 4, 0, np.inf]


def test_a_variable_hides_an_output_and_an_output_hides_a_constant():
    scored, _ = score([{"y": 100, "e": 1, "max": 10}], minimize="y + e + max(max, pi)")
    assert scored.objectives[0, 0] == 13


def test_definitions_that_no_score_needs_fail_nothing():
    job = {"minimize": "ratio", "define": {"ratio": "lift / y", "extra": "drag * 2"}}
    assert not score([{"lift": 3}], **job)[1]
    problem = build(evaluator=EVALUATOR, **job)
    assert problem.outputs(genes_of(problem)[0], {"lift": 3}) == {"lift": 3, "ratio": 1.5}


@pytest.mark.parametrize(
    "job",
    [
        {"minimize": "lift + x[9]"},
        {"minimize": "summ(lift)"},
        {"minimize": "x"},
        {"minimize": "a", "define": {"a": "lift * (alloy == 'tin')"}},
        {"constraints": ["lift - 3"]},
        {"variables": {"value": {"type": "bit"}}},
    ],
    ids=str,
)
def test_what_needs_no_output_is_checked_at_submission(job):
    with pytest.raises(JobError):
        build(evaluator=EVALUATOR, **job)


def test_a_match_scores_minus_its_result():
    job = {"variables": {"value": {"type": "bit"}}, "evaluator": {"type": "match", "function": "game:play"}}
    outcomes = Outcomes.of([Outcome({"value": result}) for result in (1, 0, -2)])
    assert build(**job).score(np.ones((3, 2)), outcomes).objectives.ravel().tolist() == [-1, 0, 2]
    with pytest.raises(JobError, match="match"):
        build(**job, minimize="value")


def test_equalities_come_from_the_compiler():
    constraints = ["lift <= 1", "drag == 2", "0 <= drag[0] <= 0", "lift == y and y < 9", "lift == 1 or lift == 2"]
    scored, _ = score([{"lift": 1, "drag": [2, 3]}], minimize="lift", constraints=constraints)
    assert scored.equalities.tolist() == scored.take([0]).equalities.tolist() == [1, 3, 7]


def test_kept_outputs_give_the_same_scores_in_another_process():
    job = {"minimize": "sum(gaps**2) + y", "constraints": ["lift == 1"]}
    crashed = Outcome({}, 0.0, "error", "crashed")
    first, _ = score([{"gaps": [1, 2], "lift": 3, "unread": 4}, crashed], **job)
    parts = [score([crashed], **job)[0], first, score([{"lift": 5, "gaps": [6, 7]}], **job)[0].part(slice(1))]
    kept = unpack(pack(join_scored(parts))).take([1, 3])
    assert kept.outputs.tolist() == [[1, 2, 3], [6, 7, 5]]
    assert kept.equalities.tolist() == [0]
    again = build(evaluator=EVALUATOR, **job).predict(kept.genes, kept.outputs, kept.shapes)
    assert again.objectives.tolist() == kept.objectives.tolist() == [[7], [87]]
    assert again.excess.tolist() == kept.excess.tolist()


def test_outputs_that_no_model_could_follow_are_not_kept():
    short, long = (score([{"gaps": [1.0] * size}], minimize="sum(gaps)")[0] for size in (1, 2))
    ragged, _ = score([{"gaps": [1]}, {"gaps": [1, 2]}], minimize="sum(gaps)")
    text, _ = score([{"mode": "fast"}], minimize="mode == 'fast'")
    huge, _ = score([{"gaps": np.ones(10_000)}], minimize="sum(gaps)")
    for scored in (join_scored([short, long]), join_scored([short, ragged]), ragged, text, huge):
        assert scored.outputs.shape == (len(scored), 0)
        assert not scored.shapes


@pytest.mark.parametrize("name", ["val/loss", "val.loss", "max stress (MPa)", "lambda", "2nd", "\u00b5", "it's #1 ^"])
def test_any_output_can_be_named_in_backticks(name):
    scored, failed = score([{name: [3.0, 4.0]}], minimize=f"2*`{name}`[0]+y", constraints=[f"`{name}`<=3.5"])
    assert (scored.objectives[0, 0], scored.violation[0], failed) == (8, 0.5, {})


def test_a_missing_output_is_offered_as_it_must_be_written():
    _, failed = score([{"val/loss": 1.0}], minimize="val/loss")
    assert "`val/loss`" in failed[0][1]
    for text in ("val.loss", "val loss"):
        with pytest.raises(JobError, match="backticks"):
            build(evaluator=EVALUATOR, minimize=text)
