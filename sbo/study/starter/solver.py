"""A stand-in for your solver: beam theory for a box-section cantilever, in mm, N and MPa."""

import json
import sys
from pathlib import Path

# Young's modulus, yield strength, and density in kg/mm³.
MATERIALS = {"steel": (210e3, 355.0, 7.85e-6), "aluminium": (70e3, 240.0, 2.70e-6)}

inputs = dict(line.split() for line in Path(sys.argv[1]).read_text().splitlines())
modulus, strength, density = MATERIALS[inputs["material"]]
height, width, wall, length, load = (float(inputs[name]) for name in ("height", "width", "wall", "length", "load"))

area = height * width - (height - 2 * wall) * (width - 2 * wall)
inertia = (width * height**3 - (width - 2 * wall) * (height - 2 * wall) ** 3) / 12
stress = load * length * height / (2 * inertia)
# A thin flange buckles before it yields.
buckling_stress = 3.6 * modulus * (wall / width) ** 2

results = {"mass": density * area * length, "deflection": load * length**3 / (3 * modulus * inertia)}
Path("results.json").write_text(json.dumps(results))
print(f"safety factor = {min(strength, buckling_stress) / stress:.8E}")
