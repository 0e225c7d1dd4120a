import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from importlib.metadata import version

import pytest

from service.cli import app, main
from service.cli.runs import KeptRun
from tests.servers import ISLANDS, eventually, free_port

X = {"x": {"type": "real", "low": 0, "high": 1, "size": 2}}
SPHERE = {"variables": X, "minimize": "sum(x^2)", "algorithm": "ga", "islands": {"count": 2, "size": 8}, "seed": 1}
SPHERE |= {"stop": {"generations": 20}}
VERBS = [command.name for command in app.registered_commands]


def with_model(body, **more):
    evaluator = {"type": "python", "function": "model:f"}
    files = {"model.py": f"import pathlib, time\ndef f(x):\n    {body}\n"}
    return SPHERE | {"files": files, "evaluator": evaluator, "minimize": "value"} | more


@pytest.fixture
def islands(service, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, checks its exit code, and gives what it printed. A dict stands for a job file."""
    monkeypatch.chdir(tmp_path)
    for name, value in {"ISLANDS_URL": service.url, "ISLANDS_TOKEN": service.token, "XDG_DATA_HOME": tmp_path}.items():
        monkeypatch.setenv(name, str(value))

    def call(*arguments, code=0):
        for job in (argument for argument in arguments if isinstance(argument, dict)):
            (tmp_path / "job.json").write_text(json.dumps(job))
        monkeypatch.setattr(
            sys, "argv", ["islands", *("job.json" if isinstance(a, dict) else str(a) for a in arguments)]
        )
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capsys.readouterr()
        assert ending.value.code == code, printed
        return printed

    return call


@pytest.mark.parametrize("verb", VERBS)
def test_help_shows_an_example(islands, verb):
    assert re.search(rf"Example: .*islands {verb}\b", islands(verb, "--help").out)


def test_the_life_of_a_job(islands, service):
    id = islands("submit", SPHERE, "--seed", 5).out.strip()
    result = json.loads(islands("result", id, "--wait", "--json").out)
    assert result["best"] == json.loads(islands("run", SPHERE | {"seed": 5}, "--json").out)["best"]
    assert "succeeded (stop: generations)" in islands("status", id).out
    assert "generation 30" in islands("resume", id, "--generations", 30, "--wait").out
    islands("resume", id, "--generations", 10**9)
    assert "cancel it first" in islands("delete", id, code=1).err
    assert json.loads(islands("cancel", id, "--json").out)["state"] == "cancelled"
    islands("result", id, "--wait", code=4)
    assert id in islands("list", "--state", "cancelled").out
    assert len(islands("result", id, "--csv", "population").out.splitlines()) == 17
    islands("delete", id)
    assert id not in [job["id"] for job in json.loads(islands("list", "--json").out)]
    assert "no job" in islands("status", id, code=1).err


def test_a_running_job_can_be_changed(islands, service):
    job = with_model("time.sleep(0.2); return float(x @ x)", parallelism=1, stop={"evaluations": 10**6})
    id = islands("submit", job).out.strip()
    try:
        assert ", repeatable" in islands("set", id, "--name", "wing", "--priority", -2).out
        eventually(lambda: "1 running" in islands("status", id).out)
        assert "not repeatable" in islands("set", id, "--parallelism", 3).out
        eventually(lambda: "3 running" in islands("status", id).out)
        spec = json.loads(islands("set", id, "--parallelism", "auto", "--json").out)["spec"]
        assert (spec["name"], spec["priority"], spec["parallelism"]) == ("wing", -2, "auto")
        assert "auto" in islands("set", id, "--parallelism", "lots", code=2).err
        assert "--priority" in islands("set", id, code=2).err
        refusal = service.http.patch(f"/v1/jobs/{id}", json={"seed": 2})
        assert (refusal.status_code, refusal.json()["error"]["field"]) == (422, "seed")
    finally:
        islands("cancel", id)


def test_a_status_shows_its_notes(islands):
    id = json.loads(islands("run", SPHERE | {"stop": {"generations": 3}}, "--json").out)["id"]
    [remark] = json.loads(islands("status", id, "--json").out)["notes"]
    assert f"note: {remark}" in islands("status", id).out


def test_commands_about_the_service(islands, service):
    assert "of 3 workers" in islands("workers").out
    assert islands("token").out == service.token + "\n"
    assert islands("dashboard").out.startswith(f"{service.url}/#code=")


def test_bad_input_gets_a_message_and_its_own_exit_code(islands, monkeypatch):
    assert "minimise: unknown key" in islands("run", SPHERE | {"minimise": "x"}, code=2).err
    assert "no job file" in islands("run", "absent.toml", code=2).err
    assert "picture format" in islands("run", SPHERE, "--plot", "a.docx", code=2).err
    assert "abaqus=8" in islands("serve", "--limit", "abaqus", code=2).err
    assert "ZeroDivisionError" in islands("run", with_model("1 / 0"), code=1).out
    assert "islands serve" in islands("list", "--url", f"127.0.0.1:{free_port()}", code=3).err
    monkeypatch.setenv("ISLANDS_TOKEN", "wrong")
    assert "refused the token" in islands("list", code=3).err


def test_users_text_is_never_markup_or_an_escape(islands):
    text = "[/bold] :smile: \x1b[2J"
    job = with_model(f"assert x[0] < 0.7, {text!r}; return {{'value': x[0], {text!r}: {text!r}}}", name=text)
    shown = islands("run", job | {"constraints": ["value >= 2"], "stop": {"generations": 2}}).out
    assert "Nothing feasible was found" in shown
    assert shown.count(r"[/bold] :smile: \x1b[2J") >= 4
    assert r"[/bold] :smile: \x1b[2J" in islands("list").out


def test_a_table_is_text_in_a_terminal_and_exact_in_a_file(islands, monkeypatch):
    text = "a\x1b]0;title\x07\x9b2J\rb"
    job = with_model(f"return {{'value': x[0], {text!r}: {text!r}}}", stop={"evaluations": 1})
    id = json.loads(islands("run", job, "--json").out)["id"]
    assert islands("result", id, "--csv", "evaluations").out.count(text) == 2
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = islands("result", id, "--csv", "evaluations").out
    assert shown.count(r"a\x1b]0;title\x07\x9b2J\rb") == 2
    assert shown.replace("\n", "").isprintable()


def test_the_version(islands):
    assert islands("--version").out == f"islands {version('islands')}\n"


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (SPHERE | {"name": "$x^$"}, "best so far"),
        (SPHERE | {"runs": 3}, "median run"),
        (SPHERE | {"minimize": {"a": "x[0]", "b": "x[1]", "$c_": "-sum(x)"}, "algorithm": "auto"}, "$c_"),
        ({"files": {"p": "x,y\n0,0\n1,1\n0,1\n1,0\n2,0\n"}, "problem": {"type": "tsp", "file": "p"}}, "5 stops"),
        (
            {
                "files": {"d": "x,y\n" + "".join(f"{x},{2 * x}\n" for x in range(20))},
                "problem": {"type": "regression", "file": "d", "target": "y"},
                "stop": {"evaluations": 20},
            },
            "y by the formula",
        ),
    ],
    ids=["convergence", "band", "front", "tour", "fit"],
)
def test_the_plot_suits_the_job(islands, tmp_path, job, words):
    islands("run", job, "--plot", "picture.svg")
    assert words in (tmp_path / "picture.svg").read_text()


def test_plot_takes_a_kind_and_names_its_file(islands, tmp_path):
    id = json.loads(islands("run", SPHERE, "--json").out)["id"]
    assert (tmp_path / islands("plot", id).out.strip()).read_bytes().startswith(b"\x89PNG")
    assert "use one of: convergence" in islands("plot", id, "--kind", "tour", code=2).err


def test_compare_tells_the_better_job(islands):
    def run(**changes):
        return json.loads(islands("run", SPHERE | {"runs": 8} | changes, "--json").out)["id"]

    short, long = run(stop={"generations": 0}), run(stop={"generations": 60})
    assert f"{long} is better" in islands("compare", short, long).out
    assert json.loads(islands("compare", long, long, "--json").out)["better"] is None
    assert "runs = 30" in islands("compare", long, run(runs=1), code=2).err
    assert "different objectives" in islands("compare", long, run(minimize="sum(x)"), code=2).err
    two = {"minimize": {"a": "x[0]", "b": "1 - x[0] + x[1]"}, "algorithm": "nsga2"}
    short, long = run(**two, stop={"generations": 0}), run(**two, stop={"generations": 20})
    shown = islands("compare", short, long).out
    assert "maximize hypervolume" in shown and f"{long} is better" in shown


@pytest.mark.parametrize("arguments", [["--help"], ["status"]])
def test_quick_commands_import_nothing_heavy(islands, arguments):
    islands("run", SPHERE)
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = subprocess.run([*ISLANDS, *arguments], env=environment, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"\| +(\w+)", imports))
    assert "typer" in loaded
    assert not loaded & {"ray", "numba", "numpy", "scipy", "fastapi", "matplotlib"}


def test_a_user_with_no_home_to_write_to_has_runs_too(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "/dev/null/home")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    KeptRun.create()
    [folder] = tmp_path.glob("islands-runs-*/*")
    (folder / "abc.job").write_text('{"state": "failed"}')
    assert KeptRun.find("abc").status() == {"state": "failed"}


def test_a_run_without_a_service_is_kept_and_found(islands, tmp_path, monkeypatch):
    calls, gate = tmp_path / "calls", tmp_path / "gate"
    wait = f"pathlib.Path({str(calls)!r}).stat().st_size > 20 and pathlib.Path({str(gate)!r}).exists()"
    job = with_model(
        f"time.sleep(0.02); print(file=open({str(calls)!r}, 'a'))\n    while {wait}: time.sleep(0.02)\n"
        "    return float(x @ x)",
        stop={"evaluations": 60},
        variables={"x": X["x"] | {"size": 100}},
    )
    straight = json.loads(islands("run", job, "--json").out)
    calls.write_text("")
    gate.touch()
    command = [*ISLANDS, "run", "job.json", "--workers", "1"]
    alone = {name: value for name, value in os.environ.items() if name != "ISLANDS_URL"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=alone, process_group=0, **pipes) as run:
        try:
            eventually(lambda: len(calls.read_text()) > 20)
            running, earlier = json.loads(islands("list", "--json", "--limit", 2).out)
            id = running["id"]
            assert (running["state"], earlier["id"]) == ("running", straight["id"])
            assert json.loads(islands("list", "--json", "--limit", 1, "--offset", 1).out) == [earlier]
            assert f"{id}: running" in islands("status").out
            assert "cancel it first" in islands("delete", id, code=1).err
        finally:
            os.killpg(run.pid, signal.SIGINT)
        out, err = run.communicate()
    assert run.returncode == 130, err
    assert "100 in all" in out and f"islands result {id} --json" in err

    gate.unlink()
    monkeypatch.delenv("ISLANDS_URL")
    advice = re.search(r"Go on with: islands (.*)", err)[1].split()
    resumed = json.loads(islands(*advice, "--json", "--workers", 2).out)
    assert resumed["best"] == straight["best"]
    assert len(islands("result", id, "--csv", "evaluations").out.splitlines()) == resumed["calls"] + 1
    islands("delete", id)
    assert list((tmp_path / "islands/runs").iterdir()) == []
