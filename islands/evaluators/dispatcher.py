"""Cuts rows into requests, and decides what a crash or a timeout costs."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from islands.core.arrays import Floats, Ints
from islands.evaluators.base import SLOW_SECONDS, Evaluator, Interrupted
from islands.evaluators.hosts import LOSSES, Died, Host
from islands.evaluators.outcomes import Outcomes, column
from islands.evaluators.wire import CallRequest
from islands.space import Space
from islands.spec.evaluators import EvaluatorSpec

# A request is cut short by its first slow call, so its size bounds the work that is thrown away.
_REQUEST_ROWS = 1024
_REQUEST_VALUES = 2**17
# It differs from call to call, and would make one cause look like many.
_WORKING_FOLDER = re.compile(r"""(?<![^\s"'(=])/[^\s"']{0,200}/islands-evaluator-\w+/[\w-]+/?""")


class Dispatcher(Evaluator):
    def __init__(
        self, spec: EvaluatorSpec, space: Space, host: Host, defined: Mapping[str, Callable[[Floats], Any]]
    ) -> None:
        self._defined = defined
        self._spec = spec
        self._space = space
        self._host = host
        self._batch = spec.type == "python" and spec.batch
        self._rows = 1 if spec.type == "command" else max(1, min(_REQUEST_ROWS, _REQUEST_VALUES // space.value_width))

    def evaluate(self, values: Floats, seeds: Ints) -> Outcomes:
        if self._batch and len(values) > 1 and (outcomes := self._call_whole(values, seeds)) is not None:
            return outcomes
        records: list[Any] = []
        while len(records) < len(values):
            rows = slice(len(records), len(records) + self._rows)
            records += self._call_some(values[rows], seeds[rows])
            if records[-1][0] >= SLOW_SECONDS and not self._batch:
                break
        return _outcomes(records)

    def interrupt(self) -> None:
        self._host.interrupt()

    def close(self) -> None:
        self._host.close()

    def _call_whole(self, values: Floats, seeds: Ints) -> Outcomes | None:
        for _ in range(LOSSES):
            try:
                response = self._ask(values, seeds, whole=True)
            except Died as death:
                if death.failed_tries is None:
                    continue
                return None
            if "failed" in response:
                return None
            return Outcomes(response["columns"], np.full(len(values), response["seconds"] / len(values)), {})
        return None

    def _call_some(self, values: Floats, seeds: Ints) -> list[Any]:
        """The records of the first row, or more. Only the last of them can be slow."""
        records: list[Any] = []
        failed_tries = losses = 0
        seconds = 0.0
        while True:
            try:
                self._ask(values[len(records) :], seeds[len(records) :], failed_tries=failed_tries)
                finished = self._host.journal.records()
                finished[0][0] += seconds
                return records + finished
            except Died as death:
                if finished := self._host.journal.records():
                    finished[0][0] += seconds
                    records += finished
                    failed_tries, losses, seconds = 0, 0, 0.0
                    if len(records) == len(values):
                        return records
                seconds += death.seconds
                if death.failed_tries is None:
                    losses += 1
                    given_up = losses > LOSSES
                else:
                    failed_tries = death.failed_tries
                    given_up = death.failure == "timeout" or failed_tries > self._spec.retries
                if given_up:
                    return [*records, [seconds, [death.failure, death.cause]]]
                values, seeds = values[: len(records) + 1], seeds[: len(records) + 1]

    def _ask(self, values: Floats, seeds: Ints, whole: bool = False, failed_tries: int = 0) -> dict[str, Any]:
        if self._host.interrupted:
            raise Interrupted
        values = values.reshape(-1, self._space.value_width)  # a match's row becomes two
        variables = self._space.variables.items()
        if self._spec.type == "command":
            columns: Any = {
                name: [variable.show(row[variable.values]) for row in values] for name, variable in variables
            }
            columns |= {name: [read(row) for row in values] for name, read in self._defined.items()}
        else:
            columns = {name: variable.arguments(values[:, variable.values]) for name, variable in variables}
        response = self._host.ask(CallRequest(columns, seeds, whole, failed_tries))
        if self._host.interrupted:
            raise Interrupted
        return response


def _outcomes(records: list[Any]) -> Outcomes:
    seconds = np.array([record[0] for record in records], np.float64)
    replies = [record[1] for record in records]
    kinds = set(map(type, replies))
    failed = {}
    if list in kinds:  # failures, which borrow a sound reply so that columns stay arrays
        failed = {
            row: [reply[0], _WORKING_FOLDER.sub("", reply[1])]
            for row, reply in enumerate(replies)
            if type(reply) is list
        }
        sound: Any = next((reply for reply in replies if type(reply) is not list), {})
        replies = [sound if type(reply) is list else reply for reply in replies]
    if kinds - {list, dict} and dict not in kinds:
        return Outcomes({"value": np.array(replies) if kinds == {float} else column(replies)}, seconds, failed)
    tables = [reply if type(reply) is dict else {"value": reply} for reply in replies]
    names = {name: None for table in tables for name in table}
    return Outcomes({name: column([table.get(name) for table in tables]) for name in names}, seconds, failed)
