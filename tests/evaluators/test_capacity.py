"""The cores and memory on offer, under control groups that the tests write themselves."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from islands.evaluators import memory
from islands.processes import capacity
from tests.evaluators.calling import call, soon, summary

MIB = 2**20


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    def write(membership, files):
        for name, text in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(capacity, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(capacity, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    return write


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/job/step", {"job/cpu.max": "350000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": 200000, "cpu/cpu.cfs_period_us": 100000}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 8),
    ],
)
def test_cores_follow_the_affinity_and_every_quota_above(cgroups, membership, files, cores):
    cgroups(membership, files)
    assert capacity.usable_cores() == cores


@pytest.mark.parametrize(
    ("membership", "limit", "usage", "prefix"),
    [
        ("0::/job/step", "job/memory.max", "job/memory.current", ""),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes", "memory/job/memory.usage_in_bytes", "total_"),
    ],
)
def test_memory_follows_the_tightest_limit_and_cached_files_are_free(cgroups, membership, limit, usage, prefix):
    statistics = f"{prefix}active_file {MIB}\n{prefix}inactive_file {2 * MIB}"
    cgroups(membership, {limit: 10 * MIB, usage: 9 * MIB, os.path.dirname(limit) + "/memory.stat": statistics})
    assert capacity.usable_memory()[:2] == (4 * MIB, 10 * MIB)


GREEDY = """
    def f(x):
        held = [b"x" * 2**20 for _ in range(x)]
        open(f"{os.environ['MARKS']}/{x}", "w").close()
        while x > 1 and not os.path.exists(f"{os.environ['MARKS']}/done"):
            time.sleep(0.01)
        return int(open("/proc/self/oom_score_adj").read())
"""


def test_a_call_that_takes_the_memory_costs_itself_and_not_its_neighbour(evaluator, monkeypatch, tmp_path):
    def small_machine():
        children = []
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                children.append(child.as_dict(["environ", "memory_info"]))
        usages = [child["memory_info"] for child in children if (child["environ"] or {}).get("MARKS") == str(tmp_path)]
        return capacity.Memory(
            max(400 * MIB - sum(usage.rss - usage.shared for usage in usages if usage), 0), 400 * MIB, 0
        )

    monkeypatch.setattr(memory, "usable_memory", small_machine)
    monkeypatch.setenv("MARKS", str(tmp_path))
    modest, greedy = evaluator(GREEDY, retries=0), evaluator(GREEDY, timeout=60)
    with ThreadPoolExecutor(1) as pool:
        beside = pool.submit(call, modest, [30])
        soon((tmp_path / "30").exists)
        outcomes = call(greedy, [1, 360, 1])
        (tmp_path / "done").touch()
        assert summary(beside.result()) == [1000]  # which also makes it the kernel's first choice
    assert summary(outcomes) == [1000, "crash", 1000] and "memory" in outcomes[1].cause
