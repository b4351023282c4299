"""A termination for when more runs will not pay."""

from typing import Any

from pymoo.core.termination import TerminateIfAny, Termination
from pymoo.termination.max_eval import MaximumFunctionCallTermination

from sbo.core.remaining import read_amount
from sbo.core.wording import blame


class SmallGain(Termination):
    def __init__(self, min_gain: str | float) -> None:
        super().__init__()
        with blame("min_gain"):
            self.size, self.is_share = read_amount(min_gain)

    def check(self, n_obj: int) -> None:
        if n_obj > 1 and not self.is_share:
            raise ValueError('min_gain: with several objectives, give a share of the hypervolume, such as "1%"')

    def _update(self, algorithm: Any) -> float:
        if not hasattr(algorithm, "study"):
            raise TypeError(f"GainTermination works with SBO alone, not with {type(algorithm).__name__}")
        gain = algorithm.study.remaining_gain
        return float(gain is not None and (gain.share if self.is_share else gain.amount) < self.size)


class GainTermination(TerminateIfAny):
    """Stop `SBO` once the gain that it expects of further runs is small.

    Parameters
    ----------
    min_gain : str or float
        A share of the best objective or of the front's hypervolume, such as "1%"; or an amount of the objective.
    n_max_evals : int
        The budget, at which it stops in any case.
    """

    def __init__(self, min_gain: str | float, n_max_evals: float) -> None:
        super().__init__(SmallGain(min_gain), MaximumFunctionCallTermination(n_max_evals))
