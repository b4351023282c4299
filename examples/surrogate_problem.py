"""Fit models to a fixed sample, then run any pymoo algorithm on them: `python -m examples.surrogate_problem`."""

from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import sbo


def main(budget=30):
    problem = get_problem("bnh")
    study = minimize(problem, sbo.SBO(initial=budget), ("n_evals", budget), seed=1)
    predicted = minimize(study.surrogate_problem(), NSGA2(pop_size=40), ("n_gen", 25), seed=1)
    # These are predictions: simulate the designs that you mean to use.
    simulated = problem.evaluate(predicted.X, return_values_of=["F"])
    print(f"{len(simulated)} designs from {budget} simulations; largest error {abs(predicted.F - simulated).max():.2g}")
    return predicted.F, simulated


if __name__ == "__main__":
    main()
