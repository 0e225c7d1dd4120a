"""The cache of compiled kernels, on a copy of the package that holds a few tiny ones."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import islands
from islands.kernels import folder

PACKAGE = Path(islands.__file__).parent
MODULES = {
    "codes.py": "from enum import IntEnum\nOp = IntEnum('Op', 'tan arctan')\n",
    "middle.py": "from islands.codes import Op\nTAN = int(Op.tan)\n",
    "unrelated.py": "",
    "machine.py": """
import math
from islands.kernels.decorators import kernel
from islands.middle import TAN

@kernel
def run(op, x):
    return math.tan(x) if op == TAN else math.atan(x)
""",
}
RUN = """
from islands.codes import Op
from islands.machine import run
print(round(run(int(Op.tan), 1.0), 4), "loaded" if run.stats.cache_hits else "compiled")
"""
COMPILED, LOADED = "1.5574 compiled", "1.5574 loaded"


@pytest.fixture
def site(tmp_path):
    package = tmp_path / "site" / "islands"
    shutil.copytree(PACKAGE / "kernels", package / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("__init__.py", "errors.py"):
        shutil.copy(PACKAGE / name, package)
    for name, source in MODULES.items():
        (package / name).write_text(source)
    return package.parent


def run(site, before="", **settings):
    environment = {"PYTHONPATH": str(site), "HOME": str(site.parent / "home")} | settings
    done = subprocess.run([sys.executable, "-BPc", before + RUN], env=environment, capture_output=True, text=True)
    assert not done.stderr
    return done.stdout.strip()


def test_the_key_is_the_content_of_what_a_kernel_imports(site, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run(site, **cache) == COMPILED
    moved = Path(shutil.copytree(site, tmp_path / "moved", copy_function=shutil.copy))
    (moved / "islands/unrelated.py").write_text("changed = True")
    assert run(moved, **cache) == LOADED
    assert run(site, NUMBA_BOUNDSCHECK="1", **cache) == COMPILED
    (site / "islands/codes.py").write_text(MODULES["codes.py"].replace("tan arctan", "arctan tan"))
    assert run(site, **cache) == COMPILED


def test_an_upgrade_under_a_running_process_leaves_no_stale_kernel(site, tmp_path):
    upgraded = MODULES["codes.py"].replace("tan arctan", "arctan tan")
    upgrade = f"import time, islands.codes as m; time.sleep(0.05); open(m.__file__, 'w').write({upgraded!r})"
    assert run(site, upgrade) == COMPILED
    assert run(site) == COMPILED
    assert run(site, HOME=str(tmp_path / "another")) == LOADED


def test_it_runs_with_nowhere_to_write_and_on_a_full_disk(site, tmp_path):
    no_space = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(site, no_space, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == COMPILED
    assert [path.parent.name for path in (tmp_path / "cache").rglob("*")] == ["cache"]  # no part of a file is left
    for path in (site / "islands/kernels/__pycache__", tmp_path / "home"):
        path.touch()  # a file in a folder's place stops even root
    assert run(site) == COMPILED


@pytest.fixture
def kept(tmp_path, monkeypatch):
    """The folder, holding one file. No other place can be used."""
    monkeypatch.setattr(folder.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(folder, "__file__", "/dev/null/folder.py")
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    folder.save("first", b"code")
    assert folder.load("first") == b"code"
    return next(tmp_path.iterdir())


@pytest.mark.parametrize("mode", [0o720, 0o702, 0o1777])
def test_nothing_is_loaded_from_a_folder_that_others_can_write(kept, mode):
    kept.chmod(mode)
    assert folder.load("first") is None


def test_nothing_is_loaded_from_the_folder_of_another_user(kept, monkeypatch):
    other = os.geteuid() + 1
    kept.rename(kept.with_name(f"islands-kernels-{other}"))
    monkeypatch.setattr(os, "geteuid", lambda: other)
    assert folder.load("first") is None


@pytest.mark.parametrize("length", [0, 4, 6])
def test_a_cut_file_is_compiled_again(kept, length):
    os.truncate(kept / "first", length)
    assert not folder.load("first")


def test_the_files_used_longest_ago_are_removed(kept, monkeypatch):
    for age, name in enumerate(["third", "second", "first"], 1):
        folder.save(name, b"code")
        os.utime(kept / name, (0, 1000 - age))
    folder.load("first")
    monkeypatch.setattr(folder, "LIMIT_BYTES", 16)
    folder._evict_once.cache_clear()
    folder.save("fourth", b"code")
    assert {path.name for path in kept.iterdir()} == {"first", "third", "fourth"}
