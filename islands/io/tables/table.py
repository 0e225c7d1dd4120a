"""A table's names and numbers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np

from islands.core.arrays import Floats
from islands.errors import JobError
from islands.io.tables.cells import COMMA, MISSING, POINT, Style, is_number, shown_style
from islands.io.tables.layout import BLANKS, Row, find_layout, is_comment, split
from islands.io.text import read_text

_CHUNK_ROWS = 10_000
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


class Table:
    """Columns count from 0, without those that are empty. Cells are converted only when they are asked for."""

    def __init__(self, text: str, name: str, field: str) -> None:
        self._name, self._field = name, field
        lines = [line + "\n" if line.strip(' \t,;|"`\x1a') else "\n" for line in text.split("\n")]
        with self._explained():
            layout = self._layout = find_layout(lines)
            self._first_line = layout.sample[0].line
            self._lines = lines[self._first_line - 1 :]
            self._drop_remarks()
            self._columns = [column for column in range(layout.width) if self._is_used(column)]
        self._empty = {n for n in set(range(layout.width)) - set(self._columns) if not layout.sample[0].cell(n)}
        header = layout.header
        self.names = [" ".join(header.cell(column).split()) for column in self._columns] if header else None
        self.width = len(self._columns)
        # Judged by the first rows: `numbers` still refuses a bad cell further down.
        self.numeric = [n for n, column in enumerate(self._columns) if column in layout.numeric]

    def numbers(self, columns: Sequence[int] | None = None) -> Floats:
        """These columns, or all, as a matrix of finite numbers. Raises JobError at a missing or text cell."""
        wanted = self._columns if columns is None else [self._columns[column] for column in columns]
        with self._explained():
            values = self._read_plain(wanted)
            return self._read_by_cell(wanted) if values is None else values

    def is_text(self, column: int) -> bool:
        """Whether none of the column's first cells is a number."""
        return not any(is_number(row.cell(self._columns[column])) for row in self._layout.sample)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise JobError(self._field, f"{self._name}: {error}") from None

    def _rows(self) -> Iterator[Row]:
        return split(self._lines, self._layout.separator, self._first_line)

    def _is_used(self, column: int) -> bool:
        """False for an empty column, and for the unnamed row numbers that pandas and R write first."""
        header, sample = self._layout.header, self._layout.sample
        if header and header.cell(column):
            return True
        if header and column == 0:
            cells = [row.cell(0) for row in self._layout.sample]
            if any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1)):
                return False
        return any(row.cell(column) for row in sample)

    def _must_be_empty(self, column: int) -> bool:
        return column >= self._layout.width or column in self._empty

    def _drop_remarks(self) -> None:
        """Blanks comments, repeats of the header, and notes below the table."""
        lines, layout = self._lines, self._layout

        def row_at(n: int) -> Row:
            return next(split([lines[n]], layout.separator, self._first_line + n), Row(0, [""]))

        header = layout.header
        starts = ("#", header.cells[0] or "#", f'"{header.cells[0]}"') if header else ("#",)
        for n in [n for n, line in enumerate(lines) if line.startswith(starts)]:
            row = row_at(n)
            label_and_numbers = row.cells[0] != "#" and " " not in row.cells[0] and any(map(is_number, row.cells))
            if (header and row.cells == header.cells) or (is_comment(row) and not label_and_numbers):
                lines[n] = "\n"
        for n in range(len(lines) - 1, 0, -1):
            row = row_at(n)
            label = next((cell for cell in row.cells if cell), "")
            if _SUMMARY.fullmatch(label) and not any(label in other.cells for other in layout.sample if other != row):
                raise ValueError(f"line {row.line} looks like a row of totals, not of data; remove it")
            set_apart = lines[n - 1] == "\n" or (len(row.cells) == 1 and layout.width > 1)
            is_note = set_apart and row.cells[0][:1].isalpha() and not any(map(is_number, row.cells))
            if row.filled and not is_note:
                break
            lines[n] = "\n"

    def _style(self) -> Style | None:
        layout = self._layout
        return shown_style(row.cell(column) for row in layout.sample for column in layout.numeric)

    def _read_plain(self, wanted: list[int]) -> Floats | None:
        """The fast way, for rows of equal length whose numbers have no grouping. None when it does not apply."""
        layout, lines, style = self._layout, self._lines, self._style()
        if style is COMMA or (style is None and layout.separator == ";"):
            if layout.separator == "," or any("." in line for line in lines):
                return None
            if style is COMMA:
                lines = [line.replace(",", ".") for line in lines]
        first = layout.sample[0]
        if first.width > layout.width or len(first.cells) <= max(wanted, default=0):
            return None
        fields = [(str(column), "f8" if column in wanted else "U1") for column in range(len(first.cells))]
        rows = len(lines) - lines.count("\n")
        separator = None if layout.separator == BLANKS else layout.separator
        with suppress(ValueError):
            if rows:
                records = np.loadtxt(lines, fields, comments=None, delimiter=separator, quotechar='"', ndmin=1)
                values = np.column_stack([records[str(column)] for column in wanted])
                spills = any((records[str(n)] != "").any() for n in range(len(fields)) if self._must_be_empty(n))
                if len(values) == rows and not spills and np.isfinite(values).all():
                    return values
        return None

    def _read_by_cell(self, wanted: list[int]) -> Floats:
        style = self._style() or shown_style(row.cell(column) for row in self._rows() for column in wanted)
        rows, chunks = self._rows(), []
        while chunk := list(islice(rows, _CHUNK_ROWS)):
            chunks.append(np.array([self._read_row(row, wanted, style) for row in chunk]))
        if not chunks:
            raise ValueError("it has no rows of numbers")
        return np.concatenate(chunks)

    def _read_row(self, row: Row, wanted: list[int], style: Style | None) -> list[float]:
        layout = self._layout
        if row.width > layout.width:
            raise ValueError(
                f"line {row.line} has {row.width} cells, but the table has {layout.width} columns; "
                "remove the extra cells, or quote a cell that holds the separator"
            )
        for column in self._empty:
            if row.cell(column):
                raise ValueError(f"line {row.line} has a cell in column {column + 1}, which is empty above; remove it")
        if any("\n" in cell and cell.count(layout.separator) >= layout.width - 1 for cell in row.cells):
            raise ValueError(f"line {row.line} opens a quote that runs over the next rows; close it")
        values = [self._read_cell(row, column, style) for column in wanted]
        if layout.numeric and len(row.cells) <= layout.numeric[-1]:
            raise ValueError(f"line {row.line} has only {len(row.cells)} of the {layout.width} cells; fill in the rest")
        return values

    def _read_cell(self, row: Row, column: int, style: Style | None) -> float:
        cell = row.cell(column)
        value = (style or POINT).value(cell)
        doubtful = style is None and ("," in cell or ("." in cell and self._layout.separator == ";"))
        if abs(value) < np.inf and not doubtful:
            return value
        name = self._layout.header.cell(column) if self._layout.header else ""
        place = f"line {row.line}, column {name!r:.60}" if name else f"line {row.line}, column {column + 1}"
        if cell.lower() in MISSING:
            raise ValueError(f"{place} is {f'{cell!r}' if cell else 'empty'}; fill in a number, or remove the row")
        if not is_number(cell):
            raise ValueError(f"{place} holds {cell!r:.60}, which is not a number; write a plain number")
        if abs(value) == np.inf:
            raise ValueError(f"{place} holds {cell!r:.60}, which is too large; rescale the column")
        if style is None:
            raise ValueError(
                f"{place} holds {cell!r:.60}, whose mark may be decimal or may group thousands; "
                "save the numbers without grouping, or with another count of decimals"
            )
        raise ValueError(
            f"{place} holds {cell!r:.60}, but other cells have {style.decimal!r} as their decimal mark; use one mark"
        )


def read_table(path: Path, field: str) -> Table:
    """`field` is where the job names the file: every fault is a JobError there."""
    return Table(read_text(path, field), path.name, field)


def read_matrix(path: Path, field: str) -> Floats:
    """All the numbers of a table, as a 2-D array, without its header and, if it has one, a first column of labels."""
    table = read_table(path, field)
    return table.numbers(range(int(table.names is not None and table.width > 1 and table.is_text(0)), table.width))
