"""What must be alike on every machine, for Ray to connect and for an answer not to depend on placement."""

import hashlib
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = ("islands", "ray", "numpy", "numba", "scipy", "moocore")
_PACKAGES = ("islands", "workers")


def versions() -> dict[str, str]:
    """Of what is installed now. Many commits share a release number, so our own source is compared too."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(path for package in _PACKAGES for path in (root / package).rglob("[!.]*.py")):
        digest.update(f"{path.relative_to(root)}\0{path.read_text('utf-8')}\0".encode())
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), **libraries, "islands source": digest.hexdigest()[:12]}


def difference(controller: Mapping[str, str], machine: Mapping[str, str]) -> str | None:
    for name in {**controller, **machine}:
        if controller.get(name) != machine.get(name):
            theirs, ours = controller.get(name, "unknown"), machine.get(name, "unknown")
            return f"the controller has {name} {theirs} and this machine has {ours}"
    return None
