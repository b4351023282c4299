"""Run the simulations yourself, four at a time: `python -m examples.ask_tell`."""

import numpy as np
from pymoo.core.problem import Problem

import sbo
from problems.functions import branin


def main(budget=40):
    # The problem states only the variables and the number of outputs; it is never evaluated.
    problem = Problem(n_var=2, n_obj=1, xl=np.array([-5.0, 0.0]), xu=np.array([10.0, 15.0]))
    algorithm = sbo.SBO(batch_size=4).setup(problem, termination=("n_evals", budget), seed=1)
    while algorithm.has_next():
        batch = algorithm.ask()
        values = [[branin(x)] for x in batch.get("X")]  # a test rig or a queue of jobs goes here
        algorithm.tell(infills=batch.set("F", np.array(values)))
    result = algorithm.result()
    print(f"Least value {result.F[0]:.4f} at {result.X.round(3)}; the true minimum is 0.3979")
    return result


if __name__ == "__main__":
    main()
