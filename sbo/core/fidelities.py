"""The fidelities of a study, and what their runs cost. The unit is a true run."""

import math
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from sbo.core.wording import blame

# Sums of costs are exact to so many decimals.
DECIMALS = 10
LEAST_COST = 1e-9
# Simulations and tables of results have the name of the fidelity under this key. The true one need not be named.
FIDELITY, TRUE = "fidelity", "true"


def check_name(name: Any) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w+-]*", name)) or name == TRUE:
        raise ValueError(f"a coarse model needs a name of its own, of letters, digits, _ and -, unlike {name!r}")


def checked_cost(cost: Any) -> float:
    if isinstance(cost, bool) or not isinstance(cost, Real) or not 0 < float(cost) < 1:
        raise ValueError(f"the cost is a share of a true run's, so it must be positive and below 1, not {cost!r}")
    if float(cost) < LEAST_COST:
        raise ValueError(f"the cost must be at least {LEAST_COST:g}, not {cost!r}")
    return float(cost)


def checked_table(table: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """That of a study file. The one without a cost, or else the one that costs 1, is the true fidelity."""
    true, keys = _true_name(table), {key for settings in table.values() for key in settings} - {"cost"}
    for name, settings in table.items():
        with blame(name):
            if name != true:
                if "cost" not in settings:
                    raise ValueError(f"has no cost, and nor has {true}; only the true fidelity goes without one")
                check_name(name)
                checked_cost(settings["cost"])
            if missing := sorted(keys - set(settings)):
                raise ValueError(f"has no {missing[0]}, which another has; give every fidelity the same keys")
            if FIDELITY in settings or not all(isinstance(value, str | int | float) for value in settings.values()):
                raise ValueError(f"takes only text, numbers, true or false, and no key named {FIDELITY}")
    if keys and true is None:
        raise ValueError(f"does not say what a true run has; add a line without a cost: fine = {{ {min(keys)} = ... }}")
    return table


def costs_and_settings(table: Mapping[str, dict[str, Any]]) -> tuple[dict[str, float], dict[str, dict[str, Any]]]:
    """A checked table, as a description holds it."""
    true = _true_name(table)
    costs = {name: float(own["cost"]) for name, own in table.items() if name != true}
    settings = {"": {FIDELITY: TRUE}} if table else {}
    for name, own in table.items():
        settings["" if name == true else name] = {FIDELITY: name} | {key: own[key] for key in own if key != "cost"}
    return costs, settings


def _true_name(table: Mapping[str, dict[str, Any]]) -> str | None:
    free = [name for name, own in table.items() if "cost" not in own]
    whole = [name for name, own in table.items() if own.get("cost") == 1 and len(table) > 1]
    return next(iter(free + whole), None)


def total_cost(costs: Iterable[float]) -> float:
    """Ten tenths make exactly one."""
    return round(math.fsum(costs), DECIMALS)
