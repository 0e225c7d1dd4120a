"""Private copies of a job's files."""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection
from pathlib import Path

from islands.evaluators.child.scripts import is_windows_script, read_for_unix
from islands.processes.tree import remove_folder


def private_copy(source: Path, scratch: Path) -> Path:
    """A Python function's working folder, which outlasts crashes."""
    folder = scratch / "files"
    if not folder.exists():
        Workspace(source, scratch).fresh().rename(folder)
    return folder


class Workspace:
    """Gives each call a new folder. A file that the last call left untouched is moved there, and not copied again."""

    def __init__(self, source: Path, scratch: Path, runnable: Collection[str] = ()) -> None:
        self._source = source
        self._scratch = scratch
        self._runnable = runnable
        entries = sorted(source.rglob("*"))
        self._folders = [path.relative_to(source) for path in entries if path.is_dir()]
        self._files = [str(path.relative_to(source)) for path in entries if path.is_file()]
        self._last: Path | None = None
        self._stamps: dict[str, tuple[int, ...] | None] = {}
        for leftover in scratch.iterdir():  # of a call that timed out
            remove_folder(leftover)

    def fresh(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="call-", dir=self._scratch))
        for inner in self._folders:
            (folder / inner).mkdir()
        last, self._last = self._last, folder
        for name in self._files:
            if last is None or not self._move_untouched(name, last, folder):
                self._copy(name, folder)
            self._stamps[name] = _stamp(folder / name)
        if last is not None:
            remove_folder(last)
        return folder

    def _move_untouched(self, name: str, last: Path, folder: Path) -> bool:
        if _stamp(last / name) != self._stamps.get(name):
            return False
        try:
            os.rename(last / name, folder / name)
        except OSError:  # the call locked its folder
            return False
        return True

    def _copy(self, name: str, folder: Path) -> None:
        # The copy keeps the source's older time, so a write shows even within one tick of the file system's clock.
        copy = Path(shutil.copy2(self._source / name, folder / name))
        copy.chmod(copy.stat().st_mode | stat.S_IWUSR | (stat.S_IXUSR if name in self._runnable else 0))
        if is_windows_script(copy):
            copy.write_bytes(read_for_unix(copy))
            status = (self._source / name).stat()
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_ino, status.st_mode, status.st_nlink, status.st_size, status.st_mtime_ns, status.st_ctime_ns
