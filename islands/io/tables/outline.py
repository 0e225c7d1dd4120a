"""Finds a table's separator, header and first row from the top of its file. Faults are raised as ValueError."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

from islands.io.tables.cells import MISSING, is_number, is_text
from islands.io.tables.lines import BLANKS, SEPARATORS, Row, split

_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 200_000
_SPREADSHEET_ERROR = re.compile(r"#(N/A|#{2,}|[A-Z/0]+[!?])")
_NUMBERED_NAME = re.compile(r"[0-9]+")


@dataclass(frozen=True)
class Outline:
    separator: str
    header: Row | None
    sample: list[Row]  # the first rows of data
    width: int
    numeric: list[int]  # the columns that are mostly numbers


def is_comment(row: Row, others: list[Row]) -> bool:
    """Not a spreadsheet's #DIV/0!, nor a label such as `#12 High Street`. `others` are rows of the same table."""
    first = row.cells[0]
    if (
        not first.startswith("#")
        or (row.quoted and any(map(is_number, row.cells)))
        or _SPREADSHEET_ERROR.fullmatch(first)
    ):
        return False
    if not any(map(is_number, row.cells[1:])):
        return not (first[1:].isdigit() and len(row.cells) > 1)
    labels = [other.cells[0] for other in others if other != row]
    plain = [label for label in labels if not label.startswith("#")]
    if 2 * len(plain) < len(labels) and not any(map(is_number, plain)):
        return first == "#"  # most labels start so
    if first[1:2].isdigit():
        return is_number(first[1:]) and bool(plain) and all(map(is_number, plain))
    word = first[1:].partition(" ")[0]
    stem = word.rstrip("0123456789")  # among stop1 and stop2, #stop3 is commented out; among towns, #A3 is a name
    return not any(map(str.isdigit, word)) or any(label.startswith(stem) for label in plain)


def find_separator(lines: list[str]) -> str:
    top = _top(lines)
    return max(SEPARATORS, key=lambda separator: _merit(top, separator))


def find_outline(lines: list[str]) -> Outline:
    separator = find_separator(lines)
    rows = list(islice(split(lines, separator), len(_top(lines))))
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
        if below_header and count(row, is_number) and not is_comment(row, body):
            start = n
            break
    rows[start:] = [row for row in rows[start:] if not is_comment(row, body[:20])] or rows[start:]
    if header is None and _is_numbered_header(rows[start:], lines):
        header, start = rows[start], start + 1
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
    return Outline(separator, header, rows[start:], width, numeric)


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


def _is_numbered_header(rows: list[Row], lines: list[str]) -> bool:
    """Whether the first row numbers the columns, as pandas does when they have no names."""
    first, below = rows[0], rows[1:]
    cells = first.cells[: first.width]
    if not below or len(cells) < 2:
        return False
    if not is_number(cells[0]):  # a corner, beside labels that are numbers
        mirrored = all(label == row.cells[0] for label, row in zip(cells[1:], below, strict=False))
        square = len(cells) > 3 and mirrored and _count_rows(lines, first) == len(cells)
        return square or (not cells[0] and all(row.cells[0] for row in below) and _counts(cells[1:]))
    if not _counts(cells):
        return False
    rest = [cell for row in below for cell in row.cells[: len(cells)]]
    fractional = len(rest) >= 6 and not any(cell.lstrip("-").isdigit() for cell in rest)
    square = len(cells) > 2 and _count_rows(lines, first) == len(cells) + 1
    if square and has_blank_diagonal(below):
        return True
    if cells[0] != "0" or all(sorted(row.cells) == sorted(first.cells) for row in below):  # orders, such as routes
        return False
    if fractional and len(cells) > 2:
        return True
    goes_on = _counts([row.cells[0] for row in rows]) or _counts(cells + below[0].cells)  # down, or into the next row
    if not goes_on and (fractional or len(cells) > 2):
        raise ValueError(
            f"line {first.line} counts from 0 to {cells[-1]}, so it may be data or the columns' numbers; "
            "remove it if it is not data, and otherwise put a line of names above it"
        )
    return False


def has_blank_diagonal(rows: Iterable[Row], first_column: int = 0) -> bool:
    cells = (row.cell(first_column + n).lower() for n, row in enumerate(rows))
    return all(cell in MISSING or not cell.strip("0.,") for cell in cells)


def _counts(cells: list[str]) -> bool:
    return cells[0] in ("0", "1") and cells == [str(int(cells[0]) + n) for n in range(len(cells))]


def _count_rows(lines: list[str], first: Row) -> int:
    return sum(line != "\n" and not line.startswith("#") for line in lines[first.line - 1 :])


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
