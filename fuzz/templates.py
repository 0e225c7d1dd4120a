"""Fuzzes the filling of templates: python -m fuzz.templates -max_total_time=60"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["islands.evaluators"]):
    from islands.errors import JobError
    from islands.evaluators.checks import check_evaluator
    from islands.evaluators.template import Template, read_template
    from islands.space import Space
    from islands.spec.evaluators import CommandSpec
    from islands.spec.job import Job

VARIABLES = {
    "x": {"type": "real", "low": 0, "high": 1},
    "v": {"type": "int", "low": 0, "high": 9, "size": 2},
    "c": {"type": "choice", "options": [1, "{x}"], "size": 2},
    "t": {"type": "tree"},
    "m": {"type": "machine"},
}
SPACE = Space(Job.model_validate({"variables": VARIABLES}).variables)
VALUES = {"x": 0.5, "v": [1, 2], "c": ["{x}", 1], "t": "x * x", "m": {"start": 0}, "seed": 7}
SPEC = CommandSpec.model_validate({"type": "command", "argv": ["solver"], "templates": ["deck"]})
# The regular expression gives the fuzzer no coverage to follow, so high bytes stand for pieces of fields.
PIECES = [
    b"{",
    b"}",
    b"{x",
    b"{v",
    b"{c",
    b"{t",
    b"{m",
    b"{seed",
    b"[0]",
    b"[2]",
    b":",
    b".3",
    b"9",
    b"f}",
    b"d}",
    b"+",
]


def try_one(data: bytes, path: Path) -> None:
    """A template is refused with a JobError, or else fills; and without a field it comes back byte for byte."""
    data = b"".join(PIECES[byte % len(PIECES)] if 128 <= byte < 224 else bytes([byte]) for byte in data)
    path.write_bytes(data)
    assert Template(read_template(path), ()).fill({}).encode(errors="surrogateescape") == data
    try:
        check_evaluator(SPEC, SPACE, {"deck": path})
    except JobError:
        return
    Template(read_template(path), VALUES).fill(VALUES).encode(errors="surrogateescape")


if __name__ == "__main__":
    with tempfile.NamedTemporaryFile() as deck:
        atheris.Setup(sys.argv, lambda data: try_one(data, Path(deck.name)))
        atheris.Fuzz()
