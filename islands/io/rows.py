"""Nested JSON data as flat rows, for spreadsheets and pandas, and how many to fetch at once."""

from collections.abc import Iterator
from typing import Any

from islands.core import limits

_LONGEST_SPREAD = 1_000  # a longer array stays in one cell, since spreadsheets have few columns
_PAGE_BYTES = 4 * 2**20
_PAGE_GROWTH = 4


def cells(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Column names such as `variables.x[3]`, each with its value."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from cells(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and len(value) <= _LONGEST_SPREAD:
        for index, item in enumerate(value):
            yield from cells(item, f"{name}[{index}]")
    else:
        yield name, value


def by_island(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A history with a row for each island in each generation."""
    return [
        {key: row[key] for key in ("run", "generation", "evaluations", "best")}
        | {key if key == "island" else f"island_{key}": value for key, value in island.items()}
        for row in history
        for island in row["islands"] or [{}]
    ]


def next_page_rows(rows: int, size: int) -> int:
    """How many rows to fetch after a page of so many rows and bytes. It grows by steps, as later rows may be larger."""
    return max(min(rows * _PAGE_BYTES // max(size, 1), rows * _PAGE_GROWTH, limits.PAGE_ROWS), 1)
