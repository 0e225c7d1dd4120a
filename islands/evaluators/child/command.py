"""Runs a program for one candidate."""

import errno
import json
import os
import subprocess
import tempfile
from pathlib import Path
from threading import Thread
from typing import IO, Any

import numpy as np

from islands.core import limits
from islands.evaluators.causes import TAIL_BYTES, CallFailed, describe_exit, too_large, with_tail
from islands.evaluators.child.functions import Call, Columns
from islands.evaluators.child.scripts import explain_start, read_for_unix
from islands.evaluators.child.workspace import Workspace
from islands.evaluators.template import Template
from islands.evaluators.wire import Setup
from islands.processes.tree import adopt_orphans, end_descendants

_UNUSABLE = (errno.ENOENT, errno.EACCES, errno.ENOEXEC)
_LINE_BYTES = limits.EVALUATOR_OUTPUT_BYTES


class CannotStart(Exception):
    """No candidate's call could work."""


class Command:
    """Its columns hold JSON data."""

    def __init__(self, setup: Setup, scratch: Path) -> None:
        spec, source, known = setup.spec, setup.folder, {*setup.names, *setup.defined, "seed"}
        self._variables = setup.names
        program, *arguments = spec["argv"]
        own = os.path.normpath(program)
        if not os.path.isabs(own) and os.path.isfile(source / own):
            program = f"./{own}"
        self._argv = [Template(argument, known) for argument in (program, *arguments)]
        self._templates = {name: Template(_read_template(source / name), known) for name in spec["templates"]}
        self._output: str | None = spec["output"]
        self._workspace = Workspace(source, scratch, runnable=[own])
        adopt_orphans()

    def calls(self, columns: Columns, seeds: np.ndarray) -> Call:
        ready = [self._workspace.fresh()]  # now, so that copying big files does not count against the timeout

        def call(row: int) -> Any:
            values = {"seed": int(seeds[row])} | {name: cells[row] for name, cells in columns.items()}
            return self._call(values, ready.pop() if ready else self._workspace.fresh())

        return call

    def _call(self, values: dict[str, Any], folder: Path) -> Any:
        variables = {name: values[name] for name in self._variables}
        for name, template in self._templates.items():
            (folder / name).write_bytes(template.fill(values).encode(errors="surrogateescape"))
        status, printed, complaints = self._run([argument.fill(values) for argument in self._argv], variables, folder)
        try:
            if status:
                raise CallFailed(f"the command {describe_exit(status)}", "crash" if status < 0 else "error")
            if self._output is None:
                return _parse(printed, "standard output")
            return _parse(_read_end(folder / self._output, self._output), self._output)
        except CallFailed as error:
            raise CallFailed(with_tail(str(error), complaints or (printed if status else b"")), error.failure) from None

    def _run(self, argv: list[str], variables: dict[str, Any], folder: Path) -> tuple[int, bytearray, bytearray]:
        with tempfile.TemporaryFile(dir=folder.parent) as given:  # unlike a pipe, it need not be read
            given.write(json.dumps(variables).encode() + b"\n")
            given.seek(0)
            pipe, environment = subprocess.PIPE, os.environ | {"PWD": str(folder)}
            try:
                process = subprocess.Popen(argv, stdin=given, stdout=pipe, stderr=pipe, cwd=folder, env=environment)
            except OSError as error:
                cause = f"{argv[0]!r} cannot be started: {explain_start(argv[0], folder, error)}"
                fixed = error.errno in _UNUSABLE and not self._argv[0].fields
                raise (CannotStart if fixed else CallFailed)(cause) from None
        printed, complaints = bytearray(), bytearray()
        readers = [
            Thread(target=_keep_end, args=(process.stdout, printed, _LINE_BYTES, False), daemon=True),
            Thread(target=_keep_end, args=(process.stderr, complaints, TAIL_BYTES, True), daemon=True),
        ]
        for reader in readers:
            reader.start()
        status = process.wait()
        end_descendants()  # which could hold the pipes open, or write into the next call's files
        for reader in readers:
            reader.join()
        return status, printed, complaints


def _read_template(path: Path) -> str:
    return read_for_unix(path).decode(errors="surrogateescape")


def _keep_end(pipe: IO[bytes], end: bytearray, size: int, relay: bool) -> None:
    """Reads to the end and keeps over `size` bytes. What is relayed reaches the owner even if the call times out."""
    with pipe:
        while chunk := os.read(pipe.fileno(), 2**16):
            end += chunk
            if len(end) > 3 * size:
                del end[: -2 * size]
            if relay:
                os.write(2, chunk)


def _read_end(path: Path, name: str) -> bytes:
    if not path.is_file():
        raise CallFailed(f"the command did not write {name}")
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2 * _LINE_BYTES, 0))
        return file.read()


def _parse(text: bytes | bytearray, source: str) -> Any:
    last = text.rstrip().rpartition(b"\n")[2].rpartition(b"\r")[2]
    if len(last) > _LINE_BYTES:
        raise too_large(_LINE_BYTES)
    line = last.decode("utf-8-sig", errors="replace").strip()
    try:
        return json.loads(line) if line.startswith("{") else float(line)
    except (ValueError, RecursionError):
        found = f"is {line[:200]!r}" if line else "is missing"
        raise CallFailed(f"the last line of {source} should be a number or a JSON object, but {found}") from None
