import numpy as np
from poap.controller import SerialController
from pySOT.experimental_design import SymmetricLatinHypercube
from pySOT.optimization_problems import OptimizationProblem
from pySOT.strategy import DYCORSStrategy
from pySOT.surrogate import RBFInterpolant

from problems.trial import Trial


class Objective(OptimizationProblem):
    def __init__(self, trial: Trial) -> None:
        self.trial, self.dim, self.lb, self.ub = trial, trial.n_var, trial.xl, trial.xu
        self.int_var, self.cont_var = np.array([]), np.arange(trial.n_var)

    def eval(self, x: np.ndarray) -> float:
        return self.trial.observe(x)[0]


def dycors(trial: Trial, seed: int) -> np.ndarray:
    np.random.seed(seed)  # noqa: NPY002  pySOT draws from the global generator
    objective = Objective(trial)
    controller = SerialController(objective.eval)
    controller.strategy = DYCORSStrategy(
        max_evals=trial.case.budget,
        opt_prob=objective,
        exp_design=SymmetricLatinHypercube(trial.n_var, 2 * trial.n_var + 2),
        surrogate=RBFInterpolant(trial.n_var, trial.xl, trial.xu),
    )
    return controller.run().params[0]
