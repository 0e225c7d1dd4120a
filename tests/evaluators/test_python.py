import functools
import socket
import time
from fractions import Fraction

import numpy as np
import pytest

from islands.core import limits
from islands.errors import JobError, JobFailed
from tests.evaluators.calling import call, summary

MIXED = {
    "r": {"type": "real", "low": 0, "high": 1},
    "v": {"type": "real", "low": 0, "high": 1, "size": 2},
    "n": {"type": "int", "low": 0, "high": 9},
    "c": {"type": "choice", "options": ["al", "ti"]},
}


def test_arguments_have_the_users_types_and_the_files_are_at_hand(evaluator, capsys):
    source = """
        def f(r, v, n, c, seed):
            print("noise"); os.write(1, b"\\0\\xff more noise")
            return {"got": repr((r, v, n, c, seed)), "file": open("data/a.txt").read(), "twice": 2 * v}
    """
    (outcome,) = call(evaluator(source, {"data/a.txt": "hello"}, MIXED), [[0.5, 0.25, 1, 3, 1]])
    assert outcome.outputs["got"] == "(0.5, array([0.25, 1.  ]), 3, 'ti', 100)"
    assert outcome.outputs["file"] == "hello" and outcome.outputs["twice"].tolist() == [0.5, 2]
    printed = capsys.readouterr()
    assert "more noise" in printed.err and not printed.out


def test_the_child_has_no_tokens_no_heavy_imports_and_files_of_its_own(evaluator, monkeypatch, tmp_path):
    for name in ("ISLANDS_TOKEN", "RAY_AUTH_TOKEN", "RAY_ADDRESS"):
        monkeypatch.setenv(name, "secret-value")
    source = """
        def f(x):
            os.remove("a.txt")
            heavy = [name for name in ("numba", "ray", "pydantic") if name in sys.modules]
            return {"environment": repr(os.environ), "heavy": " ".join(heavy)}
    """
    (outcome,) = call(evaluator(source, {"a.txt": ""}, environment={"CUDA_VISIBLE_DEVICES": "3"}), [1])
    assert "secret-value" not in outcome.outputs["environment"] and not outcome.outputs["heavy"]
    assert "'CUDA_VISIBLE_DEVICES': '3'" in outcome.outputs["environment"]
    assert (tmp_path / "files0/a.txt").exists()


def test_a_module_may_be_named_like_one_that_is_loaded_already(evaluator):
    assert summary(call(evaluator(files={"select.py": "f = lambda x: x + 1"}, function="select:f"), [1])) == [2]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import absent_module", "No module named 'absent_module'"),
        ("g = 1", "has no attribute 'f'"),
        ("f = 1", "cannot be called"),
        ("def f(y): ...", r"keyword arguments \(x\).*\(y\)"),
        ("async def f(x): ...", "async"),
        ("os._exit(7)", "while it was loading, the process exited with status 7"),
    ],
)
def test_code_that_cannot_be_used_fails_the_job_and_names_the_node(evaluator, source, words):
    with pytest.raises(JobFailed, match=words) as raised:
        call(evaluator(source), [1])
    assert socket.gethostname() in str(raised.value) and "importlib" not in str(raised.value)


def test_loading_is_outside_the_timeout(evaluator):
    assert summary(call(evaluator("time.sleep(1)\nf = lambda x: x", timeout=0.7), [4])) == [4]


def test_errors_are_tried_again_with_fresh_arguments(evaluator):
    seen = []

    def flaky(v):
        seen.append(v.tolist())
        v[:] = -1
        return 1 / (len(seen) == 3)

    outcomes = call(evaluator(callable=flaky, variables={"v": MIXED["v"]}, retries=2), [[0, 1], [1, 0]])
    assert summary(outcomes) == [1, "error"] and seen == [[0, 1]] * 3 + [[1, 0]] * 3
    assert "in flaky" in outcomes[1].cause and "ZeroDivisionError" in outcomes[1].cause
    assert "islands/evaluators" not in outcomes[1].cause


def test_a_decorator_may_supply_arguments(evaluator):
    def model(x, scale, seed):
        return x * scale + seed

    decorated = functools.wraps(model)(lambda **given: model(scale=2, **given))
    assert summary(call(evaluator(callable=decorated), [1])) == [102]


def test_it_returns_after_a_slow_call(evaluator):
    slow = evaluator(callable=lambda x: time.sleep(0.02) or x)
    assert len(slow.evaluate(np.ones((3, 1)), np.arange(3))) == 1


def test_ctrl_c_passes_through_a_plain_callable(evaluator):
    def stop(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call(evaluator(callable=stop), [1])


@pytest.mark.parametrize("reply", [2, 2.0, np.float32(2), np.int8(2), np.array(2.0), Fraction(2), {"value": 2}])
def test_any_real_number_will_do(evaluator, reply):
    assert summary(call(evaluator(callable=lambda x: reply), [1])) == [2]


def test_outputs_may_be_any_plain_data_and_are_copied_at_once(evaluator):
    reused = np.zeros(2)

    def model(x):
        reused[:] = x
        return {"a": reused, "big": 10**30, "deep": {"k": (1, "a", None)}} | ({"extra": "yes"} if x == 2 else {})

    first, second = call(evaluator(callable=model), [1, 2])
    assert first.outputs["a"].tolist() == [1, 1] and first.outputs["big"] == 1e30
    assert first.outputs["deep"] == {"k": [1, "a", None]}
    assert "extra" not in first.outputs and second.outputs["extra"] == "yes"


def looped():
    loop = []
    loop.append(loop)
    return {"a": loop}


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (lambda: None, "returned None"),
        (lambda: "1.5", "of type str"),
        (lambda: {1: 2}, "must be text"),
        (lambda: {"a": {1, 2}}, "'a' is of type set"),
        (lambda: {"a": np.array([1j])}, "complex128"),
        (lambda: 10**400, "OverflowError"),
        (looped, "nested"),
        (lambda: {"a": "x" * limits.EVALUATOR_OUTPUT_BYTES}, "more than 16 MiB"),
        (lambda: {"a": np.broadcast_to(0.0, 10**12)}, "MiB"),
    ],
)
def test_a_bad_reply_costs_one_candidate(evaluator, reply, words):
    outcomes = call(evaluator(callable=lambda x: reply() if x == 2 else x), [1, 2, 3])
    assert summary(outcomes) == [1, "error", 3] and words in outcomes[1].cause


def test_more_rows_and_bytes_than_one_request_holds(evaluator):
    outcomes = call(evaluator("f = lambda x: {'value': x, 'bulk': np.full(300, x)}"), range(3000))
    assert summary(outcomes) == [outcome.outputs["bulk"][-1] for outcome in outcomes] == list(range(3000))


def test_a_batch_is_one_call(evaluator):
    source = "f = lambda r, v, n, c, seed: {'value': v.sum(axis=1) + n + seed, 'c': c, 'size': [len(r)] * len(r)}"
    outcomes = call(evaluator(source, variables=MIXED, batch=True), [[0, 1, 1, 3, 0], [0, 0, 1, 4, 1]])
    assert [outcome.outputs for outcome in outcomes] == [
        {"value": 105, "c": "al", "size": 2},
        {"value": 106, "c": "ti", "size": 2},
    ]


def test_a_failed_batch_is_tried_singly(evaluator):
    source = """
        def f(x):
            if 2 in x: os._exit(1)
            if 3 in x: time.sleep(60)
            if 4 in x: raise ValueError
            return x
    """
    batch = evaluator(source, batch=True, timeout=0.7)
    outcomes = batch.evaluate(np.arange(1.0, 6)[:, None], np.arange(5))
    assert summary(map(outcomes.row, range(5))) == [1, "crash", "timeout", "error", 5]


@pytest.mark.parametrize("model", [lambda x: x.sum(), lambda x: {"a": np.zeros(7)}, lambda x: {"a": x, "b": "ok"}])
def test_a_batch_needs_a_leading_axis(evaluator, model):
    assert all("leading axis" in outcome.cause for outcome in call(evaluator(callable=model, batch=True), [1, 2]))


def test_a_match_gets_two_tables(evaluator):
    match = evaluator("f = lambda a, b, seed: 10 * a['x'] + b['x'] + seed", type="match")
    assert summary(call(match, [[1, 2], [3, 4]])) == [112, 135]


@pytest.mark.parametrize("function", ["model", "model.f", "model.py:f", "a/model:f", "model:", ":f", "model:f()"])
def test_a_malformed_function_is_refused(evaluator, function):
    with pytest.raises(JobError, match=r'evaluator.function: should be "module:name"'):
        evaluator(function=function)


def test_a_variable_named_seed_is_refused(evaluator):
    with pytest.raises(JobError, match=r"variables\.seed"):
        evaluator(variables={"seed": {"type": "bit"}})
