"""Simulated problems whose variables scatter as built, with the best known designs that keep a yield of 95%."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from problems.formula import Formula
from problems.simulators import circuits, continua, cycles, frame, microwave

RELIABILITY = 0.95
OPTIMA_FILE = Path(__file__).with_name("reliable_optima.json")


class Scattered(NamedTuple):
    """`deviations` has a standard deviation for each variable: an amount, or text for a share of its value."""

    group: str
    make: Callable[[], Formula]
    deviations: list[Any]
    needs: str

    def sizes(self, x: np.ndarray) -> np.ndarray:
        pairs = zip(self.deviations, x, strict=True)
        return np.array([float(d[:-1]) / 100 * abs(value) if isinstance(d, str) else d for d, value in pairs])


# No setting of the optimizer may be chosen by its results on the untuned group.
SCATTERED = {
    "audio_stage": Scattered("tuned", circuits.audio_stage, [0.005] * 5 + [0.02, 0.02, 0.2, 25.0], "ngspice"),
    "heat_pump": Scattered("tuned", cycles.heat_pump, [0.05, 0.1, 0.25, 0.5, 0.5, 0.005], "CoolProp"),
    "stub_filter": Scattered("tuned", microwave.stub_filter, ["1.5%"] * 3 + [0.4] * 3, "skrf"),
    "steel_frame": Scattered("tuned", frame.steel_frame, [3.0] * 15 + ["3%"] * 15, "openseespy"),
    "mirror_amplifier": Scattered("untuned", circuits.mirror_amplifier, [0.015] * 7 + [0.15], "ngspice"),
    "cooling_fin": Scattered("untuned", continua.cooling_fin, [0.3] + [0.2] * 6, "skfem triangle"),
    "narrow_match": Scattered("untuned", microwave.narrow_match, ["2%"] * 3 + [0.5] * 3, "skrf"),
}


def copies(case: Scattered, x: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    return x + np.random.default_rng(seed).standard_normal((count, len(x))) * case.sizes(x)


def true_yield(case: Scattered, x: np.ndarray, count: int = 2000) -> float:
    """By plain Monte Carlo on the simulator. A run that fails does not pass."""
    problem = case.make()
    return float(np.mean([np.max(problem.function(copy)[problem.n_obj :]) <= 0 for copy in copies(case, x, count)]))


def reliable_optima() -> dict[str, dict[str, Any]]:
    """By name: the best known "optimum" that keeps the reliability, its "design" and "yield", and found "by" what."""
    return json.loads(OPTIMA_FILE.read_text())
