"""Distances between cities. The whole-number rules are those of TSPLIB 95 (Reinelt)."""

import math
from typing import NamedTuple

import numpy as np

from islands.applications.tsp.compiled import entry_point, internal, internal_inlined, unsigned
from islands.core.arrays import Floats

MATRIX, EXACT, ROUNDED, CEILING, ATT, MANHATTAN, MAXIMUM, XRAY1, XRAY2, GEO, GREAT_CIRCLE = range(11)

_EARTH_KM = 6371.0088  # the mean radius
_TSPLIB_EARTH_KM = 6378.388
_TSPLIB_PI = 3.141592


class Metric(NamedTuple):
    rule: int
    table: Floats  # the distances under MATRIX; otherwise three numbers for each city

    @staticmethod
    def of_points(rule: int, points: Floats) -> "Metric":
        """Under GEO and GREAT_CIRCLE, a point is a latitude and a longitude in degrees."""
        if rule == GEO:
            points = _TSPLIB_PI * points / 180
        if rule == GREAT_CIRCLE:
            points = _on_sphere(np.radians(points))
        table = np.zeros((len(points), 3))
        table[:, : points.shape[1]] = points
        return Metric(rule, table)

    def in_space(self) -> Floats:
        """Points that lie close together when their cities do."""
        return _on_sphere(self.table) if self.rule == GEO else self.table

    def tabulated(self) -> "Metric":
        if self.rule == MATRIX:
            return self
        matrix = np.empty((len(self.table), len(self.table)))
        _tabulate(self, matrix)
        return Metric(MATRIX, matrix)

    def lengths(self, tours: Floats) -> Floats:
        lengths = np.empty(len(tours))
        _measure_tours(self, np.ascontiguousarray(tours), lengths)
        return lengths


def _on_sphere(radians: Floats) -> Floats:
    latitude, longitude = radians[:, 0], radians[:, 1]
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


@internal_inlined
def distance(metric: Metric, a: int, b: int) -> float:
    table = metric.table
    i, j = unsigned(a), unsigned(b)
    if metric.rule == MATRIX:
        return table[i, j]
    return _between(metric.rule, table[i, 0], table[i, 1], table[i, 2], table[j, 0], table[j, 1], table[j, 2])


@internal
def _between(rule: int, ax: float, ay: float, az: float, bx: float, by: float, bz: float) -> float:
    x, y, z = abs(ax - bx), abs(ay - by), abs(az - bz)
    square = x * x + y * y + z * z
    if rule == EXACT:
        return math.sqrt(square)
    if rule == ROUNDED:
        return np.floor(math.sqrt(square) + 0.5)
    if rule == CEILING:
        return np.ceil(math.sqrt(square))
    if rule == ATT:
        return np.ceil(math.sqrt(square / 10))
    if rule == MANHATTAN:
        return np.floor(x + y + z + 0.5)
    if rule == MAXIMUM:
        return np.floor(max(x, y, z) + 0.5)
    if rule == GREAT_CIRCLE:
        return 2 * _EARTH_KM * math.asin(min(math.sqrt(square) / 2, 1.0))
    if rule == GEO:
        across = math.cos(y)
        cosine = 0.5 * ((1 + across) * math.cos(x) - (1 - across) * math.cos(ax + bx))
        return np.floor(_TSPLIB_EARTH_KM * math.acos(max(-1.0, min(cosine, 1.0))) + 1)
    turn = min(x, abs(x - 360))
    if rule == XRAY1:
        return np.floor(100 * max(turn, y, z) + 0.5)
    return np.floor(100 * max(turn / 1.25, y / 1.5, z / 1.15) + 0.5)


@entry_point
def _tabulate(metric: Metric, matrix: Floats) -> None:
    for a in range(len(matrix)):
        matrix[a, a] = 0.0
        for b in range(a):
            matrix[a, b] = matrix[b, a] = distance(metric, a, b)


@entry_point
def _measure_tours(metric: Metric, tours: Floats, lengths: Floats) -> None:
    cities = tours.shape[1]
    for row in range(len(tours)):
        total = 0.0
        last = int(tours[row, cities - 1])
        for place in range(cities):
            city = int(tours[row, place])
            total += distance(metric, last, city)
            last = city
        lengths[row] = total if cities > 1 else 0.0
