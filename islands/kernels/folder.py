"""The folder of compiled kernels. Whatever goes wrong with it costs a compilation, and nothing else."""

import os
import secrets
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from numba import config

LIMIT_BYTES = 256 * 2**20  # several versions' worth


def load(name: str) -> bytes | None:
    with suppress(OSError), _opened() as folder:
        with open(name, "rb", opener=partial(os.open, dir_fd=folder)) as file:
            checksum, content = file.read(4), file.read()
        if checksum == _checksum(content):  # a power cut can leave a part
            os.utime(name, dir_fd=folder)
            return content
    return None


def save(name: str, content: bytes) -> None:
    """The name must determine the content. Then there is no index, and no harm in two processes saving at once."""
    draft = f"{name}.{secrets.token_hex(8)}"
    with suppress(OSError), _opened() as folder:
        _evict_once()
        try:
            with open(draft, "xb", opener=partial(os.open, mode=0o600, dir_fd=folder)) as file:
                file.write(_checksum(content) + content)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft, dir_fd=folder)
            raise


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


@cache
def _evict_once() -> None:
    """Removes the files that were used longest ago, down to the limit."""
    with suppress(OSError), _opened() as folder:
        files = {name: os.stat(name, dir_fd=folder) for name in os.listdir(folder)}
        total = 0
        for name in sorted(files, key=lambda name: -files[name].st_mtime):
            total += files[name].st_size
            if total > LIMIT_BYTES:
                os.unlink(name, dir_fd=folder)


@contextmanager
def _opened() -> Iterator[int]:
    """The first folder that this user, and no other, can write: loading a kernel runs it.

    Files are reached through the descriptor that was checked, so nobody can swap the folder in between.
    """
    user = os.geteuid()
    home_cache = os.getenv("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    places = [config.CACHE_DIR] if config.CACHE_DIR else []  # type: ignore[attr-defined]
    places += [place for place in (Path(__file__).with_name("__pycache__"), home_cache) if os.path.isabs(place)]
    for place in places:
        path = os.path.join(place, f"islands-kernels-{user}")
        try:
            os.makedirs(path, mode=0o700, exist_ok=True)
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            continue
        try:
            status = os.fstat(folder)
            private = status.st_uid == user and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
            if private and os.access(path, os.W_OK):
                yield folder
                return
        finally:
            os.close(folder)
    raise PermissionError("no folder for compiled kernels")
