"""What the user's code is given and what it returns arrive unchanged, however and wherever it is called."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from itertools import combinations

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import islands
from islands.core.serialization import pack, unpack
from islands.errors import JobError, JobFailed
from islands.evaluators.base import Interrupted
from islands.evaluators.causes import in_one_line
from islands.evaluators.outcomes import Outcome, Outcomes
from tests.evaluators.calling import call, summary

UNIT = {"x": {"type": "real", "low": 0, "high": 1}}


@pytest.mark.parametrize("batch", [False, True])
def test_a_masked_maximum_is_a_nan_failure_and_never_the_best(batch):
    def model(x):
        field = np.ma.masked_invalid(np.where(np.less(x, 0.5), np.nan, x)[..., None] * [1, 1])
        return field.max(axis=-1)

    job = {"variables": UNIT, "evaluator": {"function": model, "batch": batch}, "algorithm": "ga"}
    result = islands.run(job, seed=1, stop={"evaluations": 40})
    assert result["failures"]["nan"] > 0 and result["best"]["variables"]["x"] >= 0.5


def test_nothing_under_a_mask_is_read(evaluator):
    reply = {
        "whole": np.ma.array([1, -999], mask=[0, 1]),
        "listed": [1.0, np.ma.masked],
        "text": np.ma.array(["a", "b"], mask=[0, 1]),
    }
    outputs = call(evaluator(callable=lambda x: reply), [1])[0].outputs
    np.testing.assert_equal([outputs["whole"], outputs["listed"]], [[1, np.nan]] * 2)
    assert outputs["text"] == ["a", None]


REPLIES = [1, 2**60 + 1, 2**63 + 1, -1, 0.5, True, np.array([1, 2**60 + 1]), np.array([0.5, 1.0])]


@pytest.mark.parametrize("way", ["bare", "named", "batch", "stored"])
def test_an_output_has_one_type_and_value_whatever_it_is_grouped_with(evaluator, way):
    model = {"bare": lambda x: REPLIES[x], "batch": lambda x: {"value": [REPLIES[n] for n in x]}}
    opened = evaluator(callable=model.get(way, lambda x: {"value": REPLIES[x]}), batch=way == "batch")
    for pair in combinations(range(len(REPLIES)), 2):
        rows = call(opened, pair)
        if way == "stored":
            rows = map(unpack(pack(Outcomes.of([*rows, Outcome({}, failure="error")][: 2 + pair[0] % 2]))).row, (0, 1))
        assert [repr(row.outputs["value"]) for row in rows] == [repr(REPLIES[n]) for n in pair]


THREADS = "max(pool['num_threads'] for pool in __import__('threadpoolctl').threadpool_info())"


@pytest.mark.parametrize("cpus", [1, 2])
@pytest.mark.parametrize("kind", ["python", "command", "callable", "fork"])
def test_every_kind_of_evaluator_gets_the_threads_that_it_would_on_a_worker(evaluator, monkeypatch, kind, cpus):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("BLAS takes no more threads than there are cores")
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(name, str(3 - cpus))
    table = {"command": {"argv": [sys.executable, "-c", f"import numpy; print({THREADS})"]}, "python": {}}.get(
        kind, {"callable": lambda x: eval(THREADS), "timeout": 60 if kind == "fork" else None}
    )
    with threadpool_limits(3 - cpus):
        opened = evaluator(f"f = lambda x: {THREADS}", resources={"cpus": cpus}, **table)
        assert summary(call(opened, [1])) == [cpus]
        assert {pool["num_threads"] for pool in threadpool_info()} == {3 - cpus}


def command_job(argv, **more):
    variables = {"n": {"type": "int", "low": 3, "high": 4}}
    evaluator = {"type": "command", "argv": argv, "templates": list(more.get("files", {}))[:1]}
    return {"variables": variables, "evaluator": evaluator, "minimize": "n", "stop": {"evaluations": 2}} | more


def test_fields_may_be_constants_tables_and_formulas_of_define():
    define = {"Rload": 4700, "gain": 2.0, "taps": [[1, 2], [3, 4]], "table": {"file": "t.csv"}}
    define |= {"half": "n / 2", "cells": "2 * n", "ramp": "n * table", "turn": "2 * pi", "cost": "price * n"}
    deck = '{"line": "{Rload} {gain} {taps[1]} {taps:d} {table} {half} {cells:d} {ramp} {turn:.2f} {{cost}} {other}"}'
    argv = ["sh", "-c", f'test "$0 $(cat)" = {json.dumps("4700 " + json.dumps({"n": 3}))} && cat deck', "{Rload}"]
    result = islands.run(
        command_job(argv, define=define, files={"deck": deck, "t.csv": "1\n2.5\n"}, initial=[{"n": 3}])
    )
    assert result["best"]["outputs"]["line"] == "4700 2.0 [3, 4] 1 2 3 4 [1, 2.5] 1.5 6 [3, 7.5] 6.28 {cost} {other}"


@pytest.mark.parametrize(("field", "words"), [("{cost}", "defined by outputs"), ("{R:d}", "does not suit")])
def test_a_field_that_define_cannot_fill_is_refused(field, words):
    with pytest.raises(JobError, match=words):
        islands.run(command_job(["echo", field], define={"R": 0.5, "twice": "2 * price", "cost": "twice * n"}))


HELPED = """
def f(x):
    statuses = []
    for leave in (sys.exit, lambda: sys.exit(3), lambda: 1 / 0, lambda: None):
        if not (helper := os.fork()):
            return leave()
        statuses.append(os.waitstatus_to_exitcode(os.waitpid(helper, 0)[1]))
    return {"value": x, "statuses": [statuses] * len(x) if np.ndim(x) else statuses}
"""


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("plain", [False, True])
def test_a_forked_helper_ends_with_its_own_status_and_does_no_harm(evaluator, plain, batch):
    names = {"os": os, "sys": sys, "np": np}
    exec(HELPED, names)
    source = "os.fork() and os.wait() or sys.exit()\n" + HELPED
    outcomes = call(evaluator(source, callable=names["f"] if plain else None, batch=batch), [1, 2, 3])
    assert summary(outcomes) == [1, 2, 3]
    assert all(outcome.outputs["statuses"].tolist() == [0, 3, 1, 0] for outcome in outcomes)


def test_the_real_cause_comes_before_what_a_command_printed(evaluator):
    argv = ["sh", "-c", "echo 'reading deck\nnote: default mesh' >&2; echo 'drag = 3'"]
    line = in_one_line(call(evaluator(argv=argv), [1])[0].cause)
    assert line.startswith("the last line of standard output should be") and line.endswith("note: default mesh")
    assert in_one_line(call(evaluator(callable=lambda x: {}["k"]), [1])[0].cause) == "KeyError: 'k'"


@pytest.mark.parametrize(
    ("name", "start", "table"),
    [
        ("run", "#!/bin/sh\r\n", {"argv": ["run"]}),
        ("run", "\ufeff#!/usr/bin/env sh\r\n", {"argv": ["./run"], "templates": ["run"]}),
        ("run.sh", "", {"argv": ["sh", "run.sh"]}),
    ],
)
def test_a_script_saved_on_windows_runs_and_data_keeps_its_line_ends(evaluator, name, start, table):
    files = {name: start + "if true; then\r\nwc -c < data\r\nfi\r\n", "data": "a\r\n"}
    assert summary(call(evaluator(files=files, **table), [1, 2])) == [3, 3]


@pytest.mark.parametrize(
    ("text", "words"),
    [("#!/bin/sh\r\n", "Windows line ends"), ("#!/no/perl\n", "'/no/perl', which is not"), ("echo 1\n", "#!/bin/sh")],
)
def test_an_installed_script_that_cannot_start_says_why(evaluator, tmp_path, text, words):
    (tmp_path / "solver").write_bytes(text.encode())
    (tmp_path / "solver").chmod(0o755)
    with pytest.raises(JobFailed, match=words):
        call(evaluator(argv=["solver"], environment={"PATH": str(tmp_path)}), [1])


def spin():
    while True:
        pass


def swallow_once():
    try:
        time.sleep(200)
    except BaseException:
        time.sleep(200)


def convert():
    try:
        time.sleep(200)
    except BaseException as error:
        raise RuntimeError from error


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "hang", [spin, swallow_once, convert, lambda: threading.Event().wait(), lambda: os.system("sleep 200; sleep 200")]
)
def test_an_interrupt_ends_a_plain_callable_that_hangs_and_nothing_else(evaluator, hang):
    opened = evaluator(callable=lambda x: threading.Timer(0.05, opened.interrupt).start() or hang())
    handler = signal.getsignal(signal.SIGURG)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        time.sleep(0.03)
        with pytest.raises(Interrupted):
            call(opened, [1])
        assert bystander.poll() is None
    opened.close()
    assert signal.getsignal(signal.SIGURG) == handler
