"""Shape an airfoil for least drag, with the `airfoil` extra installed: `python -m examples.airfoil`."""

from pymoo.optimize import minimize

import sbo
from problems.airfoil import WEIGHTS, Airfoil


def main(budget=100):
    result = minimize(Airfoil(), sbo.SBO(), ("n_evals", budget), seed=1, verbose=True)
    print("Kulfan weights, upper side:", result.X[:WEIGHTS].round(3))
    print("Kulfan weights, lower side:", result.X[WEIGHTS:-1].round(3))
    print(f"Drag: {result.F[0]:.1f} counts at {result.X[-1]:.2f} degrees")
    return result


if __name__ == "__main__":
    main()
