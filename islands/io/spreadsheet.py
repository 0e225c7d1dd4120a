"""Writes nested rows as CSV."""

import csv
import io
import json
import marshal
import tempfile
from collections.abc import Iterable, Mapping
from typing import IO, Any

from islands.io.rows import cells

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(rows: Iterable[Mapping[str, Any]], file: IO[bytes]) -> None:
    """Holds one row in memory at a time. The lines wait on disk, because any row may bring a new column."""
    columns: dict[str, None] = {}
    count = 0
    with tempfile.TemporaryFile() as spool:
        for row in rows:
            flat = dict(cells(row))
            columns |= dict.fromkeys(flat)
            marshal.dump((len(columns), _line(map(flat.get, columns))), spool)
            count += 1
        if count:
            file.write(_line(columns) + b"\r\n")
        spool.seek(0)
        for _ in range(count):
            width, line = marshal.load(spool)
            file.write(line + b"," * (len(columns) - width) + b"\r\n")


def _line(values: Iterable[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(map(_as_text, values))
    return text.getvalue().removesuffix("\r\n").encode(errors="replace")


def _as_text(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, list):
        return json.dumps(cell)
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r"))):
        return "'" + cell
    return cell
