"""A pymoo problem in two parts: an expensive simulation, and cheap goals on what that returns."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pymoo.core.problem import Problem

from sbo.core.description import Description, Responses
from sbo.core.space import Space
from sbo.core.wording import blame
from sbo.evaluation.attempt import Unusable, explain
from sbo.evaluation.fingerprint.code import Reach
from sbo.evaluation.simulators import SimulatorProblem, described, stated_fingerprint
from sbo.evaluation.variables import native, outputs_behind


class ResponseProblem(SimulatorProblem):
    """A problem whose goals are cheap functions of the simulation's responses: its numbers, curves and fields.

    SBO models the responses, and computes the goals from its predictions. Any pymoo algorithm runs it too.

    Parameters
    ----------
    simulate : function of one design
        Returns a dict of numbers and arrays, each of the same shape in every run. The design is a row or, with
        `vars`, a dict.
    goals : function of n designs and their responses
        Each response has a leading axis of n. Returns a dict with "F" (n, n_obj), and "G" and "H" as the problem has
        them. It is also called on predictions, many times, so it must be quick and treat each design on its own.
        With `vars`, ``X["name"]`` is a variable's n values, and ``X[i]`` is a design.
    xl, xu, vtype, vars, n_obj, n_ieq_constr, n_eq_constr
        As for any pymoo problem. `n_var` is needed only if both bounds are single numbers.
    """

    def __init__(
        self,
        simulate: Callable[[Any], Mapping[str, Any]],
        goals: Callable[[Any, dict[str, np.ndarray]], Mapping[str, Any]],
        *,
        xl: Any = None,
        xu: Any = None,
        vars: Mapping[str, Any] | None = None,
        n_var: int | None = None,
        vtype: Any = None,
        n_obj: int = 1,
        n_ieq_constr: int = 0,
        n_eq_constr: int = 0,
    ) -> None:
        for name, function in (("simulate", simulate), ("goals", goals)):
            if not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r:.60}")
        if (vars is None) == (xl is None and xu is None and vtype is not bool):
            raise ValueError("a ResponseProblem needs either the bounds xl and xu, or vars")
        bounds = {
            key: None if b is None else np.array(b, float) if np.ndim(b) else b for key, b in (("xl", xl), ("xu", xu))
        }
        size = n_var or max(np.size(xl), np.size(xu))
        variables = {"vars": vars} if vars is not None else {"n_var": size, "vtype": vtype, **bounds}
        plain = described(Problem(n_obj=n_obj, n_ieq_constr=n_ieq_constr, n_eq_constr=n_eq_constr, **variables))
        self.simulation, self.goals, self.by_name = simulate, goals, vars is not None
        name = str(getattr(simulate, "__name__", "")).strip("<>")
        derive = _Goals(goals, plain, self.by_name)
        super().__init__(replace(plain, name=name, responses=(), open=True, derive=derive), None, **variables)

    def simulate(self, design: dict[str, Any], folder: Path | None) -> Mapping[str, Any]:
        space = self.description.space
        returned = self.simulation(native(space, space.encode([design]), self.by_name)[0])
        if not isinstance(returned, Mapping) or not returned or not all(isinstance(name, str) for name in returned):
            raise Unusable(f'simulate returned {returned!r:.60}; return responses by name, as in {{"stress": values}}')
        return returned

    def is_like(self, other: SimulatorProblem) -> bool:
        return isinstance(other, ResponseProblem) and other.goals is self.goals and super().is_like(other)

    def fingerprint_now(self, ignored: Collection[Path]) -> dict[str, str]:
        """The goals are no part of it, so they can change without a new run."""
        return stated_fingerprint(self) or Reach({"simulate": self.simulation}, ignored).entries


@dataclass(frozen=True, eq=False)
class _Goals:
    """The user's function, as a description's `derive`."""

    function: Callable[..., Any]
    description: Description
    by_name: bool

    def __call__(self, X: np.ndarray, responses: Responses) -> Responses:
        description, n = self.description, len(X)
        counts = dict(zip("FGH", map(len, description.goals), strict=True))
        if n == 1 or n in counts.values():
            # With so many designs, a forgotten or swapped axis would go unseen.
            rows = np.append(np.arange(n), 0)
            more = self(X[rows], {name: values[rows] for name, values in responses.items()})
            return {name: values[:n] for name, values in more.items()}
        designs = _Designs(description.space, X) if self.by_name else native(description.space, X, False)
        try:
            with np.errstate(all="ignore"):
                returned = self.function(designs, dict(responses))
        except Exception as error:
            shapes = ", ".join(f"{name} {values.shape}" for name, values in responses.items())
            raise ValueError(f"goals raised {explain(error)} when given {n} designs and {shapes}") from error
        if not isinstance(returned, Mapping):
            raise ValueError(f'goals returned {type(returned).__name__}; return a dict, such as {{"F": ...}}')
        blocks = []
        for (key, count), option in zip(counts.items(), ("n_obj", "n_ieq_constr", "n_eq_constr"), strict=True):
            block = np.asarray([] if returned.get(key) is None else returned[key], float)
            if bool(block.size) != bool(count):
                raise ValueError(f"goals returned {'no ' * bool(count)}{key}, but the problem has {option}={count}")
            # As pymoo does, take a list of columns.
            blocks.append(block.T if block.shape == (count, n) else block)
        with blame("goals"):
            outputs = outputs_behind(description, n, *blocks)
        return dict(zip(description.output_names, outputs.T, strict=True))


class _Designs(Sequence[Any]):
    """Designs as pymoo gives them, one dict each; and a variable's values under its name."""

    def __init__(self, space: Space, X: np.ndarray) -> None:
        self._space, self._X = space, X

    def __len__(self) -> int:
        return len(self._X)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self._space.decode(self._X))

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return self._space.decode(self._X[key]) if isinstance(key, slice) else self._space.decode(self._X[[key]])[0]
        if key not in self._space.names:
            raise KeyError(key)
        column = self._space.names.index(key)
        variable, codes = self._space.variables[column], self._X[:, column]
        return codes.copy() if variable.kind == "real" else np.array(list(map(variable.decode, codes)))
