"""Lets scripts that were saved on Windows run, and says why a program does not start."""

import errno
import os
import shutil
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

_SHELL_SUFFIXES = (".sh", ".bash", ".zsh", ".ksh", ".csh")


def is_windows_script(path: Path) -> bool:
    """Data files are left alone: their line ends may matter."""
    line = _first_line(path)
    is_script = line.removeprefix(BOM_UTF8).startswith(b"#!") or path.suffix in _SHELL_SUFFIXES
    return is_script and (line.endswith(b"\r\n") or line.startswith(BOM_UTF8))


def read_for_unix(path: Path) -> bytes:
    content = path.read_bytes()
    return content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n") if is_windows_script(path) else content


def explain_start(program: str, folder: Path, error: OSError) -> str:
    """The system says "No such file" of a script whose interpreter is what it cannot find."""
    with suppress(OSError):
        path = folder / (program if os.sep in program else shutil.which(program) or program)
        line = _first_line(path)
        if is_windows_script(path):
            return "it has Windows line ends; convert it, as with dos2unix, or list it in `files`"
        if error.errno == errno.ENOENT and line.startswith(b"#!"):
            return f"its first line names {line[2:].strip().decode(errors='replace')!r}, which is not installed"
        if error.errno == errno.ENOEXEC:
            return "it is not a program for this machine; a script needs a first line such as #!/bin/sh"
    if error.errno == errno.ENOENT:
        advice = "give each argument its own entry in `argv`" if " " in program else "list it in `files`, or install it"
        return f"{error.strerror}; {advice}"
    return str(error.strerror)


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(4096)
