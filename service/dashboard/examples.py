"""The example jobs that the editor starts from."""

from pathlib import Path
from typing import Any

from islands.io.jobfile import load_job

_IN_WHEEL = Path(__file__).with_name("example_jobs")
_IN_CHECKOUT = Path(__file__).parents[2] / "examples"


def read_examples() -> list[dict[str, Any]]:
    folder = _IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT
    return [_read(job) for job in sorted(folder.glob("*/*.toml"))]


def _read(job: Path) -> dict[str, Any]:
    files = {
        name: {"text": path.read_text("utf-8"), "executable": bool(path.stat().st_mode & 0o100)}
        for name, path in load_job(job)[1].items()
    }
    name = job.parent.name if job.stem == "job" else f"{job.parent.name}, {job.stem}"
    return {"name": name, "job": job.read_text("utf-8"), "files": files}
