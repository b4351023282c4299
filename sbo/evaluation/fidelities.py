"""Coarse models that are given as pymoo problems: checked against the true one, and run as simulators."""

from collections.abc import Mapping
from typing import Any

from pymoo.core.problem import Problem

from sbo.core.fidelities import check_name, checked_cost
from sbo.core.space import Space
from sbo.core.wording import blame
from sbo.evaluation.attempt import Simulator
from sbo.evaluation.simulators import PymooSimulator, SimulatorProblem, simulator_of
from sbo.evaluation.variables import space_of

USAGE = "fidelities=[(coarse_problem, 0.1)]"
COUNTS = ("n_obj", "n_ieq_constr", "n_eq_constr")


def named_fidelities(given: Any) -> dict[str, tuple[Problem, float]]:
    """Those of a list are called coarse, coarse2 and so on, so that a further one renames none."""
    if given is None:
        return {}
    if not isinstance(given, Mapping | list | tuple):
        raise TypeError(f"fidelities must be a list of problems with their costs, as in {USAGE}, not {given!r:.60}")
    listed = {"coarse" + str(place) * (place > 1): pair for place, pair in enumerate(given, 1)}
    named = {}
    for name, pair in (given if isinstance(given, Mapping) else listed).items():
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], Problem)):
            raise TypeError(f"fidelities: each is a pymoo problem with its cost, as in {USAGE}, not {pair!r:.60}")
        with blame(f"fidelities: {name}"):
            check_name(name)
            named[name] = pair[0], checked_cost(pair[1])
    return named


def own_fidelities(simulator: Simulator) -> dict[str, Simulator]:
    """Those that a problem brings itself, as that of a study file does."""
    if not isinstance(simulator, SimulatorProblem):
        return {}
    return {name: simulator.at(name) for name in simulator.description.fidelities}


def coarse_simulator(coarse: Problem, problem: Problem, true: Simulator) -> Simulator:
    """One that returns the true problem's responses if it has the same, and otherwise just its outputs."""
    _check_variables(space_of(coarse), space_of(problem))
    for count in COUNTS:
        if (own := getattr(coarse, count)) != getattr(problem, count):
            raise ValueError(
                f"its outputs differ: it has {count}={own}, and the true problem {getattr(problem, count)}"
            )
    simulator = simulator_of(coarse)
    if isinstance(simulator, SimulatorProblem) and isinstance(true, SimulatorProblem) and true.is_like(simulator):
        return simulator
    return PymooSimulator(coarse, standing_for=true.description)


def _check_variables(coarse: Space, true: Space) -> None:
    if set(coarse.names) != set(true.names):
        own, wanted = (f"{len(space.names)} ({', '.join(map(str, space.names)):.200})" for space in (coarse, true))
        raise ValueError(f"its variables differ: it has {own}, and the true problem {wanted}")
    for variable in true.variables:
        other = coarse.variables[coarse.names.index(variable.name)]
        for part, found, expected in (
            ("kind", other.kind, variable.kind),
            ("options", other.options, variable.options),
            ("bounds", (other.lower, other.upper), (variable.lower, variable.upper)),
        ):
            if found != expected:
                raise ValueError(
                    f"its variables differ: {variable.name} has the {part} {found}, and in the true problem {expected}"
                )
