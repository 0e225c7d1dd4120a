"""The one reader of tables, for regression data, points and `define`. docs/files.md lists the forms it takes."""

from islands.io.tables.table import Table, read_matrix, read_table
from islands.io.text import read_text

__all__ = ["Table", "read_matrix", "read_table", "read_text"]
