import json
from pathlib import Path

import numpy as np
import pytest

from islands import JobError
from islands.core import limits
from islands.io.jobfile import load_job

TOML = 'name = "Größe"\nminimize = "x"\n\n[variables]\nx = { type = "real", low = 0, high = 1 }\n'
DATA = {"name": "Größe", "minimize": "x", "variables": {"x": {"type": "real", "low": 0, "high": 1}}}


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["job.toml", "JOB.JSON"])
def test_a_file_saved_on_windows_gives_the_clean_job(tmp_path, name, encoding):
    text = TOML if name == "job.toml" else json.dumps(DATA, indent=1, ensure_ascii=False)
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_job(str(tmp_path / name)) == (DATA, {})


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("job.toml", 'name = "a"\nseed = = 3\n', "line 2"),
        ("job.json", '{\n"name": "a",\n}', "line "),
        ("job.json", '{"seed": 1, "seed": 2}', "'seed' appears twice"),
        ("job.json", "[1]", "one table"),
        ("job.json", "[" * 100_000, "too deeply"),
        ("job.toml", "a = " + "[" * 100_000, "too deeply"),
        ("job.toml", "a = " + "[" * 100 + "]" * 100, "levels deep"),
        ("job.toml", "[stop]\ntarget = inf", "stop.target: should be a finite number"),
        ("job.toml", "name = 2026-01-02", "name: should be text"),
        ("job.toml", 'files = "model.py"', 'write ["model.py"]'),
        ("job.toml", 'files = ["absent.py"]', "files.0: there is no file or folder 'absent.py'"),
        ("job.toml", "files = [3]", "files.0: should be the name"),
        ("job.yaml", "name: a", "ends in .toml or .json"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_explained(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(JobError) as refusal:
        load_job(tmp_path / name)
    assert words in str(refusal.value)


def test_listed_files_are_found_beside_the_job(tmp_path):
    write(tmp_path, "points.csv", "job/model.py", "job/.settings", "job/lib/a.py", "job/lib/deep/b.txt")
    write(tmp_path, "job/lib/__pycache__/a.pyc", "job/lib/.git/HEAD", "job/lib/.env", "job/unlisted.py")
    (tmp_path / "job/job.toml").write_text('files = ["./model.py", "lib/", "lib/a.py", ".settings", "../points.csv"]')
    data, files = load_job(tmp_path / "job/job.toml")
    assert data == {}
    assert list(files) == ["model.py", "lib/a.py", "lib/deep/b.txt", ".settings", "points.csv"]
    assert files["points.csv"] == tmp_path / "points.csv"


def test_files_may_not_share_a_name_or_be_too_many(tmp_path, monkeypatch):
    write(tmp_path, "a/x.csv", "b/x.csv", "here/1", "here/2", "here/3")
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(JobError, match="both be called"):
        load_job({"files": ["../a/x.csv", "../b/x.csv"]})
    monkeypatch.setattr(limits, "FILES", 2)
    with pytest.raises(JobError, match="may have 2 files"):
        load_job({"files": ["."]})


def test_a_dict_becomes_plain_and_is_left_unchanged(tmp_path, monkeypatch):
    write(tmp_path, "model.py")
    monkeypatch.chdir(tmp_path)
    job = {"files": [Path("model.py")], "evaluator": abs, "seed": np.int64(3), "define": {"m": np.eye(2), "t": (1, 2)}}
    data, files = load_job(job)
    assert data.pop("evaluator") is abs
    assert json.dumps(data) == '{"seed": 3, "define": {"m": [[1.0, 0.0], [0.0, 1.0]], "t": [1, 2]}}'
    assert files == {"model.py": tmp_path / "model.py"}
    assert "files" in job
    assert load_job({"files": {"a.txt": "text"}}) == ({"files": {"a.txt": "text"}}, {})
    with pytest.raises(JobError, match="minimize: cannot be a function"):
        load_job({"minimize": abs})
