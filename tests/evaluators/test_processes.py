"""Crashes, hangs, and the end of every process."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from islands.evaluators.base import Interrupted
from islands.evaluators.launch import open_evaluator
from tests.evaluators.calling import call, checked, soon, summary

TROUBLE = """
    import ctypes
    def f(x):
        with open(os.environ["LOG"], "a") as log: print(x, file=log)
        if x == 2: ctypes.string_at(0)
        if x == 4: ctypes.PyDLL(None).sleep(60)  # holds the interpreter's lock
        if x == 6: print("last words"); os._exit(3)
        if x == 8: os.killpg(0, 9)
        return x
"""
# Leaves an orphan in a session of its own, notes the processes and the folder, and hangs.
ESCAPING = "setsid sh -c 'sleep 300 & echo $! $0 $PWD > $LOG.part' $$; mv $LOG.part $LOG; exec sleep 300"
SPAWNING = f"def f(x): return os.system({ESCAPING!r}) if x else 0"


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    return tmp_path / "log"


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def escapers(log):
    soon(log.exists)
    return [int(pid) for pid in log.read_text().split()[:2]]


def test_a_crash_or_a_hang_costs_only_its_own_candidate(evaluator, log):
    outcomes = call(evaluator(TROUBLE, timeout=0.7), range(1, 10))
    assert summary(outcomes) == [1, "crash", 3, "timeout", 5, "crash", 7, "crash", 9]
    assert "".join(log.read_text().split()) == "122345667889"
    assert "SIGSEGV" in outcomes[1].cause and "model.py" in outcomes[1].cause
    assert "islands/evaluators" not in outcomes[1].cause
    assert "0.7 s" in outcomes[3].cause and outcomes[3].seconds >= 0.7
    assert "status 3" in outcomes[5].cause and "last words" in outcomes[5].cause
    assert "SIGKILL" in outcomes[7].cause


def test_errors_and_crashes_share_the_retries(evaluator, log):
    source = """
        def f(x):
            with open(os.environ["LOG"], "a") as log: log.write("."); tries = log.tell()
            return x if tries > 4 else 1 / 0 if tries % 2 else os._exit(1)
    """
    assert summary(call(evaluator(source, retries=2), [1, 2])) == ["error", 2]
    assert log.read_text() == "....."


@pytest.mark.parametrize("generations_up", [0, 1, 2])
def test_a_process_lost_between_calls_spends_no_retry(evaluator, generations_up):
    opened = evaluator("f = lambda x: os.getpid()", retries=0)
    runner = psutil.Process(int(*summary(call(opened, [1]))))
    family = [runner, *runner.parents()[:2]]
    family[generations_up].kill()
    soon(lambda: not alive(family[min(generations_up, 2)].pid) and (generations_up == 2 or not alive(runner.pid)))
    assert call(opened, [1])[0].failure is None
    opened.close()
    soon(lambda: not any(alive(process.pid) for process in family))


@pytest.mark.parametrize("kind", ["python", "command", "callable"])
def test_a_timeout_ends_the_whole_tree(evaluator, log, kind):
    table = {"python": {}, "command": {"argv": ["sh", "-c", ESCAPING]}}.get(kind)
    table = {"callable": lambda x: os.system(ESCAPING)} if table is None else table
    assert summary(call(evaluator(SPAWNING, timeout=1, **table), [1])) == ["timeout"]
    assert not any(map(alive, escapers(log)))


@pytest.mark.parametrize("method", ["interrupt", "close"])
def test_another_thread_can_end_the_whole_tree(evaluator, log, method):
    opened = evaluator(SPAWNING)
    with ThreadPoolExecutor(1) as pool:  # the thread that starts the child ends, and the child must not
        assert summary(pool.submit(call, opened, [0]).result()) == [0]
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(call, opened, [1])
        pids = escapers(log)
        getattr(opened, method)()
        assert isinstance(running.exception(), Interrupted)
    assert not any(map(alive, pids))
    with pytest.raises(Interrupted):
        call(opened, [0])


@pytest.mark.parametrize("with_children", [False, True])
def test_the_tree_and_its_folder_go_with_a_killed_owner(tmp_path, log, with_children):
    script = f"""if True:
        from pathlib import Path
        from islands.evaluators.launch import open_evaluator
        from tests.evaluators.calling import call, checked
        folder = Path({str(tmp_path / "files")!r})
        table = {{"type": "command", "argv": ["sh", "-c", {ESCAPING!r}]}}
        call(open_evaluator(*checked(folder, table, {{}}), folder), [1])
    """
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2]) as owner:
        try:
            pids = escapers(log) + [child.pid for child in psutil.Process(owner.pid).children(recursive=True)]
            for child in psutil.Process(owner.pid).children() if with_children else []:
                child.kill()
        finally:
            owner.kill()
    soon(lambda: not any(map(alive, pids)))
    assert not Path(log.read_text().split()[2]).parent.exists()


def test_closing_flushes_the_users_files_and_leaks_nothing(tmp_path, log):
    source = f"log = open({str(log)!r}, 'w')\nf = lambda x: log.write('a')"
    parts = checked(tmp_path / "files", {"type": "python", "function": "model:f"}, {"model.py": source})
    me = psutil.Process()
    files, children = me.num_fds(), me.children()
    with closing(open_evaluator(*parts, tmp_path / "files")) as opened:
        call(opened, [1, 2])
    del opened
    assert log.read_text() == "aa"
    assert me.num_fds() <= files and set(me.children()) <= set(children)
