"""The calls of a job's evaluator. Paid ones are kept for good, one to a row. Cheap ones are kept in blocks: the latest
whole, and of the older ones the failures."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from functools import cached_property

from islands.core import limits
from islands.core.serialization import pack, unpack
from islands.engine.records import CallBlock, CallReport, Calls
from islands.evaluators.outcomes import Outcome
from service.store.database import Database

_BEYOND_LIMITS = """
    SELECT number FROM (
        SELECT number, sum(count) OVER kept - count AS calls, sum(length(data)) OVER kept - length(data) AS bytes
        FROM calls WHERE job = ? AND key IS NULL AND state = ? WINDOW kept AS (ORDER BY number {})
    ) WHERE calls >= ? OR bytes >= ?
"""


class StoredCalls:
    """One job's. What it is given stays in memory until the transaction that writes it has committed."""

    def __init__(self, database: Database, job: str) -> None:
        self._database = database
        self._job = job
        self._paid: list[tuple[int, Calls]] = []
        self._void: list[int] = []
        self._voided_unwritten: set[int] = set()  # places in `_paid`
        self._cheap: deque[CallBlock] = deque()
        self._failures: list[CallBlock] = []
        self._cheap_count = self._cheap_bytes = 0

    @property
    def paid_count(self) -> int:
        return self._written + len(self._paid)

    @property
    def has_unwritten(self) -> bool:
        """Of what must be stored before any more is spent."""
        return bool(self._paid or self._void)

    def keep(self, report: CallReport) -> None:
        self._paid += report.paid.items()
        if report.cheap.count:
            self._cheap.append(report.cheap)
            self._cheap_count += report.cheap.count
            self._cheap_bytes += len(report.cheap.calls)
        while len(self._cheap) > 1 and (
            self._cheap_count - self._cheap[0].count >= limits.CHEAP_CALLS_KEPT
            or self._cheap_bytes > limits.CHEAP_CALL_BYTES_KEPT
        ):
            block = self._cheap.popleft()
            self._cheap_count -= block.count
            self._cheap_bytes -= len(block.calls)
            if block.failed_count and sum(each.count for each in self._failures) < limits.CHEAP_CALLS_KEPT:
                self._failures.append(CallBlock(block.failed_count, block.failed, 0, b""))

    def void(self, keys: list[int]) -> None:
        self._void += keys
        self._voided_unwritten |= {place for place, (key, _) in enumerate(self._paid) if key in keys}

    def recall(self, keys: list[int]) -> dict[int, Outcome]:
        wanted = set(keys)
        found = self._select(f"AND key IN ({', '.join(f'{key:d}' for key in wanted)})") | self._unwritten(0)
        return {key: calls.outcomes.row(0) for key, calls in found.items() if key in wanted}

    def paid_since(self, count: int) -> dict[int, Calls]:
        newest = "SELECT number FROM calls WHERE job = ?1 AND key IS NOT NULL ORDER BY number DESC LIMIT ?2"
        written = self._select(f"AND number IN ({newest})", self._written - count) if count < self._written else {}
        return written | self._unwritten(count - self._written)

    def write_paid(self, connection: sqlite3.Connection) -> None:
        connection.executemany(
            "UPDATE calls SET state = 'void' WHERE job = ? AND key = ?", [(self._job, key) for key in self._void]
        )
        rows = [
            (self._job, key, "void" if place in self._voided_unwritten else "kept", pack([calls]))
            for place, (key, calls) in enumerate(self._paid)
        ]
        connection.executemany("INSERT INTO calls (job, key, state, count, data) VALUES (?, ?, ?, 1, ?)", rows)

    def write_cheap(self, connection: sqlite3.Connection) -> None:
        if not self._cheap:
            return
        connection.executemany(
            "INSERT INTO calls (job, state, count, data, failed_count, failed) VALUES (?, ?, ?, ?, ?, ?)",
            [
                (self._job, state, block.count, block.calls, block.failed_count, block.failed)
                for state, blocks in (("failures", self._failures), ("kept", self._cheap))
                for block in blocks
            ],
        )
        most = limits.CHEAP_CALLS_KEPT, limits.CHEAP_CALL_BYTES_KEPT
        old = connection.execute(_BEYOND_LIMITS.format("DESC"), (self._job, "kept", *most)).fetchall()
        connection.executemany("DELETE FROM calls WHERE number = ? AND failed_count = 0", old)
        connection.executemany(
            "UPDATE calls SET state = 'failures', count = failed_count, data = failed, failed = NULL WHERE number = ?",
            old,
        )
        surplus = connection.execute(_BEYOND_LIMITS.format("ASC"), (self._job, "failures", *most)).fetchall()
        connection.executemany("DELETE FROM calls WHERE number = ?", surplus)

    def committed(self, cheap_too: bool) -> None:
        self._written += len(self._paid)
        self._paid, self._void, self._voided_unwritten = [], [], set()
        if cheap_too:
            self._cheap, self._failures = deque(), []
            self._cheap_count = self._cheap_bytes = 0

    def page(self, limit: int, offset: int) -> tuple[int, list[tuple[Calls, range]]]:
        """How many calls are stored, and some of them in the order in which they were stored."""
        with self._database.read() as connection:
            total, cheap, oldest = connection.execute(
                "SELECT (SELECT total(count) FROM calls WHERE job = ?1), total(count), min(number) FROM calls"
                " WHERE job = ?1 AND key IS NULL AND state = 'kept'",
                (self._job,),
            ).fetchone()
            failed = connection.execute("SELECT total(failed_count) FROM calls WHERE number = ?", (oldest,)).fetchone()
            surplus = 0 if failed[0] else max(int(cheap) - limits.CHEAP_CALLS_KEPT, 0)  # at the oldest block's start
            blocks = connection.execute(
                "SELECT number, count, finish, data FROM (SELECT number,"
                " sum(count - (number IS ?) * ?) OVER (ORDER BY number) AS finish FROM calls WHERE job = ?"
                ") JOIN calls USING (number) WHERE finish > ? AND finish - count < ? ORDER BY number",
                (oldest, surplus, self._job, offset, offset + limit),
            ).fetchall()
        page: list[tuple[Calls, range]] = []
        for number, count, finish, data in blocks:
            first = max(offset - (finish - count), surplus if number == oldest else 0)
            page += _slices(unpack(data), first, offset + limit - (finish - count))
        return int(total) - surplus, page

    @cached_property
    def _written(self) -> int:
        with self._database.read() as connection:
            query = "SELECT count(*) FROM calls WHERE job = ? AND key IS NOT NULL"
            return connection.execute(query, (self._job,)).fetchone()[0]

    def _select(self, condition: str, *parameters: int) -> dict[int, Calls]:
        query = f"SELECT number, key, data FROM calls WHERE job = ?1 AND state = 'kept' {condition}"
        with self._database.read() as connection:
            rows = sorted(map(tuple, connection.execute(query, (self._job, *parameters))))
        return {key: unpack(data)[0] for _, key, data in rows if key not in self._void}

    def _unwritten(self, first: int) -> dict[int, Calls]:
        places = range(max(first, 0), len(self._paid))
        return dict(self._paid[place] for place in places if place not in self._voided_unwritten)


def _slices(pieces: list[Calls], start: int, stop: int) -> Iterator[tuple[Calls, range]]:
    for calls in pieces:
        if rows := range(max(start, 0), min(stop, len(calls))):
            yield calls, rows
        start, stop = start - len(calls), stop - len(calls)
