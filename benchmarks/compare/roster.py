"""The optimizers and the cases that each is made for.

An optimizer is a function of a trial and a seed. It spends the case's budget, and returns the design or designs that
it would report to its user, which are scored only under noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from problems.trial import Trial, by_itself

# Peers land on a constraint's boundary from either side, and their users accept that.
PEER_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Optimizer:
    """`function` is named, not imported, because no environment holds every `library`."""

    label: str
    library: str
    function: str
    suits: Callable[[Trial], bool] = lambda _: True
    tolerance: float = PEER_TOLERANCE

    @property
    def installed(self) -> bool:
        return find_spec(self.library) is not None

    def load(self) -> Callable[[Trial, int], Any]:
        return resolve_name(f"{__package__}.{self.function}")


def plain(trial: Trial) -> bool:
    """Real variables, and evaluations that are exact and never fail."""
    return not (hasattr(trial, "vars") or trial.case.noise or trial.case.fails)


def plain_scalar(trial: Trial) -> bool:
    """Real variables, one objective, and no noise or failures but the simulator's own."""
    return (
        trial.n_obj == 1 and not (hasattr(trial, "vars") or trial.case.noise) and trial.case.fails in (None, by_itself)
    )


def plain_unconstrained(trial: Trial) -> bool:
    return plain(trial) and trial.n_obj == 1 and not trial.n_constr


def failing(trial: Trial) -> bool:
    return trial.case.fails is not None


OPTIMIZERS = {
    "sbo": Optimizer("sbo", "sbo", "with_sbo:default", tolerance=0.0),
    "egobox": Optimizer("egobox", "egobox", "with_egobox:default"),
    "egobox_alt": Optimizer(
        "egobox, alt.", "egobox", "with_egobox:alternative", lambda t: t.n_obj + t.n_constr > 1 or failing(t)
    ),
    "optuna": Optimizer("Optuna GP", "optuna", "with_optuna:default", lambda t: not t.n_eq_constr),
    "optuna_alt": Optimizer("Optuna GP, alt.", "optuna", "with_optuna:failures_as_worst", failing),
    "cobyqa": Optimizer("COBYQA", "scipy", "with_local_models:cobyqa", plain_scalar),
    "lq_cma": Optimizer("lq-CMA-ES", "cma", "with_local_models:lq_cma", plain_unconstrained),
    "pymoo": Optimizer("pymoo GA", "pymoo", "with_pymoo:genetic"),
    "gpsaf": Optimizer("GPSAF", "pysamoo", "with_pysamoo:gpsaf", lambda t: plain(t) and not t.n_eq_constr),
    "ssansga2": Optimizer("SSA-NSGA-II", "pysamoo", "with_pysamoo:ssansga2", lambda t: plain(t) and t.n_obj > 1),
    "dycors": Optimizer("DYCORS", "pySOT", "with_pysot:dycors", plain_unconstrained),
}
