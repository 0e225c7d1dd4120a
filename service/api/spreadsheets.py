"""Rows of JSON data as CSV."""

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

from fastapi import Response

_FORMULA_STARTS = ("=", "+", "-", "@")
_LONGEST_SPREAD = 1_000  # a longer array stays in one cell, since spreadsheets have few columns


def csv_reply(name: str, rows: list[dict[str, Any]], total: int) -> Response:
    flat = [dict(_cells(row)) for row in rows]
    columns = list({column: None for row in flat for column in row})
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in flat)
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"', "X-Total-Count": str(total)}
    return Response(text.getvalue(), media_type="text/csv", headers=headers)


def _cells(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _cells(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and len(value) <= _LONGEST_SPREAD:
        for index, item in enumerate(value):
            yield from _cells(item, f"{name}[{index}]")
    else:
        yield name, json.dumps(value) if isinstance(value, list) else value


def _as_text(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r"))):
        return "'" + cell
    return cell
