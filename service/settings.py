"""The controller's side of the data folder: making its token, and letting local commands find it."""

import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path

from islands.client.discovery import DEFAULT_URL, LATEST_FILE, TOKEN_FILE, default_data, find_token  # noqa: F401

GRACE_SECONDS = 600  # for running calls to finish, after Ctrl-C or SIGTERM


class StartError(RuntimeError):
    """A controller or worker cannot start, or cannot go on. The message is for users."""


def say_stopping(grace: float) -> None:
    with suppress(OSError):  # Ctrl-C may have ended the reader of a pipe too
        message = f"Stopping. Running calls have {grace:g} s to finish; press Ctrl-C or signal again to stop at once"
        print(message, file=sys.stderr, flush=True)


def ensure_token(data: Path) -> str:
    if token := find_token(data):
        return token
    token = secrets.token_hex(32)
    with open(data / TOKEN_FILE, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(token + "\n")
    return token


def mark_latest(data: Path) -> None:
    with suppress(OSError):  # a convenience, which a read-only home folder must not turn into a failure
        default_data().mkdir(parents=True, exist_ok=True, mode=0o700)
        (default_data() / LATEST_FILE).write_text(str(data.absolute()))
