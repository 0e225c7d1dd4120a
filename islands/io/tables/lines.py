"""Cuts a table's text into lines that each hold one row, and those into cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from islands.io.tables.cells import is_number

BLANKS = " "  # as a separator: any run of spaces and tabs
SEPARATORS = ("\t", ";", "|", ",", BLANKS)
_MOST_CELL_LINES = 50
_OPENS_QUOTE = re.compile(r'(?:^|[,;|\t ])"(?:[^"]|"")*$').search
_CLOSES_QUOTE = re.compile(r'(?:[^"]|"")*"(?:[,;|\t ]|$)').match


@dataclass(frozen=True, slots=True)
class Row:
    line: int  # where it starts, from 1
    cells: list[str]
    quoted: bool = False  # its first cell

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def width(self) -> int:
        """Without the empty cells at its end."""
        width = len(self.cells)
        while width and not self.cells[width - 1]:
            width -= 1
        return width

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def row_lines(text: str) -> list[str]:
    """A row whose quoted cells hold line breaks moves up to its first line, so that every line keeps its number."""
    lines = text.split("\n")
    for n in range(len(lines)) if '"' in text else ():
        last = n
        while lines[n].count('"') % 2 and _OPENS_QUOTE(lines[n]):
            later = range(last + 1, min(last + _MOST_CELL_LINES, len(lines)))
            end = next((m for m in later if '"' in lines[m].replace('""', "")), None)
            if end is None or not _CLOSES_QUOTE(lines[end]) or _are_rows_alike(lines[n], lines[last + 1]):
                break
            lines[n] = " ".join([lines[n], *lines[last + 1 : end + 1]])
            lines[last + 1 : end + 1], last = [""] * (end - last), end
    return [line + "\n" if line.strip(' \t,;|"`\x1a') else "\n" for line in lines]


def _are_rows_alike(one: str, other: str) -> bool:
    """Whether a quote that joins two lines is more likely a stray one, which would swallow a row."""
    for separator in SEPARATORS:
        if separator == BLANKS and re.search("[,;|\t]", one.rpartition('"')[0] + other.rpartition('"')[2]):
            continue
        first, second = ([is_number(cell.strip(' "')) for cell in line.split(separator)] for line in (one, other))
        if first == second and len(first) > 1 and any(first):
            return True
    return False


def split(lines: Sequence[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that hold anything."""
    spaced = (" ".join(re.split("[ \t]+", line.strip())) for line in lines)
    reader = csv.reader(spaced if separator == BLANKS else lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield Row(line, stripped, lines[line - first_line].startswith('"'))
            line = first_line + reader.line_num
    except csv.Error:
        raise ValueError(f"line {line} has an unclosed quote or an overlong cell") from None
