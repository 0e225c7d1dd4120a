"""Ends all of this process's descendants, and removes the folders that they used."""

import ctypes
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from typing import NoReturn

_PR_SET_CHILD_SUBREAPER = 36
_UNKILLABLE_SECONDS = 10


def exit_with_descendants(*folders: str) -> NoReturn:
    end_descendants()
    for folder in folders:
        remove_folder(folder)
    os._exit(0)


def adopt_orphans() -> None:
    """Makes this process a subreaper, so that its descendants stay so when their parents end."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def end_descendants() -> None:
    deadline = time.monotonic() + _UNKILLABLE_SECONDS
    while reap_children() and time.monotonic() < deadline:
        import psutil  # seldom needed, and slow to import

        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.001)


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def reap_children() -> bool:
    """Collects the children that have ended, and says whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def remove_folder(folder: str | os.PathLike[str]) -> None:
    """Removes even what the user's code made read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder):
        with suppress(OSError):
            os.chmod(folder, 0o700)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    remove_folder(entry.path)
        shutil.rmtree(folder, ignore_errors=True)
