"""Runs schemathesis against a private service on loopback: `python -m fuzz.api [EXAMPLES]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import islands
from service.serve import embedded

JOB = {"variables": {"x": {"type": "real", "low": 0, "high": 1}}, "minimize": "x"}

# With no workers, generated jobs are checked and stored, and none of them ever runs.
with embedded(workers=0) as server, tempfile.TemporaryDirectory() as folder:
    job = islands.Client(server.url, server.token).submit(JOB)
    job.cancel()
    Path(folder, "schemathesis.toml").write_text(f'[parameters]\n"path.id" = "{job.id}"\n"query.wait" = 0\n')
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {server.token}", "--max-examples", [*sys.argv, "100"][1]),
        *("--checks", "not_a_server_error,ignored_auth", "--phases", "coverage,fuzzing", "--seed", "1"),
        *("--exclude-path-regex", "events$", "--exclude-method", "DELETE", "--suppress-health-check", "all"),
    ]
    sys.exit(subprocess.run(command, cwd=folder).returncode)
