"""Two objectives over a choice, an integer and a real variable: `python -m examples.tradeoff`."""

from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Choice, Integer, Real
from pymoo.optimize import minimize

import sbo
from problems.mixed import tube_outputs


class Tube(ElementwiseProblem):
    """A cantilever tube that should be both light and stiff."""

    def __init__(self):
        variables = {
            "material": Choice(options=["steel", "aluminium", "titanium"]),
            "gauge": Integer(bounds=(1, 8)),
            "diameter": Real(bounds=(30, 100)),
        }
        super().__init__(vars=variables, n_obj=2, n_ieq_constr=2)

    def _evaluate(self, x, out, *args, **kwargs):
        mass, deflection, overstress, crippling = tube_outputs(**x)  # your simulation goes here
        out["F"] = [mass, deflection]
        out["G"] = [overstress, crippling]


def main(budget=50):
    result = minimize(Tube(), sbo.SBO(), ("n_evals", budget), seed=1)
    for row in result.F[:, 0].argsort():
        design, (mass, deflection) = result.X[row], result.F[row]
        print("{material:9} {diameter:5.1f} x {gauge} mm".format(**design), f"{mass:6.2f} kg {deflection:6.2f} mm")
    return result


if __name__ == "__main__":
    main()
