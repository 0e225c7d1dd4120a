"""A digest of all the source that can end up in a module's kernels.

Numba compiles helpers and constants from other modules into a kernel, but keys its own cache on one file.
"""

import hashlib
import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from islands.kernels import IMPORTED_AT

_ROOT = Path(__file__).parents[2]
# Parsing every module would slow each start. A test checks that this finds all that the parser does.
_IMPORT = re.compile(r"(?:from|import) (islands[\w.]*)(?: import (\([^)]*|.*))?")


class Source(NamedTuple):
    digest: bytes
    imports: frozenset[str]  # with the names taken from each module, which may be modules too
    changed_since_import: bool


@cache
def read_source(module: str) -> Source | None:
    stem = os.path.join(_ROOT, *module.split("."))
    for path in (f"{stem}/__init__.py", f"{stem}.py"):
        if os.path.isfile(path):
            content = Path(path).read_bytes()
            imports = set()
            for parent, names in _IMPORT.findall(content.decode()):
                imports |= {parent, *(f"{parent}.{name}" for name in re.findall(r"\b[a-z_]\w*", names))}
            return Source(hashlib.sha256(content).digest(), frozenset(imports), os.stat(path).st_ctime > IMPORTED_AT)
    return None


@cache
def source_digest(module: str) -> str | None:
    """Covers the module and all of Islands that it imports, however indirectly.

    None if the files do not tell what is running: the module is not ours, or an upgrade came while we ran.
    """
    if not module.startswith("islands.") or read_source(module) is None:
        return None
    digests: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in digests and (source := read_source(name)):
            if source.changed_since_import:
                return None
            digests[name] = source.digest
            waiting += source.imports
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()
