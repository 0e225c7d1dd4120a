"""Reads TSPLIB 95 files. Faults are raised as `Damage`."""

from collections.abc import Collection

import numpy as np

from islands.applications.tsp import distances
from islands.applications.tsp.distances import Metric
from islands.applications.tsp.files.sections import Damage, Key, Section, split
from islands.applications.tsp.instance import Instance
from islands.core import limits
from islands.core.arrays import Floats, Ints
from islands.errors import unknown

# The rule, and how many coordinates a city has.
_KINDS = {
    "EUC_2D": (distances.ROUNDED, 2),
    "EUC_3D": (distances.ROUNDED, 3),
    "CEIL_2D": (distances.CEILING, 2),
    "MAN_2D": (distances.MANHATTAN, 2),
    "MAN_3D": (distances.MANHATTAN, 3),
    "MAX_2D": (distances.MAXIMUM, 2),
    "MAX_3D": (distances.MAXIMUM, 3),
    "ATT": (distances.ATT, 2),
    "GEO": (distances.GEO, 2),
    "XRAY1": (distances.XRAY1, 3),
    "XRAY2": (distances.XRAY2, 3),
}
_TRIANGLES = [
    f"{half}{diagonal}_{way}" for half in ("UPPER", "LOWER") for diagonal in ("", "_DIAG") for way in ("ROW", "COL")
]


def read_tsplib(text: str) -> Instance:
    keys, sections = split(text)
    kind = _choice(keys, "TYPE", ("TSP", "ATSP")) if "TYPE" in keys else None
    for name in ("EDGE_DATA_SECTION", "DEPOT_SECTION", "DEMAND_SECTION"):
        if name in sections:
            raise Damage(sections[name].line, f"{name} does not apply to a plain tour; remove it")
    weights = _choice(keys, "EDGE_WEIGHT_TYPE", [*_KINDS, "EXPLICIT"])
    cities = _dimension(keys, limits.MATRIX_CITIES if weights == "EXPLICIT" else limits.GENES)

    drawing, directed, places = None, False, np.arange(cities)
    if weights == "EXPLICIT":
        layout = _choice(keys, "EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *_TRIANGLES])
        section = _section(sections, "EDGE_WEIGHT_SECTION")
        metric = Metric(distances.MATRIX, _matrix(section, layout, cities))
        directed = _is_directed(metric.table, section, kind)
        if directed:
            _dimension(keys, limits.ASYMMETRIC_CITIES)
        if "NODE_COORD_SECTION" in sections:
            axes = 3 if "NODE_COORD_TYPE" in keys and keys["NODE_COORD_TYPE"].value == "THREED_COORDS" else 2
            drawing = _coordinates(sections["NODE_COORD_SECTION"], cities, axes)[0][:, :2]
    else:
        if "EDGE_WEIGHT_SECTION" in sections:
            line = sections["EDGE_WEIGHT_SECTION"].line
            raise Damage(line, f"{weights} does not use listed distances; remove them, or make the type EXPLICIT")
        rule, axes = _KINDS[weights]
        points, places = _coordinates(_section(sections, "NODE_COORD_SECTION"), cities, axes)
        points = points[np.argsort(places)]  # a tour counts cities in the file's order, whatever their numbers
        if rule == distances.GEO:  # latitude, then longitude, each as degrees.minutes
            points = np.trunc(points) + 5 * (points - np.trunc(points)) / 3
        metric = Metric.of_points(rule, points)
        drawing = points[:, ::-1] if rule == distances.GEO else points[:, :2]
    if "DISPLAY_DATA_SECTION" in sections:
        drawing = _coordinates(sections["DISPLAY_DATA_SECTION"], cities, 2)[0][np.argsort(places)]
    if "FIXED_EDGES_SECTION" not in sections:
        return Instance(metric, drawing, directed)
    _dimension(keys, limits.MATRIX_CITIES)
    return Instance(metric, drawing, directed, places[_fixed_edges(sections["FIXED_EDGES_SECTION"], cities, directed)])


def _key(keys: dict[str, Key], name: str) -> Key:
    if name not in keys:
        raise Damage(None, f"it has no {name} line; add one at the top")
    return keys[name]


def _section(sections: dict[str, Section], name: str) -> Section:
    if name not in sections:
        raise Damage(None, f"it has no {name}; check that the file is whole")
    return sections[name]


def _choice(keys: dict[str, Key], name: str, known: Collection[str]) -> str:
    key = _key(keys, name)
    if key.value not in known:
        raise Damage(key.line, unknown(name, key.value[:60], known))
    return key.value


def _dimension(keys: dict[str, Key], most: int) -> int:
    key = _key(keys, "DIMENSION")
    if not (key.value.isdecimal() and len(key.value) < 20 and 1 <= int(key.value) <= most):
        raise Damage(key.line, f"DIMENSION is {key.value!r:.60}; this kind of file may hold 1 to {most:,} cities")
    return int(key.value)


def _coordinates(section: Section, cities: int, axes: int) -> tuple[Floats, Ints]:
    """Each city's point and its place in the section, by its number. Numbers may start from 0 as well as 1."""
    for line, row in zip(section.lines, section.rows, strict=True):
        if len(row.split()) != axes + 1:
            raise Damage(line, f"{row!r:.60} should be a city's number and its {axes} coordinates")
    _require_count(section, len(section.rows), cities, "cities", section.lines[cities : cities + 1])
    numbers = section.numbers()
    section.require_in_range(numbers)
    table = numbers.reshape(cities, axes + 1)
    first = int(table[0, 0] != 0)
    seen: dict[float, int] = {}
    for line, number in zip(section.lines, table[:, 0].tolist(), strict=True):
        if number % 1 or not first <= number < first + cities:
            raise Damage(line, f"{number:g} is not a city's number; count from {first} to {first + cities - 1}")
        if seen.setdefault(number, line) != line:
            raise Damage(line, f"city {number:.0f} is also on line {seen[number]}; give each city once")
    places = np.argsort(table[:, 0])
    return table[places, 1:], places


def _require_count(section: Section, found: int, wanted: int, what: str, surplus_lines: list[int]) -> None:
    if found != wanted:
        raise Damage(
            surplus_lines[0] if surplus_lines else section.last_line,
            f"{section.name} holds {found:,} {what}, and the header calls for {wanted:,}; "
            "check DIMENSION, and that the file is whole",
        )


def _matrix(section: Section, layout: str, cities: int) -> Floats:
    listed = np.ones((cities, cities), np.bool_)
    if layout != "FULL_MATRIX":
        gap = int("DIAG" not in layout)
        upper = layout.startswith("UPPER") == layout.endswith("ROW")  # one half's columns are the other's rows
        listed = np.triu(listed, gap) if upper else np.tril(listed, -gap)
    numbers, wanted = section.numbers(), int(listed.sum())
    surplus = [section.line_of(wanted)] if len(numbers) > wanted else []
    _require_count(section, len(numbers), wanted, f"numbers as {layout}", surplus)
    numbers[np.eye(cities, dtype=np.bool_)[listed]] = 0  # files put anything on the diagonal
    section.require_in_range(numbers)
    if layout == "FULL_MATRIX":
        return numbers.reshape(cities, cities)
    matrix = np.zeros((cities, cities))
    matrix[listed] = matrix.T[listed] = numbers
    return matrix


def _is_directed(matrix: Floats, section: Section, kind: str | None) -> bool:
    uneven = matrix != matrix.T
    if kind == "TSP" and uneven.any():
        a, b = divmod(int(uneven.argmax()), len(matrix))
        raise Damage(
            section.line_of(a * len(matrix) + b),
            f"city {a + 1} to {b + 1} is {matrix[a, b]:g}, but the way back is {matrix[b, a]:g}; "
            "make them equal, or write TYPE: ATSP",
        )
    return kind == "ATSP" or bool(uneven.any())


def _fixed_edges(section: Section, cities: int, directed: bool) -> Ints:
    numbers = section.numbers()
    numbers = numbers[:-1] if len(numbers) and numbers[-1] == -1 else numbers
    stray = np.flatnonzero(~np.isin(numbers, np.arange(1, cities + 1)))
    if len(stray):
        raise Damage(section.line_of(int(stray[0])), f"a fixed edge joins two of the cities from 1 to {cities}")
    if len(numbers) % 2:
        raise Damage(section.last_line, "a fixed edge lacks its second city; add it")
    edges = numbers.astype(np.int64).reshape(-1, 2) - 1
    far_end = list(range(cities))  # of the fixed path that ends at each city
    leaving, entering = [0] * cities, [0] * cities
    degrees, most = ((leaving, entering), 1) if directed else ((leaving, leaving), 2)
    for index, (a, b) in enumerate(edges.tolist()):
        degrees[0][a] += 1
        degrees[1][b] += 1
        closes_early = far_end[a] == b and (index < cities - 1 or a == b)
        if max(degrees[0][a], degrees[1][b]) > most or closes_early:
            message = f"no tour holds the edge {a + 1} {b + 1} with those before it; remove one"
            raise Damage(section.line_of(2 * index), message)
        first, last = far_end[a], far_end[b]
        far_end[first], far_end[last] = last, first
    return edges
