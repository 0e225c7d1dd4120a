"""Tells failures that a candidate caused from those of a broken machine or an outage.

A failure is in doubt until a call that began after it works on the same machine. When doubts pile up there, a control
call repeats a candidate that worked before. If that fails too, the machine is set aside, and the search goes back to a
savepoint from before the failures. An outage is the same thing on every machine.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from islands.engine.records import CallReport
from islands.errors import JobFailed

FIRST_STREAK = 5  # failures that call for a control; each control doubles it, so that they stay few
_PAUSE_SECONDS = 0.05, 60.0  # between controls of a machine that is set aside: a fifth of its time there, within these
_MOST_DOUBTS = 32  # kept apart on one machine, since each may hold a savepoint
_LEAST_PATIENCE = 60.0  # seconds; or else ten times what the job has run


@dataclass(frozen=True)
class Savepoint:
    checkpoint: bytes
    taken: float


@dataclass
class _Doubt:
    serial: int  # of the last task that was sent before it was known
    calls: int
    keys: list[int]
    savepoint: Savepoint


@dataclass
class _Machine:
    doubts: list[_Doubt] = field(default_factory=list)
    cause: str = ""  # for which it is set aside
    aside_since: float | None = None
    next_control: float = 0.0
    controlling: bool = False

    @property
    def streak(self) -> int:
        return sum(doubt.calls for doubt in self.doubts)


class Health:
    def __init__(self) -> None:
        self.hosts: Mapping[str, str] = {"": "this machine"}  # by id, the machines that could serve the job
        self.now = 0.0
        self.has_control = False
        self.ending = False  # the runs have ended, so that no later call will settle a doubt
        self._machines: dict[str, _Machine] = {}  # those with doubts, or set aside
        self._streak = FIRST_STREAK
        self._paused_since: float | None = None

    def is_usable(self, machine: str) -> bool:
        """Until something has worked, a machine that keeps failing gives way to those that do not."""
        if (state := self._machines.get(machine)) is None:
            return True
        if state.aside_since is not None:
            return False
        return self.has_control or state.streak < FIRST_STREAK or not any(map(self._is_fresh, self.hosts))

    def wants_control(self, machine: str) -> bool:
        state = self._machines.get(machine)
        if state is None or state.controlling or not self.has_control:
            return False
        if state.aside_since is not None:
            return self.now >= state.next_control and not self.ending
        return state.streak >= (FIRST_STREAK if self.ending else self._streak)

    @property
    def controls_due(self) -> bool:
        return any(self.wants_control(machine) for machine in self._machines if machine in self.hosts)

    @property
    def undecided(self) -> bool:
        """Whether the search may yet have to go back."""
        return any(
            state.aside_since is None and (state.controlling or self.wants_control(machine))
            for machine, state in self._machines.items()
            if machine in self.hosts
        )

    def observe(self, machine: str, report: CallReport, sent: int, serial: int, savepoint: Savepoint | None) -> None:
        """Takes the calls of the task numbered `sent`, while the latest is numbered `serial`."""
        if report.control and (state := self._machines.get(machine)):
            state.doubts = [doubt for doubt in state.doubts if doubt.serial >= sent]
            if not (state.doubts or state.controlling or state.aside_since is not None):
                del self._machines[machine]
        if savepoint:
            state = self._machines.setdefault(machine, _Machine())
            state.doubts.append(_Doubt(serial, report.streak, report.streak_keys, savepoint))
            if len(state.doubts) > _MOST_DOUBTS:
                oldest, second = state.doubts[0], state.doubts.pop(1)
                oldest.serial, oldest.calls = second.serial, oldest.calls + second.calls
                oldest.keys += second.keys

    def begin_control(self, machine: str) -> None:
        self._machines[machine].controlling = True

    def lose_control(self, machine: str) -> None:
        self._machines[machine].controlling = False

    def end_control(self, machine: str, cause: str | None) -> None:
        """`cause` is that of its failure, if it failed."""
        state = self._machines[machine]
        state.controlling = False
        if state.aside_since is None:
            self._streak = 2 * max(self._streak, state.streak if cause is None else 0)
        if cause is None:
            del self._machines[machine]
        else:
            self.set_aside(machine, cause)

    def set_aside(self, machine: str, cause: str) -> None:
        state = self._machines.setdefault(machine, _Machine())
        state.cause, state.aside_since = cause, self.now if state.aside_since is None else state.aside_since
        state.next_control = self.now + min(
            max((self.now - state.aside_since) / 5, _PAUSE_SECONDS[0]), _PAUSE_SECONDS[1]
        )

    def take_void(self) -> tuple[Savepoint, list[int]] | None:
        """Where to go back to, and the keys of the paid calls that do not count, once a machine with doubts is set
        aside or has left after a streak. The doubts of other machines go too, since the fault may be theirs as well."""
        if not any(
            (state.doubts and state.aside_since is not None) or (state.streak >= FIRST_STREAK and id not in self.hosts)
            for id, state in self._machines.items()
        ):
            return None
        doubts = [doubt for state in self._machines.values() for doubt in state.doubts]
        for state in self._machines.values():
            state.doubts = []
        return min((doubt.savepoint for doubt in doubts), key=lambda s: s.taken), [k for d in doubts for k in d.keys]

    def check_patience(self, run_seconds: float) -> None:
        """Raises JobFailed if no machine can run the job, and none ever could or none has for too long."""
        if not (cause := self._outage_cause):
            self._paused_since = None
            return
        if not self.has_control:
            raise JobFailed(cause)
        self._paused_since = self.now if self._paused_since is None else self._paused_since
        if (paused := self.now - self._paused_since) > max(_LEAST_PATIENCE, 10 * run_seconds):
            raise JobFailed(
                f"for {paused:,.0f} s every call has failed, even for a candidate that worked before. "
                f"Those calls are not counted; fix the cause and resume the job.\n{cause}"
            )

    @property
    def outage(self) -> str | None:
        cause = self._outage_cause
        return cause and f"a call that worked before now fails too, so the job pauses and tries again: {_gist(cause)}"

    @property
    def notes(self) -> list[str]:
        aside = [] if self._outage_cause else self._aside.items()
        return [f"{self.hosts[id]} ({id[:8]}) is set aside, as calls fail there: {_gist(cause)}" for id, cause in aside]

    @property
    def _aside(self) -> dict[str, str]:
        machines = self._machines.items()
        return {id: state.cause for id, state in machines if state.aside_since is not None and id in self.hosts}

    @property
    def _outage_cause(self) -> str | None:
        aside = self._aside
        return next(iter(aside.values())) if aside and len(aside) == len(self.hosts) else None

    def _is_fresh(self, machine: str) -> bool:
        state = self._machines.get(machine)
        return state is None or (state.aside_since is None and state.streak < FIRST_STREAK)


def _gist(cause: str) -> str:
    """Its last lines, without a traceback's frames."""
    lines = [line for line in cause.splitlines() if line and not line.startswith((" ", "Traceback"))]
    return " ".join(lines[-3:])[-400:]
