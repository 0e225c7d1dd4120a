"""Small jobs that several test modules start from."""

import json

REALS = {"x": {"type": "real", "low": -5, "high": 5, "size": 4}}
SPHERE = {"variables": REALS, "minimize": "sum((x - 1)**2)", "seed": 5}
SMALL_ISLANDS = {"algorithm": "ga", "islands": {"count": 4, "size": 6, "interval": 2}}
PLAIN_CALLS = "def f(x): return float(((x - 1) ** 2).sum())"  # scores as `logging_job` does, without the wait
ANSWER = ("state", "stop_reason", "generation", "evaluations", "failures", "causes", "best", "front", "runs")


def answer(result):
    """The parts of a result that promise 1 covers."""
    return {key: result[key] for key in ANSWER}


def python_job(source, **evaluator):
    """A job whose evaluator is the function `f` in this source."""
    return {
        "variables": REALS,
        "minimize": "value",
        "seed": 5,
        "files": {"model.py": source},
        "evaluator": {"type": "python", "function": "model:f", **evaluator},
    }


def logging_job(log, seconds, **evaluator):
    """Each call sleeps, and then appends its start, its end and its variables to the file `log`."""
    source = f"""
import json, random, time
def f(x):
    began = time.time()
    time.sleep({seconds})
    with open({str(log)!r}, "a") as file:
        file.write(json.dumps([began, time.time(), x.tolist()]) + "\\n")
    return float(((x - 1) ** 2).sum())
"""
    return python_job(source, **evaluator)


def logged(log):
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def most_at_once(calls):
    return max(sum(other[0] <= call[0] < other[1] for other in calls) for call in calls)


GATED = """
import os, time
def f(x):
    with open({folder!r} + "/started", "a") as started:
        started.write(".")
    while not os.path.exists({folder!r} + "/open"):
        time.sleep(0.02)
    return {{"value": float(x @ x), "bulk": "x" * 5_000_000}}  # too large to travel inside the reply
"""


def gated_job(folder):
    """Its calls note their start, and end once the file `open` exists."""
    return python_job(GATED.format(folder=str(folder))) | {"algorithm": "ga", "stop": {"evaluations": 50}}


def started(folder):
    return len((folder / "started").read_text()) if (folder / "started").exists() else 0
