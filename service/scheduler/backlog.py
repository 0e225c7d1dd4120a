"""Jobs that are stored but not loaded."""

import heapq
from collections.abc import Callable

from service.scheduler.resources import Needs
from service.store.jobs import Entry

Kind = tuple[tuple[str, float], ...]


def kind_of(entry: Entry) -> Kind:
    return tuple(sorted(entry.needs.items()))


class Backlog:
    """Grouped by their needs, so that a thousand jobs that no node can serve are passed over at once."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._groups: dict[Kind, list[tuple[int, int, str]]] = {}

    def add(self, entry: Entry) -> None:
        self.entries[entry.id] = entry
        group = self._groups.setdefault(kind_of(entry), [])
        heapq.heappush(group, (-entry.priority, entry.number, entry.id))

    def kinds(self) -> list[Kind]:
        return list(self._groups)

    def first(self, can_run: Callable[[Needs], bool]) -> Entry | None:
        """The oldest of the highest priority. Remove it from `entries` to take it."""
        heads = []
        for needs, group in list(self._groups.items()):
            while group and not self._is_current(*group[0]):
                heapq.heappop(group)
            if not group:
                del self._groups[needs]
            elif can_run(dict(needs)):
                heads.append(group[0])
        return self.entries[min(heads)[2]] if heads else None

    def _is_current(self, urgency: int, number: int, id: str) -> bool:
        return id in self.entries and self.entries[id].priority == -urgency
