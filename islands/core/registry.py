"""Names of the classes that a job can ask for, imported only when one does."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Generic, TypeVar

from islands.errors import JobError, unknown

T = TypeVar("T")


class Registry(Generic[T]):
    def __init__(self, what: str, **paths: str) -> None:
        self._what = what
        self._paths = paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def find(self, name: object, field: str = "") -> T:
        if not isinstance(name, str) or name not in self._paths:
            raise JobError(field, unknown(self._what, name, self._paths))
        return resolve_name(self._paths[name])
