"""Ends all of this process's descendants, and removes the folders that they used."""

import ctypes
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:  # it is seldom needed, and would slow the start of every evaluator
    import psutil

_PR_SET_CHILD_SUBREAPER = 36
_UNKILLABLE_SECONDS = 10
_CLOCK_TICK_SECONDS = 0.01  # to which Linux rounds a process's start down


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
        import psutil

        kill_all(psutil.Process().children(recursive=True))
        time.sleep(0.001)


def recent_descendants(thread: int, seconds: float) -> "list[psutil.Process]":
    """The processes that one of our threads started in the last `seconds`, and theirs. Only Linux can tell."""
    import psutil

    found = []
    with suppress(FileNotFoundError):
        children = Path(f"/proc/self/task/{thread}/children").read_text().split()
        earliest = time.clock_gettime(time.CLOCK_BOOTTIME) - seconds - _CLOCK_TICK_SECONDS
        for pid in children:
            with suppress(psutil.Error):
                child = psutil.Process(int(pid))
                if child.create_time() - psutil.boot_time() >= earliest:
                    found += [child, *child.children(recursive=True)]
    return found


def kill_all(processes: "list[psutil.Process]") -> None:
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.kill()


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
