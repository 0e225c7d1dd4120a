"""Cuts a TSPLIB file into its keys and its sections of numbers."""

import re
from dataclasses import dataclass, field

import numpy as np

from islands.core import limits
from islands.core.arrays import Floats
from islands.errors import unknown

KEYS = (
    *("NAME", "TYPE", "COMMENT", "DIMENSION", "CAPACITY", "EDGE_WEIGHT_TYPE", "EDGE_WEIGHT_FORMAT"),
    *("EDGE_DATA_FORMAT", "NODE_COORD_TYPE", "DISPLAY_DATA_TYPE"),
)
SECTIONS = (
    *("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION", "FIXED_EDGES_SECTION", "TOUR_SECTION"),
    *("EDGE_DATA_SECTION", "DEPOT_SECTION", "DEMAND_SECTION"),
)
_KEYWORD = re.compile(r"([A-Za-z][A-Za-z_]*)\s*(:?)\s*(.*)", re.DOTALL)
_TOP = re.compile(
    rf"^[ \t]*(?:(?:DIMENSION|EDGE_WEIGHT_TYPE)[ \t]*:|TYPE[ \t]*:[ \t]*A?TSP|{'|'.join(SECTIONS)})",
    re.IGNORECASE | re.MULTILINE,
)


class Damage(ValueError):
    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(f"line {line}: {message}" if line else message)


@dataclass(frozen=True)
class Key:
    line: int
    value: str  # the first word in capitals: real files put remarks after it


@dataclass(frozen=True)
class Section:
    name: str
    line: int
    rows: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # of each row

    @property
    def last_line(self) -> int:
        return self.lines[-1] if self.lines else self.line

    def numbers(self) -> Floats:
        """All of them, however they are spread over lines."""
        chunks = [np.empty(0)]
        batch = max(1, 1_000_000 // max(map(len, self.rows), default=1))
        for first in range(0, len(self.rows), batch):
            words = " ".join(self.rows[first : first + batch]).split()
            try:
                chunks.append(np.array(words, np.float64))
            except ValueError:
                index = next(index for index, word in enumerate(words) if not _is_number(word))
                line = self.line_of(sum(map(len, chunks)) + index)
                raise Damage(line, f"{words[index]!r:.60} is not a number; write one such as 12.5") from None
        return np.concatenate(chunks)

    def line_of(self, index: int) -> int:
        """Where one of `numbers` stands."""
        ends = np.cumsum([len(row.split()) for row in self.rows])
        return self.lines[int(np.searchsorted(ends, index, side="right"))]

    def require_in_range(self, numbers: Floats) -> None:
        wild = np.flatnonzero(~(np.abs(numbers) <= limits.TOUR_NUMBER))
        if len(wild):
            message = f"{numbers[wild[0]]:g} is out of range; keep numbers within +-{limits.TOUR_NUMBER:g}"
            raise Damage(self.line_of(int(wild[0])), message)


def looks_like_tsplib(text: str) -> bool:
    return _TOP.search(text[:100_000]) is not None


def split(text: str) -> tuple[dict[str, Key], dict[str, Section]]:
    keys: dict[str, Key] = {}
    sections: dict[str, Section] = {}
    section = None
    for line, row in enumerate(map(str.strip, text.split("\n")), 1):
        if not row or row[0] in "#\x1a":
            continue
        keyword = _KEYWORD.match(row)
        name, colon, rest = (keyword[1].upper(), keyword[2], keyword[3]) if keyword else ("", "", "")
        if name == "EOF":
            break
        if name != "COMMENT" and (earlier := keys.get(name) or sections.get(name)):
            raise Damage(line, f"{name} is also on line {earlier.line}; keep one")
        if name in KEYS:
            keys[name] = Key(line, (rest.upper().split() or [""])[0])
            section = None
            continue
        if name in SECTIONS:
            section = sections[name] = Section(name, line)
            row = rest
        elif name and (section is None or colon or "_" in name):
            raise Damage(line, unknown("keyword", name.lower()[:60], map(str.lower, KEYS + SECTIONS)))
        if section is None:
            raise Damage(line, "this is in no section; put NODE_COORD_SECTION or EDGE_WEIGHT_SECTION above it")
        if row:
            section.rows.append(row)
            section.lines.append(line)
    return keys, sections


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
