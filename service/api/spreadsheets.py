"""Rows of JSON data as CSV."""

import csv
import io
import json
from typing import Any

from fastapi import Response

from islands.io.rows import cells

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_reply(name: str, rows: list[dict[str, Any]], total: int) -> Response:
    flat = [dict(cells(row)) for row in rows]
    columns = list({column: None for row in flat for column in row})
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in flat)
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"', "X-Total-Count": str(total)}
    return Response(text.getvalue(), media_type="text/csv", headers=headers)


def _as_text(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, list):
        return json.dumps(cell)
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r"))):
        return "'" + cell
    return cell
