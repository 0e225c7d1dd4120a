"""How a client finds the controller on its own machine, and that controller's token."""

import os
import socket
from contextlib import suppress
from pathlib import Path

DEFAULT_URL = "http://127.0.0.1:8000"

TOKEN_FILE = "token"
LATEST_FILE = "latest"  # in the default folder: the path of the data folder that was served last


def default_data() -> Path:
    return Path(os.getenv("XDG_DATA_HOME") or Path.home() / ".local" / "share", "islands")


def find_token(data: Path | None = None) -> str | None:
    """ISLANDS_TOKEN; else the token in `data`; else that of the controller last started on this machine."""
    return _given_token() or _read((data or Path(_read(default_data() / LATEST_FILE) or default_data())) / TOKEN_FILE)


def token_for(host: str) -> str | None:
    """A token found on disk goes only to this machine: whoever received it could run code here."""
    return _given_token() or (find_token() if _is_this_machine(host) else None)


def _is_this_machine(host: str) -> bool:
    with suppress(OSError, UnicodeError):
        for family, kind, _, _, address in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM):
            with suppress(OSError), socket.socket(family, kind) as probe:
                probe.bind(address)  # which only the owner of an address can do
                return True
    return False


def _given_token() -> str | None:
    return os.getenv("ISLANDS_TOKEN", "").strip() or None


def _read(path: Path) -> str | None:
    try:
        return path.read_text().strip() or None
    except OSError:
        return None
