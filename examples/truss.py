"""Size the ten bars of a truss, solved by finite elements, in 100 simulations: `python -m examples.truss`."""

from pymoo.optimize import minimize

import sbo
from problems.truss import ten_bar_truss

BEST_KNOWN = 5060.85


def main(budget=100):
    result = minimize(ten_bar_truss(), sbo.SBO(), ("n_evals", budget), seed=1, verbose=True)
    print("Areas in square inches:", result.X.round(2))
    print(f"Weight: {result.F[0]:.2f} lb, {result.F[0] / BEST_KNOWN - 1:.2%} above the best known")
    return result


if __name__ == "__main__":
    main()
