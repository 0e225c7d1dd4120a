"""A square table with a value for each pair of things, such as the distances between towns. Cells may be empty."""

import math
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from islands.core.arrays import Floats
from islands.io.tables.cells import COMMA, MISSING, Style, is_number, is_text, read_number, shown_style
from islands.io.tables.lines import Row, row_lines, split
from islands.io.tables.outline import find_separator, has_blank_diagonal, is_comment
from islands.io.tables.table import explained

_MOST_REMARKS = 10  # lines of titles and notes


class Square(NamedTuple):
    names: list[str] | None
    values: Floats  # in the order of the rows, with infinity for an empty cell and 0 on the diagonal
    certain: bool  # whether it has the same names along both edges, rather than only a blank diagonal


class _Summary(NamedTuple):
    """Of a row."""

    label: str
    width: int
    has_numbers: bool


class _Edges(NamedTuple):
    first_row: int
    first_column: int
    size: int
    names: list[str] | None
    order: list[int] | None = None  # each row's own column, if the edges have the same names

    def body(self, rows: Iterator[Row]) -> Iterator[Row]:
        return islice(rows, self.first_row, self.first_row + self.size)


def read_square(text: str, name: str, field: str) -> Square | None:
    """None for any other kind of table."""
    if text.count("\n") > 10 * (max(map(len, text.split("\n", 200)[:200])) + _MOST_REMARKS):
        return None  # far longer than wide, which spares a million points being cut twice
    with explained(name, field):
        lines = row_lines(text)
        separator = find_separator(lines)
        top = list(islice(split(lines, separator), 2 * _MOST_REMARKS))
        width = max((len(row.cells) for row in top), default=0)
        if sum(line != "\n" and line[0] != "#" for line in lines) > 2 * width + _MOST_REMARKS:
            return None

        def rows() -> Iterator[Row]:
            """Cut afresh for each use: millions of cells would take gigabytes as text."""
            return (row for row in split(lines, separator) if not is_comment(row, top))

        summaries = [_Summary(row.cells[0], row.width, any(map(is_number, row.cells))) for row in rows()]
        for start, head in enumerate(islice(rows(), _MOST_REMARKS)):
            edges = _find_edges(head, start, summaries[start:])
            if edges and (edges.order or has_blank_diagonal(edges.body(rows()), edges.first_column)):
                cells = (cell for row in edges.body(rows()) for cell in row.cells[edges.first_column :])
                style = shown_style(cell for cell in cells if "." in cell or "," in cell)
                values = _read_values(edges.body(rows()), edges, style, separator)
                return Square(edges.names, values, edges.order is not None)
            if head.filled > 2 and summaries[start].has_numbers:  # which is no title
                break
        return None


def _find_edges(head: Row, start: int, rows: list[_Summary]) -> _Edges | None:
    """`rows` begins with `head`."""
    cells = head.cells[: head.width]
    known = {_key(cell) for cell in cells}
    while len(rows) > 1 and not rows[-1].has_numbers and _key(rows[-1].label) not in known - {""}:
        rows = rows[:-1]  # notes below
    labels = [row.label for row in rows[1:]]
    down = [_key(label) for label in labels]
    for columns in (cells[1:], cells):  # R writes no corner
        across = [_key(cell) for cell in columns]
        named = sum(map(is_text, columns)) > len(columns) / 2
        if sorted(across) == sorted(down) and len(set(down)) == len(down) > (1 if named else 2):
            if named or not is_number(cells[0]):
                places = {key: place for place, key in enumerate(across)}
                return _Edges(start + 1, 1, len(labels), labels, [places[key] for key in down])
        elif named and len(set(across) & set(down)) > max(len(across) / 2, 2) and set(down) != known:
            odd = next((key for key in across + down if across.count(key) != 1 or down.count(key) != 1), "")
            spelled = next(cell for cell in columns + labels if _key(cell) == odd)
            raise ValueError(f"{spelled!r:.60} should stand once in the header, and once in the first column")
    has_labels = bool(labels) and all(map(is_text, labels))
    size = max(row.width for row in rows) - has_labels
    if size < 3:
        return None
    if len(rows) == size and rows[0].has_numbers and not any(map(is_text, cells[has_labels:])):
        return _Edges(start, has_labels, size, [row.label for row in rows] if has_labels else None)
    if len(rows) == size + 1 and len(cells) >= size:
        return _Edges(start + 1, has_labels, size, labels if has_labels else cells)
    return None


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _read_values(rows: Iterator[Row], edges: _Edges, style: Style | None, separator: str) -> Floats:
    values, short = np.full((edges.size, edges.size), np.inf), None
    order = edges.order or list(range(edges.size))
    for n, row in enumerate(rows):
        cells = row.cells[edges.first_column :]
        if row.width > edges.first_column + edges.size:
            raise ValueError(f"line {row.line} has more than {edges.size} values; remove the extra cells")
        if len(cells) < edges.size - (order[n] == edges.size - 1):
            short = short or row.line
        cells = (cells + [""] * edges.size)[: edges.size]
        cells[order[n]] = "0"
        values[n] = _read_row(cells, row.line, style, separator)
    values = values[:, order]
    above = np.triu(np.ones(values.shape, np.bool_), 1)
    if np.isinf(values[above]).all() or (np.isinf(values.T[above]).all() and not short):  # one triangle stands for both
        return np.minimum(values, values.T)
    if short:
        raise ValueError(f"line {short} has fewer than {edges.size} values; fill in the rest, or leave empty cells")
    return values


def _read_row(cells: list[str], line: int, style: Style | None, separator: str) -> list[float]:
    if style is not COMMA and (style or separator != ";"):
        with suppress(ValueError):  # the fast way, for plain numbers
            values = list(map(float, cells))
            if math.isfinite(sum(values)):
                return values
    values = []
    for place, cell in enumerate(cells, 1):
        try:
            values.append(math.inf if cell.lower() in MISSING else read_number(cell, style, separator))
        except ValueError as fault:
            raise ValueError(f"line {line}, value {place} {fault}") from None
    return values
