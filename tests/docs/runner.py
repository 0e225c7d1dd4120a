"""Follows a page of the manual as a reader would, with the `islands` installed beside the running Python.

A block is saved as a file if the text before it says "as `NAME`", or if its first line is the comment "# NAME".
Otherwise `sh` blocks run in one shell, and `python` blocks as scripts. `<!-- not run -->` before a block leaves it out.
"""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

_BLOCK = re.compile(r"(?P<before>.*?)^```(?P<language>\w*)\n(?P<code>.*?)^```$", re.M | re.S)
_NAME = r"([\w/-]+\.(?:py|toml|json|sh|csv|txt|in|inp|tsp))"
# Installing and testing are CI's own steps, and the rest needs other machines.
_LEFT_OUT = re.compile(
    r"\b(pip|git|make|docker|pytest|venv|activate|benchmarks)\b|^cd islands|islands worker |--host|--ray"
)
_SERVE = re.compile(r"^islands serve\b([^&#\n]*).*$", re.M)
_START = """
start_service() {
  [ -z "${SERVICE:-}" ] || return 0
  export ISLANDS_URL=$ADDRESS
  islands serve "$@" > serve.log 2>&1 &
  SERVICE=$!
  trap 'kill $SERVICE; wait $SERVICE || true' EXIT
  until curl -sf -o /dev/null "$ADDRESS/healthz"; do kill -0 $SERVICE || { cat serve.log; exit 1; }; sleep 0.2; done
}
"""


def script_of(page: str) -> str:
    steps = []
    for before, language, code in (block.groups() for block in _BLOCK.finditer(page)):
        lead_in = before.strip().rpartition("\n\n")[2]
        named = re.search(rf"\bas\s+`{_NAME}`[^`]*$", lead_in) or re.match(rf"# {_NAME}$", code.partition("\n")[0])
        if "<!-- not run -->" in lead_in:
            continue
        if named:
            steps.append(f"mkdir -p $(dirname {named[1]}); printf %s {shlex.quote(code)} > {named[1]}")
        elif language in ("sh", "python"):
            if re.search(r"curl |Client\(", code) and not _SERVE.search(code):
                steps.append("start_service")
            steps.append(f"python -c {shlex.quote(code)}" if language == "python" else _commands(code))
    return "\n".join(steps)


def _commands(code: str) -> str:
    kept = "\n".join(line for line in code.splitlines() if not _LEFT_OUT.search(line.partition("  #")[0]))
    return _SERVE.sub(r"start_service \1", kept).replace("curl ", "curl --fail-with-body ")


def follow(page: Path, folder: Path, seconds: float = 280) -> str:
    """Runs the page in `folder`, beside a copy of the examples, and returns what it printed."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    script = re.sub(r"(127\.0\.0\.1|localhost):8000", address, script_of(page.read_text()))
    assert script.strip(), f"{page.name} has nothing to run"
    shutil.copytree(ROOT / "examples", folder / "examples")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ISLANDS_", "PYTHONPATH"))}
    environment |= {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_DATA_HOME": str(folder / "data"),
        "ADDRESS": f"http://{address}",
        "no_proxy": "127.0.0.1",
    }
    command = ["bash", "-euo", "pipefail", "-c", _START + script]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=environment, text=True, start_new_session=True, **pipes) as shell:
        try:
            printed = shell.communicate(timeout=seconds)[0]
        finally:
            if shell.poll() is None:
                os.killpg(shell.pid, signal.SIGTERM)
    assert shell.returncode == 0, printed
    return printed
