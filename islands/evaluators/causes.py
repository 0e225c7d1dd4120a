"""Words why a call failed."""

import re
import signal
import traceback

CAUSE_CHARACTERS = 8_000
TAIL_BYTES = 4_000  # of what a process printed

_TAIL_FOLLOWS = "; it last printed:"
_OUR_STACK = re.compile(r'^  File "[^"\n]*/islands/evaluators/child/.*', re.MULTILINE | re.DOTALL)  # of faulthandler


class CallFailed(Exception):
    """A failure that needs no traceback."""

    def __init__(self, cause: str, failure: str = "error") -> None:
        super().__init__(cause)
        self.failure = failure


def too_large(limit: int) -> CallFailed:
    return CallFailed(f"the outputs take more than {limit // 2**20} MiB; return less, or write bulky results to disk")


def explain(error: BaseException) -> list[str]:
    """The failure and its cause: the traceback from the user's first frame on."""
    if isinstance(error, CallFailed):
        return [error.failure, _shorten(str(error))]
    frames = error.__traceback__
    while frames and _is_ours(frames.tb_frame.f_globals.get("__name__") or ""):
        frames = frames.tb_next
    return ["error", _shorten("".join(traceback.format_exception(type(error), error, frames)).rstrip())]


def describe_exit(status: int) -> str:
    if status >= 0:
        shells_report = ", as a shell does when its program is killed for a lack of memory"
        return f"exited with status {status}{shells_report if status == 128 + signal.SIGKILL else ''}"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    meaning = "often a lack of memory" if -status == signal.SIGKILL else signal.strsignal(-status)
    return f"was killed by {name} ({meaning})"


def with_tail(cause: str, printed: bytes | bytearray) -> str:
    tail = _OUR_STACK.sub("", printed[-TAIL_BYTES:].decode(errors="replace")).strip()
    return f"{cause}{_TAIL_FOLLOWS}\n{tail}" if tail else cause


def in_one_line(cause: str) -> str:
    """A cause in one line: a traceback's last, or our own words and then the last line that was printed."""
    *earlier, last = cause.strip().split("\n")
    return f"{earlier[0]} {last}" if earlier and earlier[0].endswith(_TAIL_FOLLOWS) else last


def _is_ours(module: str) -> bool:
    return module.startswith(("islands.evaluators.", "importlib", "_frozen_importlib"))


def _shorten(text: str) -> str:
    text = text.encode(errors="backslashreplace").decode()
    half = CAUSE_CHARACTERS // 2
    return text if len(text) <= CAUSE_CHARACTERS else f"{text[:half]}\n...\n{text[-half:]}"
