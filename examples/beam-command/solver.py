"""Stands in for a solver that knows nothing of Islands: a hollow cantilever with a load at its tip, in SI units."""

import json
import sys

MATERIALS = {"steel": (210e9, 7_850), "aluminium": (69e9, 2_700)}  # stiffness and density

with open(sys.argv[1]) as file:
    deck = dict(line.split() for line in file)
stiffness, density = MATERIALS[deck["MATERIAL"]]
height, width, wall, length, load = (float(deck[key]) for key in ("HEIGHT", "WIDTH", "WALL", "LENGTH", "LOAD"))

inner_height, inner_width = height - 2 * wall, width - 2 * wall
inertia = (width * height**3 - inner_width * inner_height**3) / 12
result = {
    "mass": density * length * (width * height - inner_width * inner_height),
    "deflection": load * length**3 / (3 * stiffness * inertia),
    "stress": load * length * height / (2 * inertia),
}
with open(sys.argv[2], "w") as file:
    json.dump(result, file)
