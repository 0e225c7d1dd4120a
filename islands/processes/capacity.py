"""The cores, memory and files that this process may use, within what a container or a batch system allows."""

import math
import os
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_OPEN_FILES = 65_536
_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# In cgroups 2 and 1: the files of the limit and the usage, and the prefix of the statistics that count subgroups.
_MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))


class Memory(NamedTuple):
    """In bytes."""

    free: int
    total: int
    cgroup: int  # the inode of the one that sets the limit, or 0


def usable_cores() -> int:
    cores: float = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for folder in _cgroups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no quota is written "max" or -1
                quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
                cores = min(cores, quota / period if quota > 0 else math.inf)
    return max(int(cores), 1)


def usable_memory() -> Memory:
    """Under the limit that is nearest to being reached. Cached files count as free."""
    machine = psutil.virtual_memory()
    limits = [Memory(machine.available, machine.total, 0)]
    for folder in _cgroups("memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError, KeyError):
                if (limit := int((folder / limit_file).read_text())) < machine.total:
                    statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                    cached = int(statistics[f"{prefix}active_file"]) + int(statistics[f"{prefix}inactive_file"])
                    used = int((folder / usage_file).read_text()) - cached
                    limits.append(Memory(limit - used, limit, folder.stat().st_ino))
    return min(limits)


def raise_file_limit() -> None:
    """A controller has a few sockets open for each worker, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of all above it, since any may hold the limit."""
    with suppress(FileNotFoundError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                root, group = _CGROUPS / controller if controllers else _CGROUPS, Path(path.lstrip("/"))
                yield from (root / folder for folder in (group, *group.parents))
