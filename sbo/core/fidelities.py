"""What runs at several fidelities cost. The unit is a true run."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

# Sums of costs are exact to so many decimals.
DECIMALS = 10
LEAST_COST = 1e-9


def checked_cost(cost: Any) -> float:
    if isinstance(cost, bool) or not isinstance(cost, Real) or not 0 < float(cost) < 1:
        raise ValueError(f"the cost is a share of a true run's, so it must be positive and below 1, not {cost!r}")
    if float(cost) < LEAST_COST:
        raise ValueError(f"the cost must be at least {LEAST_COST:g}, not {cost!r}")
    return float(cost)


def total_cost(costs: Iterable[float]) -> float:
    """Ten tenths make exactly one."""
    return round(math.fsum(costs), DECIMALS)
