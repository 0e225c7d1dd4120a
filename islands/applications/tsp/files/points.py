"""Reads a table of points, finding its coordinates among ids, names and other columns."""

import re
from typing import Literal

import numpy as np

from islands.applications.tsp import distances
from islands.applications.tsp.distances import Metric
from islands.applications.tsp.instance import Instance
from islands.core import limits
from islands.core.arrays import Floats
from islands.errors import JobError, unknown
from islands.io.tables import Table

Distance = Literal["euclidean", "great_circle"]

_ROLES = {
    "x": {"x", "xcoord", "coordx", "easting"},
    "y": {"y", "ycoord", "coordy", "northing"},
    "z": {"z", "zcoord", "coordz"},
    "longitude": {"longitude", "lon", "long", "lng", "longitud", "longitudine", "längengrad", "lengtegraad"},
    "latitude": {"latitude", "lat", "latitud", "latitudine", "breitengrad", "breedtegraad"},
    "label": {"id", "no", "nr", "number", "index", "name", "city", "node", "stop", "point", "label"},
}
# A name that says nothing, such as `a` or `V2`, or that speaks of a position without saying which axis.
_MAY_BE_AXIS = re.compile(
    r"^\W*[a-z]?[\W\d_]*$|^(col(umn)?|var|dim|unnamed|first|second)[\W\d_]*$"
    r"|coord|koord|pos|axis|east|north|west|south|horiz|vert|^row$|rechtswert|hochwert",
    re.IGNORECASE,
).search


def read_points(table: Table, named: list[str | int] | None, distance: Distance | None) -> tuple[Instance, Distance]:
    """The cities, and the distance that applies to them."""
    roles = _roles(table)
    columns = _find_columns(table, roles) if named is None else _look_up(table, named)
    found = [roles[column] for column in columns]
    geographic = set(found) == {"latitude", "longitude"}
    distance = distance or ("great_circle" if geographic else "euclidean")
    points = table.numbers(columns)
    if len(points) > limits.GENES:
        raise JobError("problem.file", f"holds {len(points):,} points, and a tour may have {limits.GENES:,}")
    _require_within(points, limits.TOUR_NUMBER, "coordinate", "rescale the points")
    if distance == "euclidean":
        drawing = points[:, ::-1] if geographic and found[0] == "latitude" else points[:, :2]
        return Instance(Metric.of_points(distances.EXACT, points), drawing), distance

    if len(columns) != 2:
        raise JobError("problem.columns", "great_circle takes two columns; give the latitude's, then the longitude's")
    if found[0] in ("longitude", "x"):
        points = points[:, ::-1]
    advice = 'check the columns, or set problem.distance = "euclidean"'
    _require_within(points[:, :1], 90, "latitude", advice)
    _require_within(points[:, 1:], 360, "longitude", advice)
    return Instance(Metric.of_points(distances.GREAT_CIRCLE, points), points[:, ::-1]), distance


def names_axes(names: list[str]) -> bool:
    roles = set(map(_role, names))
    return roles >= {"x", "y"} or roles >= {"latitude", "longitude"}


def _roles(table: Table) -> list[str | None]:
    """A column of text, such as "long name", yields its role to a column of numbers."""
    roles = [_role(name) for name in table.names or [""] * table.width]
    taken = {roles[column] for column in table.numeric}
    return [None if role in taken and table.is_text(column) else role for column, role in enumerate(roles)]


def _role(name: str) -> str | None:
    """By the words of a column's name, such as "Latitude (deg)", "posX" or "stop_id"."""
    words = {word.lower() for word in re.findall(r"[A-ZÄ]?[a-zä]+|[A-ZÄ]+(?![a-zä])", name)}
    return next((role for role, marks in _ROLES.items() if words & marks), None)


def _find_columns(table: Table, roles: list[str | None]) -> list[int]:
    for axes in (("x", "y", "z"), ("x", "y"), ("latitude", "longitude")):
        if all(roles.count(axis) == 1 for axis in axes):
            return [roles.index(axis) for axis in axes]
    columns = [column for column in table.numeric if roles[column] != "label"]
    if len(columns) == 3 and _counts_rows(table.numbers(columns[:1])[:, 0]):
        columns = columns[1:]
    names = table.names or [""] * table.width
    unnamed = [column for column in columns if roles[column] is None]
    # Not x beside a weight, nor the km and minutes of a list of roads.
    if len(columns) == 2 and len(unnamed) != 1 and all(_MAY_BE_AXIS(names[column]) for column in unnamed):
        return columns
    if len(table.numeric) < 2:
        raise JobError(
            "problem.file", "needs two columns of numbers, such as x and y; a square of distances; or a TSPLIB header"
        )
    choices = [names[column] or column + 1 for column in table.numeric]
    raise JobError(
        "problem.columns",
        f"nothing shows which columns are coordinates; if two of {choices!r:.200} are, list them here. "
        "Distances need a square table, with the same names along both edges",
    )


def _counts_rows(values: Floats) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _look_up(table: Table, named: list[str | int]) -> list[int]:
    columns = []
    for name in named:
        if isinstance(name, int):
            if not 1 <= name <= table.width:
                raise JobError("problem.columns", f"there is no column {name}; count from 1 to {table.width}")
            columns.append(name - 1)
        elif table.names is None:
            raise JobError("problem.columns", "the file has no header; give the columns' numbers, from 1")
        elif name in table.names:
            columns.append(table.names.index(name))
        else:
            raise JobError("problem.columns", unknown("column", name, table.names))
    if len(set(columns)) < len(columns):
        raise JobError("problem.columns", "holds a column twice; give one for each axis")
    return columns


def _require_within(values: Floats, bound: float, what: str, advice: str) -> None:
    outside = np.argwhere(np.abs(values) > bound)
    if len(outside):
        row, column = outside[0]
        message = f"point {row + 1} has the {what} {values[row, column]:g}, outside +-{bound:g}; {advice}"
        raise JobError("problem.file", message)
