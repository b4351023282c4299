"""Between pymoo problems and simulators, in both directions."""

import copy
import hashlib
import inspect
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pymoo.core.evaluator import Evaluator
from pymoo.core.population import Population
from pymoo.core.problem import LoopedElementwiseEvaluation, Problem
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.problems.functional import FunctionalProblem

from sbo.evaluation.attempt import Outcome, Simulator, attempt_name, explain, judge, run_attempt
from sbo.evaluation.description import ARGUMENT, Description, Output
from sbo.space import Space, Variable

# The reason recorded for designs that shared one call with a design that raised.
BATCH_RAISED = "its batch raised "


class SimulatorProblem(Problem):
    """A pymoo problem with named outputs, for SBO or any other algorithm. Subclasses write `simulate`."""

    def __init__(self, description: Description, folder: Path | None = None) -> None:
        super().__init__(
            vars={variable.name: _pymoo_variable(variable) for variable in description.space.variables},
            n_obj=description.n_obj,
            n_ieq_constr=description.n_ieq,
            n_eq_constr=description.n_eq,
        )
        self.description, self.folder = description, folder
        self._calls = 0

    def simulate(self, design: dict[str, Any], folder: Path | None) -> Mapping[str, Any]:
        raise NotImplementedError

    def stop(self, folder: Path) -> None:
        """A simulation that starts no process has nothing to end."""

    def span(self, folder: Path) -> tuple[float, float] | None:
        return None

    def _evaluate(self, X: Any, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        description, space, rows, reasons = self.description, self.description.space, [], []
        for design in space.decode(encode(space, X)):
            self._calls += 1
            outcome = run_attempt(self, design, self.folder and self.folder / attempt_name(self._calls))
            rows.append([np.nan if outcome.reason else outcome.values.get(n, np.nan) for n in description.output_names])
            reasons.append(outcome.reason)
        out["failure"] = reasons
        history = description.history(np.empty((len(rows), 0)), np.array(rows))
        # pymoo's own algorithms would rank NaN first.
        for key, values in (("F", history.F), ("G", history.G), ("H", history.H)):
            out[key] = np.where(np.isnan(values), np.inf, values)


class PymooSimulator:
    """Any pymoo problem, as a simulator whose outputs are f1, f2, ..., g1, ..., h1, ..."""

    folder: Path | None = None

    def __init__(self, problem: Problem, evaluator: Evaluator | None = None, **keywords: Any) -> None:
        self.problem, self.evaluator, self.keywords = problem, evaluator or Evaluator(), keywords
        outputs = (
            *(Output(f"f{i + 1}", "minimize") for i in range(problem.n_obj)),
            *(Output(f"g{i + 1}", upper=0.0) for i in range(problem.n_ieq_constr)),
            *(Output(f"h{i + 1}", lower=0.0, upper=0.0) for i in range(problem.n_eq_constr)),
        )
        self.description = Description(_space(problem), outputs, _name(problem), fingerprint=_fingerprint(problem))

    def simulate(self, design: dict[str, Any], folder: Path | None) -> Mapping[str, Any]:
        return self._outputs([design])[0]

    def stop(self, folder: Path) -> None:
        """A pymoo problem's processes end with its worker."""

    def span(self, folder: Path) -> None:
        return None

    def simulate_batch(self, designs: Sequence[dict[str, Any]]) -> list[Outcome]:
        """One call for several designs, which a vectorized problem may run side by side."""
        started = time.time()
        try:
            return [judge(self.description, outputs, started) for outputs in self._outputs(designs)]
        except Exception as error:
            return [Outcome({}, BATCH_RAISED + explain(error), started, time.time())] * len(designs)

    @property
    def runner(self) -> Any:
        """The problem's own way to run designs in parallel, if it has one."""
        runner = self.problem.elementwise_runner
        return runner if self.problem.elementwise and not isinstance(runner, LoopedElementwiseEvaluation) else None

    def detached(self) -> "PymooSimulator":
        """A copy for a worker, without the driver's runner, evaluator and algorithm."""
        twin = copy.copy(self)
        twin.evaluator, twin.keywords = Evaluator(), {}
        if self.runner is not None:
            twin.problem = copy.copy(self.problem)
            twin.problem.elementwise_runner = LoopedElementwiseEvaluation()
        return twin

    def _outputs(self, designs: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        space = self.description.space
        batch = Population.new(X=native(space, space.encode(designs), takes_dicts(self.problem)))
        self.evaluator.eval(self.problem, batch, count_evals=False, **self.keywords)
        names = self.description.output_names
        return [{**one.data, **dict(zip(names, np.hstack([one.F, one.G, one.H]), strict=True))} for one in batch]


def simulator_of(problem: Problem, evaluator: Evaluator | None = None, **keywords: Any) -> Simulator:
    return problem if isinstance(problem, Simulator) else PymooSimulator(problem, evaluator, **keywords)


def takes_dicts(problem: Problem) -> bool:
    return getattr(problem, "vars", None) is not None


def native(space: Space, X: np.ndarray, as_dict: bool) -> Any:
    """Rows of X in the form that a problem takes: dicts, or a new array of the variables' type."""
    if as_dict:
        return decode(space, X)
    kind = space.variables[0].kind if (np.round(X) == X).all() else "real"
    return X.astype({"binary": bool, "integer": int}.get(kind, float))


def decode(space: Space, X: np.ndarray) -> list[dict[str, Any]]:
    """In earlier data an integer variable may hold a fraction, which must not be rounded away."""
    designs = space.decode(X)
    for row, column in np.argwhere((np.round(X) != X) & [variable.kind != "real" for variable in space.variables]):
        designs[row][space.names[column]] = float(X[row, column])
    return designs


def encode(space: Space, designs: Iterable[Any]) -> np.ndarray:
    """Rows of X from designs in either form."""
    named, names = [], space.names
    # pymoo's own sampling turns options of mixed types into text.
    spelt = {v.name: {str(option): option for option in v.options} for v in space.variables if v.kind == "choice"}
    for design in designs:
        if not isinstance(design, Mapping):
            if np.shape(np.array(design, object)) != (len(names),):
                raise ValueError(f"a design needs {len(names)} values, one for each variable, but got {design!r}")
            design = dict(zip(names, design, strict=True))
        if missing := [name for name in names if name not in design]:
            raise ValueError(f"the design {design!r} has no value for {missing[0]!r}")
        texts = [name for name in spelt if isinstance(design[name], str)]
        named.append({**design, **{name: spelt[name].get(design[name], design[name]) for name in texts}})
    X = space.encode(named)
    if not np.isfinite(X).all():
        raise ValueError(f"the design {named[np.isfinite(X).all(axis=1).argmin()]!r} has a value that is not finite")
    return X


def with_log_scale(space: Space, marked: Iterable[str | int] | None) -> Space:
    if marked is None:
        return space
    variables = list(space.variables)
    for key in [marked] if isinstance(marked, str | int) else marked:
        index = space.names.index(key) if isinstance(key, str) and key in space.names else key
        if isinstance(index, bool) or not isinstance(index, int | np.integer) or not 0 <= index < len(variables):
            raise ValueError(f"log_scale names {key!r}, which is neither a position from 0 nor one of {space.names}")
        variables[index] = replace(variables[index], log=True)
    return Space(tuple(variables))


def _space(problem: Problem) -> Space:
    if takes_dicts(problem):
        return Space(tuple(_variable(name, variable) for name, variable in problem.vars.items()))
    if problem.n_var < 1:
        raise ValueError("the problem has no variables; give it n_var with xl and xu, or vars")
    vtype = np.dtype(problem.vtype).kind if problem.vtype in (int, bool, np.int32, np.int64, np.bool_) else "f"
    if vtype == "b":
        return Space(tuple(Variable(f"x{i + 1}", "binary") for i in range(problem.n_var)))
    for name in ("xl", "xu"):
        bounds = getattr(problem, name)
        if bounds is None:
            raise ValueError(f"the problem has missing bounds: {name} is None; give every variable finite xl and xu")
        if np.size(bounds) not in (1, problem.n_var):
            raise ValueError(f"the problem's bounds {name} have {np.size(bounds)} values for {problem.n_var} variables")
    limits = zip(*(np.resize(bounds, problem.n_var).tolist() for bounds in (problem.xl, problem.xu)), strict=True)
    return Space(
        tuple(Variable(f"x{i + 1}", "integer" if vtype == "i" else "real", *pair) for i, pair in enumerate(limits))
    )


def _variable(name: str, variable: Any) -> Variable:
    if isinstance(variable, Choice):
        return Variable(name, "choice", options=() if variable.options is None else tuple(variable.options))
    if isinstance(variable, Binary):
        return Variable(name, "binary")
    if isinstance(variable, Real | Integer):
        return Variable(name, "integer" if isinstance(variable, Integer) else "real", *variable.bounds)
    raise TypeError(f"variable {name!r} is {variable!r}; use pymoo's Real, Integer, Binary or Choice")


def _pymoo_variable(variable: Variable) -> Any:
    if variable.kind == "choice":
        return Choice(options=list(variable.options))
    if variable.kind == "integer":
        return Integer(bounds=(int(variable.lower), int(variable.upper)))
    return Binary() if variable.kind == "binary" else Real(bounds=(variable.lower, variable.upper))


def _name(problem: Problem) -> str:
    return str(problem.name() if callable(problem.name) else problem.name)


def _fingerprint(problem: Problem) -> dict[str, str]:
    """The problem's name and what it was built with, unless it has a `fingerprint` of its own.

    Only constructor arguments count, since other attributes, such as counters, change as it runs.
    """
    if own := getattr(problem, "fingerprint", None):
        return {"fingerprint": str(own)}
    entries = {"problem": _name(problem)}
    if isinstance(problem, FunctionalProblem):
        entries["functions"] = ", ".join(map(_function_name, [*problem.objs, *problem.constr_ieq, *problem.constr_eq]))
    classes = [base for base in type(problem).__mro__ if base not in Problem.__mro__ and "__init__" in vars(base)]
    arguments = {name for base in classes for name in inspect.signature(vars(base)["__init__"]).parameters}
    bounds = [] if takes_dicts(problem) else [np.unique(problem.xl), np.unique(problem.xu)]
    for name in sorted(arguments - set(inspect.signature(Problem).parameters)):
        value = vars(problem).get(name)
        if isinstance(value, Problem):
            entries |= {f"{ARGUMENT}{name}, {key}": text for key, text in _fingerprint(value).items()}
        elif isinstance(value, int | float | np.number | np.ndarray) and np.asarray(value).dtype.kind in "iuf":
            array = np.asarray(value, float)
            if not any(np.array_equal(np.unique(array), bound) for bound in bounds):
                entries[ARGUMENT + name] = hashlib.sha256(array.tobytes()).hexdigest() if array.ndim else str(array)
    return entries


def _function_name(function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    if name != "<lambda>":
        return name
    code = function.__code__
    constants = [constant for constant in code.co_consts if not inspect.iscode(constant)]
    return f"lambda {hashlib.sha256(repr((code.co_code, code.co_names, constants)).encode()).hexdigest()[:8]}"
