"""Fills {name}, {name[2]} and {name:10.4f} into a command's arguments and files. Other braces stay as they are."""

import json
import re
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, NamedTuple

_FIELD = re.compile(
    r"""(?P<doubled>\{)?
        \{ (?P<name>[^\W\d]\w*)
           (?: \[ (?P<index>[0-9]{1,9}) \] )?
           (?: : (?P<format>[<>]?[+\ ]?[0-9]{0,3}(?:\.[0-9]{1,2})?[deEfgG]) )? \}
        (?(doubled)\})""",
    re.VERBOSE,
)


class Field(NamedTuple):
    name: str
    element: int | None
    format: str | None

    def write(self, value: Any) -> str:
        if self.element is not None:
            value = value[self.element]
        if self.format:
            return " ".join(format(number, self.format) for number in _flat(value))
        return value if isinstance(value, str) else json.dumps(value)


class Template:
    """Filled in one pass, so a value that itself holds braces stays text. {{name}} gives a literal {name}."""

    def __init__(self, text: str, names: Container[str]) -> None:
        self.fields: list[Field] = []
        self.strangers: list[str] = []  # written like a field, but not among the names
        self._parts: list[str | Field] = []
        done = 0
        for found in _FIELD.finditer(text):
            if found["name"] not in names:
                if not found["doubled"] and text[found.start() - 1 : found.start()] != "$":
                    self.strangers.append(found["name"])
                continue
            self._parts.append(text[done : found.start()])
            done = found.end()
            if found["doubled"]:
                self._parts.append(found[0][1:-1])
            else:
                self.fields.append(
                    Field(found["name"], int(found["index"]) if found["index"] else None, found["format"])
                )
                self._parts.append(self.fields[-1])
        self._parts.append(text[done:])

    def fill(self, values: Mapping[str, Any]) -> str:
        return "".join(part if isinstance(part, str) else part.write(values[part.name]) for part in self._parts)


def _flat(value: Any) -> list[Any]:
    return [number for item in value for number in _flat(item)] if isinstance(value, list) else [value]


def read_template(path: Path) -> str:
    """Keeps line ends, and bytes that are not UTF-8."""
    return path.read_bytes().decode(errors="surrogateescape")
