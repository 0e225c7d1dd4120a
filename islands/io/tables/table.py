"""A table's names and numbers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np

from islands.core.arrays import Floats
from islands.errors import JobError
from islands.io.tables.cells import COMMA, Style, is_number, is_text, read_number, shown_style
from islands.io.tables.lines import BLANKS, Row, row_lines, split
from islands.io.tables.outline import find_outline, is_comment
from islands.io.text import read_text

_CHUNK_ROWS = 10_000
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


class Table:
    """Columns count from 0, without those that are empty. Cells are converted only when they are asked for."""

    def __init__(self, text: str, name: str, field: str) -> None:
        self._name, self._field = name, field
        lines = row_lines(text)
        with explained(self._name, self._field):
            outline = self._outline = find_outline(lines)
            self._first_line = outline.sample[0].line
            self._lines = lines[self._first_line - 1 :]
            self._drop_remarks()
            self._columns = [column for column in range(outline.width) if self._is_used(column)]
        self._empty = {n for n in set(range(outline.width)) - set(self._columns) if not outline.sample[0].cell(n)}
        header = outline.header
        self.names = [" ".join(header.cell(column).split()) for column in self._columns] if header else None
        self.width = len(self._columns)
        # Judged by the first rows: `numbers` still refuses a bad cell further down.
        self.numeric = [n for n, column in enumerate(self._columns) if column in outline.numeric]

    def numbers(self, columns: Sequence[int] | None = None) -> Floats:
        """These columns, or all, as a matrix of finite numbers. Raises JobError at a missing or text cell."""
        wanted = self._columns if columns is None else [self._columns[column] for column in columns]
        with explained(self._name, self._field):
            values = self._read_plain(wanted)
            return self._read_by_cell(wanted) if values is None else values

    def is_text(self, column: int) -> bool:
        """Whether none of the column's first cells is a number."""
        return not any(is_number(row.cell(self._columns[column])) for row in self._outline.sample)

    def has_row_labels(self) -> bool:
        """Whether, below a header, the first column is text or repeats the names of the others."""
        if self.names is None or self.width < 2:
            return False
        first = [row.cell(self._columns[0]) for row in self._outline.sample]
        return self.is_text(0) or (self.width > 2 and first == self.names[1:][: max(len(first), 2)])

    def _rows(self) -> Iterator[Row]:
        return split(self._lines, self._outline.separator, self._first_line)

    def _is_used(self, column: int) -> bool:
        """False for an empty column, and for the unnamed row numbers that pandas and R write first."""
        header, sample = self._outline.header, self._outline.sample
        if header and header.cell(column):
            return True
        if header and column == 0:
            cells = [row.cell(0) for row in self._outline.sample]
            if any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1)):
                return False
        return any(row.cell(column) for row in sample)

    def _must_be_empty(self, column: int) -> bool:
        return column >= self._outline.width or column in self._empty

    def _drop_remarks(self) -> None:
        """Blanks comments, repeats of the header, and notes below the table."""
        lines, outline = self._lines, self._outline

        def row_at(n: int) -> Row:
            return next(split([lines[n]], outline.separator, self._first_line + n), Row(0, [""]))

        repeats = outline.header if outline.header and any(map(is_text, outline.header.cells)) else None
        starts = ("#", repeats.cells[0] or "#", f'"{repeats.cells[0]}"') if repeats else ("#",)
        for n in [n for n, line in enumerate(lines) if line.lstrip().startswith(starts)]:
            row = row_at(n)
            if (repeats and row.cells == repeats.cells) or is_comment(row, outline.sample[:20]):
                lines[n] = "\n"
        for n in range(len(lines) - 1, 0, -1):
            row = row_at(n)
            label = next((cell for cell in row.cells if cell), "")
            if _SUMMARY.fullmatch(label) and not any(label in other.cells for other in outline.sample if other != row):
                raise ValueError(f"line {row.line} looks like a row of totals, not of data; remove it")
            set_apart = lines[n - 1] == "\n" or (len(row.cells) == 1 and outline.width > 1)
            is_note = set_apart and row.cells[0][:1].isalpha() and not any(map(is_number, row.cells))
            if row.filled and not is_note:
                break
            lines[n] = "\n"

    def _style(self) -> Style | None:
        outline = self._outline
        return shown_style(row.cell(column) for row in outline.sample for column in outline.numeric)

    def _read_plain(self, wanted: list[int]) -> Floats | None:
        """The fast way, for rows of equal length whose numbers have no grouping. None when it does not apply."""
        outline, lines, style = self._outline, self._lines, self._style()
        if style is COMMA or (style is None and outline.separator == ";"):
            if outline.separator == "," or any("." in line for line in lines):
                return None
            if style is COMMA:
                lines = [line.replace(",", ".") for line in lines]
        first = outline.sample[0]
        if first.width > outline.width or len(first.cells) <= max(wanted, default=0):
            return None
        fields = [(str(column), "f8" if column in wanted else "U1") for column in range(len(first.cells))]
        rows = len(lines) - lines.count("\n")
        separator = None if outline.separator == BLANKS else outline.separator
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
        outline = self._outline
        if row.width > outline.width:
            raise ValueError(
                f"line {row.line} has {row.width} cells, but the table has {outline.width} columns; "
                "remove the extra cells, or quote a cell that holds the separator"
            )
        for column in self._empty:
            if row.cell(column):
                raise ValueError(f"line {row.line} has a cell in column {column + 1}, which is empty above; remove it")
        if any("\n" in cell for cell in row.cells):
            raise ValueError(f"line {row.line} opens a quote that runs over the next rows; close it")
        values = [self._read_cell(row, column, style) for column in wanted]
        if outline.numeric and len(row.cells) <= outline.numeric[-1]:
            raise ValueError(
                f"line {row.line} has only {len(row.cells)} of the {outline.width} cells; fill in the rest"
            )
        return values

    def _read_cell(self, row: Row, column: int, style: Style | None) -> float:
        try:
            return read_number(row.cell(column), style, self._outline.separator)
        except ValueError as fault:
            name = self._outline.header.cell(column) if self._outline.header else ""
            raise ValueError(f"line {row.line}, column {f'{name!r:.60}' if name else column + 1} {fault}") from None


@contextmanager
def explained(name: str, field: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise JobError(field, f"{name}: {error}") from None


def read_table(path: Path, field: str) -> Table:
    """`field` is where the job names the file: every fault is a JobError there."""
    return Table(read_text(path, field), path.name, field)


def read_matrix(path: Path, field: str) -> Floats:
    """All the numbers of a table, as a 2-D array, without its header and, if it has one, a first column of labels."""
    table = read_table(path, field)
    matrix = table.numbers(range(int(table.has_row_labels()), table.width))
    rows, columns = matrix.shape
    if table.names is None and columns == rows + 1 > 4 and (matrix[:, 0] == np.arange(rows)).all():
        raise JobError(
            field,
            f"{path.name}: its first column counts from 0 to {rows - 1} beside a square, so it may be data or the "
            "rows' numbers; remove it if it is not data, and otherwise put a line of names at the top",
        )
    return matrix
