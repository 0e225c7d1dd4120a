from pathlib import Path

import pytest

import islands
from islands.io.jobfile import load_job

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/*.toml")), ids=lambda path: str(path.relative_to(EXAMPLES)))
def test_an_example_runs_at_a_small_budget(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    job, files = load_job(path)
    result = islands.run(job | {"files": list(files), "runs": 1, "stop": {"evaluations": 60}})
    assert (result["state"], result["evaluations"]) == ("succeeded", 60)
    assert result["best"]["variables"] and not result["failures"]["error"]
