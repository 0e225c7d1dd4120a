"""A toy model of a rectangular wing in cruise. Lengths are in metres, forces in newtons and stress in megapascals."""

from math import pi

PRESSURE = 0.5 * 1.225 * 50**2  # of sea-level air at 50 m/s
ANGLE = 0.09  # of attack, in radians
DENSITY = {"al": 2_700, "ti": 4_500}
WALL = {"al": 0.002, "ti": 0.0015}  # the thickness of the spar's walls


def simulate(length: float, width: float, ribs: int, alloy: str) -> dict[str, float]:
    area, aspect = length * width, length / width
    lift_coefficient = 2 * pi * ANGLE * aspect / (aspect + 2)
    lift = PRESSURE * area * lift_coefficient

    sag = 0.0005 * length / ribs  # the skin sags between ribs that are far apart
    drag = PRESSURE * area * (0.008 + sag + lift_coefficient**2 / (0.85 * pi * aspect))

    spar_width, spar_height = 0.3 * width, 0.12 * width
    root_moment = lift * length / 8
    stress = root_moment / (WALL[alloy] * spar_width * spar_height) / 1e6
    metal = WALL[alloy] * (2 * (spar_width + spar_height) * length + ribs * width * spar_height)
    return {"lift": lift, "drag": drag, "stress": stress, "weight": 9.81 * DENSITY[alloy] * metal}
