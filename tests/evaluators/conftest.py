from textwrap import dedent

import pytest

from islands.evaluators.launch import open_evaluator
from tests.evaluators.calling import checked


@pytest.fixture
def evaluator(tmp_path):
    """Opens an evaluator, by default of `f` in `source`, and closes it after the test."""
    opened = []

    def make(source="", files=None, variables=None, environment=None, callable=None, **table):
        folder = tmp_path / f"files{len(opened)}"
        files = {"model.py": "import os, sys, time\nimport numpy as np\n" + dedent(source)} | (files or {})
        table = ({"type": "command"} if "argv" in table else {"type": "python", "function": "model:f"}) | table
        spec, space = checked(folder, table, files, variables)
        opened.append(open_evaluator(spec, space, folder, environment or {}, callable))
        return opened[-1]

    yield make
    for each in opened:
        each.close()
