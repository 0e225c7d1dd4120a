"""The one reader of tables, for regression, tours and `define`. docs/files.md lists the forms it takes."""

from islands.io.tables.square import Square, read_square
from islands.io.tables.table import Table, read_matrix, read_table
from islands.io.text import read_text

__all__ = ["Square", "Table", "read_matrix", "read_square", "read_table", "read_text"]
