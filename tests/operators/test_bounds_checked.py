"""Numba does not check indices unless told to before it starts."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import sys, numpy, pytest
from islands.operators.crossover.pairs import copy_row
with pytest.raises(IndexError):
    copy_row(numpy.zeros((2, 1))[:1], 1, numpy.zeros((1, 1)), 0)
sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", sys.argv[1]]))
"""


@pytest.mark.timeout(900)
def test_contracts_hold_with_bounds_checking(pytestconfig):

    finished = subprocess.run(
        [sys.executable, "-c", SCRIPT, Path(__file__).with_name("test_contracts.py")],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
