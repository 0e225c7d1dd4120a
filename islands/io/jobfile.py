"""Turns a job, as a user wrote it in a file or a dict, into JSON data and the local files that go with it."""

import json
import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from islands.core import limits
from islands.errors import JobError
from islands.io.text import read_text

JobSource = Mapping[str, Any] | str | Path


def load_job(job: JobSource, changes: Mapping[str, Any] = {}) -> tuple[dict[str, Any], dict[str, Path]]:
    """The job's data, and its local files by the name under which they reach the workers.

    `files` as a list names files and folders beside the job file (for a dict, in the current folder), and is taken out
    of the data. As a table it stays in. A callable evaluator is left as it is.

    `changes` replace the job's keys. Files that they list may also be in the current folder.
    """
    if isinstance(job, Mapping):
        data, folder = plain(job), Path.cwd()
    elif isinstance(job, str | os.PathLike):
        path = Path(job)
        if path.suffix.lower() not in (".toml", ".json"):
            raise JobError("", f"{str(job)[:200]!r} is not a job file; name one that ends in .toml or .json")
        if not os.path.exists(path):
            raise JobError("", f"there is no job file {str(job)!r}")
        data = parse_job(read_text(path, ""), path.suffix.lower() == ".json", path.name)
        folder = path.absolute().parent
    else:
        raise JobError("", f"a job is a dict or the path of a job file, not a {type(job).__name__}")
    data |= plain(changes)
    listed = data["files"] if "files" in changes and isinstance(data["files"], list) else []
    if not all(os.path.exists(folder / str(entry)) for entry in listed):
        folder = Path.cwd()
    if isinstance(data.get("files"), str):
        raise JobError("files", f"should be a list; write [{json.dumps(data['files'][:100])}]")
    files = _find_files(data.pop("files"), folder) if isinstance(data.get("files"), list) else {}
    return data, files


def parse_job(text: str, is_json: bool, source: str) -> dict[str, Any]:
    """The data in a job's text. `source` names it in messages."""
    try:
        data = json.loads(text, object_pairs_hook=_refuse_repeats) if is_json else tomllib.loads(text)
    except RecursionError:
        raise JobError("", f"{source} is nested too deeply") from None
    except ValueError as error:  # both parsers put the line in their message
        raise JobError("", f"{source} is not valid {'JSON' if is_json else 'TOML'}: {error}") from None
    if not isinstance(data, dict):
        raise JobError("", f"{source} should hold one table of keys, such as variables and minimize")
    return plain(data)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} appears twice in one table")
        table[key] = value
    return table


def plain(value: Any, path: tuple[object, ...] = ()) -> Any:
    """A copy of part of a job that holds only what strict JSON can."""
    if hasattr(value, "tolist") and not callable(value):  # NumPy and pandas, without importing either
        value = value.tolist()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if callable(value) and path in (("evaluator",), ("evaluator", "function")):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if len(path) > limits.JOB_DEPTH:
        raise JobError(str(path[0]), f"is nested more than {limits.JOB_DEPTH} levels deep")
    if isinstance(value, Mapping):
        return {str(key): plain(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, (*path, place)) for place, item in enumerate(value)]
    field = ".".join(map(str, path))
    if isinstance(value, float):
        raise JobError(field, f"should be a finite number, not {value}")
    if callable(value):
        raise JobError(field, 'cannot be a function; give the function as `evaluator`, and use its output "value"')
    raise JobError(field, f"should be text, a number, a list or a table, not a {type(value).__name__}")


def _find_files(entries: list[Any], folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for place, entry in enumerate(entries):
        field = f"files.{place}"
        if not isinstance(entry, str) or not entry:
            raise JobError(field, f"should be the name of a file or folder, not {entry!r:.60}")
        path = Path(os.path.normpath(folder / entry))
        if not os.path.exists(path):
            raise JobError(field, f"there is no file or folder {entry!r} in {folder}")
        root = folder if path.is_relative_to(folder) else path.parent  # what lies elsewhere goes by its last name
        for file in _walk(path) if path.is_dir() else [path]:
            name = file.relative_to(root).as_posix()
            if not (file.is_file() and os.access(file, os.R_OK)):
                raise JobError(field, f"{name!r} is not a file that can be read")
            if files.setdefault(name, file) != file:
                raise JobError(field, f"two different files would both be called {name!r}; rename one")
            if len(files) > limits.FILES:
                raise JobError(field, f"a job may have {limits.FILES:,} files; name only those that it needs")
    return files


def _walk(folder: Path) -> Iterator[Path]:
    """Hidden files stay behind unless they are named: they hold histories, environments and secrets."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__pycache__")
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
