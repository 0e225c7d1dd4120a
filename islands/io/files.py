"""The names of a job's files, and laying them out in a folder."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from islands.errors import JobError

_LONGEST_PART = 255
_LONGEST_NAME = 1_024


def check_names(names: Iterable[str]) -> None:
    """Refuses a name that could leave the job's folder, or that could not be a file there."""
    known = set(names)
    for name in known:
        parts = name.split("/")
        if any(part in ("", ".", "..") for part in parts) or "\\" in name or not name.isprintable():
            raise JobError("files", f"{name!r:.80} is not a plain relative name; write it as 'folder/file.txt'")
        if len(name.encode()) > _LONGEST_NAME or any(len(part.encode()) > _LONGEST_PART for part in parts):
            raise JobError("files", f"{name!r:.80}... is too long a name; shorten it")
        for parent in PurePosixPath(name).parents:
            if str(parent) in known:
                raise JobError("files", f"{str(parent)!r} is both a file and a folder; rename one of them")


def is_script(text: str) -> bool:
    """Text has no run bit of its own, so a script gets one."""
    return text.startswith("#!")


def lay_out(folder: Path, files: Mapping[str, str | Path]) -> None:
    """Writes each text, and copies each path with its run bit."""
    check_names(files)
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            shutil.copy(content, path)
        else:
            path.write_bytes(content.encode(errors="replace"))
            path.chmod(0o755 if is_script(content) else 0o644)
