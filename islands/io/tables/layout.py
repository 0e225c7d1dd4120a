"""Finds a table's separator, header and first row from the top of its file. Faults are raised as ValueError."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from islands.io.tables.cells import is_number, is_text

BLANKS = " "  # as a separator: any run of spaces and tabs
_SEPARATORS = ("\t", ";", "|", ",", BLANKS)
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 200_000
_NO_COMMENT = re.compile(r"#([0-9]+|N/A|#{2,}|[A-Z/0]+[!?])")
_NUMBERED_NAME = re.compile(r"[0-9]+")


@dataclass(frozen=True, slots=True)
class Row:
    line: int  # where it starts, from 1
    cells: list[str]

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


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row | None
    sample: list[Row]  # the first rows of data
    width: int
    numeric: list[int]  # the columns that are mostly numbers


def split(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that hold anything."""
    if separator == BLANKS:
        lines = (" ".join(re.split("[ \t]+", line.strip())) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield Row(line, stripped)
            line = first_line + reader.line_num
    except csv.Error:
        raise ValueError(f"line {line} has an unclosed quote or an overlong cell") from None


def is_comment(row: Row) -> bool:
    """Not a spreadsheet's #DIV/0! or #N/A, nor a label such as #12."""
    return row.cells[0].startswith("#") and not _NO_COMMENT.fullmatch(row.cells[0])


def find_layout(lines: list[str]) -> Layout:
    top = _top(lines)
    separator = max(_SEPARATORS, key=lambda separator: _merit(top, separator))
    rows = list(islice(split(lines, separator), len(top)))
    with_numbers = [row for row in rows if any(map(is_number, row.cells))]
    if not with_numbers:
        raise ValueError("it has no rows of numbers")
    body = with_numbers[len(with_numbers) // 2 :]  # well clear of any title
    width = _commonest(row.width for row in body + with_numbers)
    numeric = [column for column in range(width) if _mostly_numbers([row.cell(column) for row in body])]

    def count(row: Row, test: Callable[[str], bool]) -> int:
        return sum(map(test, map(row.cell, numeric)))

    def has_names(row: Row) -> bool:
        texts, numbers = count(row, is_text), [cell for cell in map(row.cell, numeric) if is_number(cell)]
        whole = all(map(_NUMBERED_NAME.fullmatch, numbers))
        return texts > len(numbers) and whole and row.width >= width and row.filled >= min(width, 2)

    def is_data(row: Row) -> bool:
        cells = {row.cell(column) for column in numeric}
        return not any(map(is_text, cells)) and not cells <= {"", "-"}  # dashes alone are a row of units

    start = next((n for n, row in enumerate(rows) if is_data(row)), rows.index(with_numbers[0]))
    header = _header([row for row in rows[:start] if has_names(row)])
    # A row with a bad cell is still data, and must be reported rather than passed over as a title.
    for n, row in enumerate(rows[:start]):
        below_header = row.line > header.line if header else row.width >= width
        if below_header and count(row, is_number) and not is_comment(row):
            start = n
            break
    if header is None and start:
        _refuse_misfit_header(rows[start - 1], rows[start:], separator, width)
    if header is not None:
        header = Row(header.line, [header.cells[0].lstrip("# ") or header.cells[0], *header.cells[1:]])
        if separator == BLANKS and header.cells[0] == "#" and header.width > width:
            header = Row(header.line, header.cells[1:])
        if separator == BLANKS and header.width > max(row.width for row in body):
            header = Row(header.line, re.split(r"\s{2,}|\t", lines[header.line - 1].strip("# \t\n")))
            if header.width != width:
                raise ValueError(f"the names on line {header.line} do not match the {width} columns; quote each name")
    # Without a header, a column that most rows leave empty still counts, but a stray extra cell does not.
    cells = _commonest(len(row.cells) for row in body)
    width = header.width if header else min(cells, max(row.width for row in rows[start:]))
    return Layout(separator, header, rows[start:], width, numeric)


def _top(lines: list[str]) -> list[str]:
    top: list[str] = []
    characters = 0
    for line in lines:
        if len(top) == _SAMPLE_ROWS or (characters > _SAMPLE_CHARACTERS and len(top) >= 20):
            break
        if line.strip():
            top.append(line)
            characters += len(line)
    return top


def _merit(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many digits end up in numbers. Commas win when nothing splits the lines."""
    try:
        rows = [(row, [cell for cell in row.cells if is_number(cell)]) for row in split(lines, separator)]
    except ValueError:
        return -1, False
    splits = _commonest(len(row.cells) for row, numbers in rows if numbers) > 1
    if not splits and separator != ",":
        return -1, False
    return sum(sum(map(str.isdigit, "".join(numbers))) for _, numbers in rows), splits


def _commonest(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _mostly_numbers(cells: list[str]) -> bool:
    return sum(map(is_number, cells)) >= max(1, sum(map(is_text, cells)))


def _header(candidates: list[Row]) -> Row | None:
    """Of the last run of adjacent lines, the first of the fullest: units may follow it, and headings come before."""
    run = candidates[-1:]
    for row in reversed(candidates[:-1]):
        if row.line == run[0].line - 1 and not row.cells[0].startswith("#"):
            run.insert(0, row)
    return max(run, key=lambda row: (row.width == run[-1].width, row.filled), default=None)


def _refuse_misfit_header(above: Row, rows: list[Row], separator: str, width: int) -> None:
    if above.line != rows[0].line - 1 or above.cells[0].startswith("#"):
        return
    whole = all(cell.lstrip("-").isdigit() for row in rows for cell in row.cells)
    if separator == "," and whole and len(above.cells) < width <= 2 * len(above.cells):
        raise ValueError(
            f"line {above.line} names {above.width} columns and line {rows[0].line} has {width} cells, so its commas "
            "may be decimal marks; write decimal points, or name every column"
        )
    if above.filled > 1 and separator != BLANKS and above.width == width - 1:
        raise ValueError(f"line {above.line} names {above.width} columns, but the rows have {width}; name every column")
