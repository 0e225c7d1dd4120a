"""The calls of a job's evaluator. Paid ones are kept for good, one to a row; cheap ones in blocks, the latest only."""

import sqlite3
from collections import deque
from collections.abc import Iterator

from islands.core import limits
from islands.core.serialization import pack, unpack
from islands.engine.records import Bill, Calls
from islands.evaluators.outcomes import Outcome
from service.store.database import Database


class StoredCalls:
    """One job's. What `keep` is given stays in memory until the transaction that writes it has committed."""

    def __init__(self, database: Database, job: str) -> None:
        self._database = database
        self._job = job
        self.paid: dict[int, Calls] = {}
        self._cheap: deque[tuple[int, bytes]] = deque()
        self._cheap_count = self._cheap_bytes = 0

    def keep(self, bill: Bill) -> None:
        self.paid |= bill.paid
        if bill.kept:
            self._cheap.append((bill.kept, bill.cheap))
            self._cheap_count += bill.kept
            self._cheap_bytes += len(bill.cheap)
        while len(self._cheap) > 1 and (
            self._cheap_count - self._cheap[0][0] >= limits.CHEAP_CALLS_KEPT
            or self._cheap_bytes > limits.CHEAP_CALL_BYTES_KEPT
        ):
            count, packed = self._cheap.popleft()
            self._cheap_count -= count
            self._cheap_bytes -= len(packed)

    def recall(self, keys: list[int]) -> dict[int, Outcome]:
        query = f"SELECT key, data FROM calls WHERE job = ? AND key IN ({', '.join(f'{key:d}' for key in keys)})"
        with self._database.read() as connection:
            found = {key: unpack(data)[0] for key, data in connection.execute(query, (self._job,))}
        found |= {key: self.paid[key] for key in keys if key in self.paid}
        return {key: calls.outcomes.row(0) for key, calls in found.items()}

    def paid_keys(self) -> list[int]:
        with self._database.read() as connection:
            rows = connection.execute("SELECT key FROM calls WHERE job = ? AND key IS NOT NULL", (self._job,))
            return list({row[0] for row in rows} | self.paid.keys())

    def write_paid(self, connection: sqlite3.Connection) -> None:
        rows = [(self._job, key, pack([calls])) for key, calls in self.paid.items()]
        connection.executemany("INSERT OR IGNORE INTO calls (job, key, count, data) VALUES (?, ?, 1, ?)", rows)

    def write_cheap(self, connection: sqlite3.Connection) -> None:
        if not self._cheap:
            return
        rows = [(self._job, count, packed) for count, packed in self._cheap]
        connection.executemany("INSERT INTO calls (job, count, data) VALUES (?, ?, ?)", rows)
        connection.execute(
            "DELETE FROM calls WHERE number IN (SELECT number FROM ("
            " SELECT number, sum(count) OVER newer - count AS calls,"
            " sum(length(data)) OVER newer - length(data) AS bytes"
            " FROM calls WHERE job = ? AND key IS NULL WINDOW newer AS (ORDER BY number DESC)"
            ") WHERE calls >= ? OR bytes >= ?)",
            (self._job, limits.CHEAP_CALLS_KEPT, limits.CHEAP_CALL_BYTES_KEPT),
        )

    def committed(self, cheap_too: bool) -> None:
        self.paid = {}
        if cheap_too:
            self._cheap.clear()
            self._cheap_count = self._cheap_bytes = 0

    def page(self, limit: int, offset: int) -> tuple[int, list[tuple[Calls, range]]]:
        """How many calls are stored, and some of them in the order in which they were stored."""
        with self._database.read() as connection:
            total, cheap, oldest = connection.execute(
                "SELECT total(count), (SELECT total(count) FROM calls WHERE job = ?1 AND key IS NULL),"
                " (SELECT min(number) FROM calls WHERE job = ?1 AND key IS NULL) FROM calls WHERE job = ?1",
                (self._job,),
            ).fetchone()
            surplus = max(int(cheap) - limits.CHEAP_CALLS_KEPT, 0)  # at the start of the oldest block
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


def _slices(pieces: list[Calls], start: int, stop: int) -> Iterator[tuple[Calls, range]]:
    for calls in pieces:
        if rows := range(max(start, 0), min(stop, len(calls))):
            yield calls, rows
        start, stop = start - len(calls), stop - len(calls)
