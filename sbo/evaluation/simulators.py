"""Between pymoo problems and simulators, in both directions."""

import copy
import math
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from pymoo.core.evaluator import Evaluator
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.core.problem import LoopedElementwiseEvaluation, Problem

from sbo.core.description import Description, Output
from sbo.core.runs import Evaluation, Runs, Status
from sbo.core.tallies import VOTERS
from sbo.evaluation.attempt import Outcome, Readings, Simulator, attempt_name, explain, judge
from sbo.evaluation.cases import run_design
from sbo.evaluation.fingerprint import version_1
from sbo.evaluation.fingerprint.code import Reach
from sbo.evaluation.gradients import check_shapes, of_individual, pymoo_gradients, pymoo_keys, shapes_checked
from sbo.evaluation.variables import encode, name_of, native, pymoo_variable, space_of, takes_dicts

_PERMUTATION = "its designs are permutations, which no variable of SBO can express"
UNSUPPORTED = {
    "TravelingSalesman": _PERMUTATION,
    "FlowshopScheduling": _PERMUTATION,
    "DynamicProblem": "it changes with time, so earlier results would not hold",
}


class SimulatorProblem(Problem):
    """A pymoo problem with named outputs, for SBO or any other algorithm. Subclasses write `simulate`."""

    # The seconds after which a simulation is ended.
    time_limit: float | None = None

    def __init__(self, description: Description, folder: Path | None = None, **variables: Any) -> None:
        super().__init__(
            **variables
            or {"vars": {variable.name: pymoo_variable(variable) for variable in description.space.variables}},
            n_obj=description.n_obj,
            n_ieq_constr=description.n_ieq,
            n_eq_constr=description.n_eq,
        )
        self.description, self.folder = description, folder
        self._calls, self._tallied = 0, list[Evaluation]()

    def simulate(self, design: dict[str, Any], folder: Path | None) -> Mapping[str, Any]:
        raise NotImplementedError

    def fingerprint_now(self, ignored: Collection[Path]) -> dict[str, str]:
        return Reach({"simulate": self.simulate}, ignored).entries

    def fingerprint_1(self) -> dict[str, str]:
        return {}

    def recount(self, folder: Path) -> Readings:
        return Readings()

    def at(self, fidelity: str) -> Simulator:
        """What runs one of the description's coarse models."""
        twin = copy.copy(self)
        twin.description = self.description.at(fidelity)
        return twin

    def is_like(self, other: "SimulatorProblem") -> bool:
        """Whether its goals can be computed from the other's responses."""
        parts = attrgetter("outputs", "responses", "arrays", "open", "cases", "derivation", "space.names")
        return parts(self.description) == parts(other.description)

    def _evaluate(self, X: Any, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        description, space, evaluations = self.description, self.description.space, []
        given = encode(space, X)
        # pymoo's own algorithms know nothing of steps and conditions.
        X = space.canonical(np.where(space.stepped, space.nearest(given), given))
        for design in space.decode(X):
            self._calls += 1
            name = attempt_name(self._calls)
            outcome = run_design(self, design, self.folder and self.folder / name)
            evaluations.append(outcome.of(Evaluation(self._calls, name, design)))
        # Whether a run is complete shows beside those of earlier generations too.
        runs = Runs.of(description, self._tallied + evaluations)[len(self._tallied) :]
        for run in (run for run in evaluations if run.tallies):
            if len(self._tallied) < VOTERS or all(run.tallies != other.tallies for other in self._tallied):
                self._tallied.append(replace(run, values={}, arrays={}))
        out["failure"] = list(map(runs.reason, range(len(runs))))
        if description.has_responses:
            out["run"] = np.fromiter(map(runs.recorded, range(len(runs))), object)
        # pymoo's own algorithms would rank NaN first.
        out["F"], out["G"], out["H"] = description.split(np.where(np.isnan(runs.Y), np.inf, runs.Y))
        if runs.dY is not None:
            out.update(pymoo_gradients(description, runs.dY))


class PymooSimulator:
    """Any pymoo problem, as a simulator whose responses are f1, f2, ..., g1, ..., h1, ...

    That of a coarse model gives the outputs of the study that it is `standing_for`, by their goals.
    """

    folder: Path | None = None

    def __init__(
        self,
        problem: Problem,
        evaluator: Evaluator | None = None,
        standing_for: Description | None = None,
        **keywords: Any,
    ) -> None:
        self.problem, self.evaluator, self.keywords = problem, evaluator or Evaluator(), keywords
        self.description = described(problem)
        if standing_for:
            self.description = replace(self.description, outputs=standing_for.outputs, responses=())

    def fingerprint_now(self, ignored: Collection[Path]) -> dict[str, str]:
        evaluator = {"evaluator": self.evaluator if type(self.evaluator) is not Evaluator else None}
        return stated_fingerprint(self.problem) or Reach({"": self.problem, **evaluator}, ignored).entries

    def fingerprint_1(self) -> dict[str, str]:
        return version_1.of_problem(self.problem)

    def recount(self, folder: Path) -> Readings:
        return Readings()

    def simulate(self, design: dict[str, Any], folder: Path | None) -> Mapping[str, Any]:
        return self._outputs([design])[0]

    def simulate_batch(self, designs: Sequence[dict[str, Any]]) -> list[Outcome]:
        """One call for several designs, which a vectorized problem may run side by side."""
        started = time.time()
        try:
            return [judge(self.description, outputs, started) for outputs in self._outputs(designs)]
        except Exception as error:
            return [Outcome(Status.LOST, {}, f"its batch raised {explain(error)}", started, time.time())] * len(designs)

    @property
    def runner(self) -> Any:
        """The problem's own way to run designs in parallel, if it has one."""
        runner = self.problem.elementwise_runner
        return runner if self.problem.elementwise and not isinstance(runner, LoopedElementwiseEvaluation) else None

    @property
    def bound_here(self) -> str:
        """What ties the evaluation to the driving process, if anything does."""
        if type(self.evaluator) is not Evaluator:
            return f"the evaluator {type(self.evaluator).__name__}"
        return "the problem's requires_kwargs" * bool(self.keywords)

    def detached(self) -> "PymooSimulator":
        """A copy for a worker, without the driver's runner and callback."""
        twin = copy.copy(self)
        twin.evaluator = Evaluator(evaluate_values_of=self.evaluator.evaluate_values_of)
        twin.problem = _portable(self.problem)
        check_shapes(twin.problem)
        return twin

    def _outputs(self, designs: Sequence[dict[str, Any]]) -> list[Readings]:
        space = self.description.space
        batch = Population.new(X=native(space, space.encode(designs), takes_dicts(self.problem)))
        # Some problems compute gradients only when they are asked for.
        wanted = list(dict.fromkeys([*self.evaluator.evaluate_values_of, *pymoo_keys(self.problem)]))
        with shapes_checked(self.problem):
            self.evaluator.eval(self.problem, batch, evaluate_values_of=wanted, count_evals=False, **self.keywords)
        return list(map(self._readings, batch))

    def _readings(self, one: Individual) -> Readings:
        description, read = self.description, Readings()
        outputs = description.outputs_behind(np.hstack([one.F, one.G, one.H])[None])[0]
        read.gradients, read.gradient_faults = of_individual(description, one)
        read.update(one.data | dict(zip(description.output_names, outputs, strict=True)))
        return read


def time_limit_of(simulators: Iterable[Any]) -> float | None:
    """The most seconds that a call of any of them takes, if each has a limit."""
    limits = [getattr(simulator, "time_limit", None) or math.inf for simulator in simulators]
    return max(limits) if math.inf not in limits else None


def stated_fingerprint(problem: Problem) -> dict[str, str]:
    """The identity that the user has given the problem, which stands for all else; empty if there is none."""
    own = getattr(problem, "fingerprint", None)
    return {"fingerprint": repr(str(own))} if own else {}


def described(problem: Problem) -> Description:
    outputs = (
        *(Output(f"f{i + 1}", "minimize") for i in range(problem.n_obj)),
        *(Output(f"g{i + 1}", upper=0.0) for i in range(problem.n_ieq_constr)),
        *(Output(f"h{i + 1}", lower=0.0, upper=0.0) for i in range(problem.n_eq_constr)),
    )
    return Description(space_of(problem), outputs, name_of(problem))


def simulator_of(problem: Problem, evaluator: Evaluator | None = None, **keywords: Any) -> Simulator:
    _check_kind(problem)
    if not isinstance(problem, SimulatorProblem):
        return PymooSimulator(problem, evaluator, **keywords)
    overridden = [
        name
        for name in ("do", "evaluate", "_evaluate")
        if getattr(type(problem), name) is not getattr(SimulatorProblem, name)
    ]
    custom = evaluator is not None and type(evaluator) is not Evaluator
    if not (overridden or custom or problem.callback):
        return problem
    if problem.folder:
        around = "an evaluator" if custom else "a callback" if problem.callback else type(problem).__name__
        raise ValueError(
            f"SBO runs a solver and reads its outputs itself, so it would bypass {around}; pass the plain "
            "SolverProblem, and state the goals in its objectives and constraints"
        )
    return PymooSimulator(problem, evaluator, **keywords)


def _check_kind(problem: Problem) -> None:
    """By name, since importing these would load matplotlib. A wrapper inherits from the class that it wraps."""
    for kind in type(problem).__mro__:
        if kind.__module__.startswith("pymoo.") and kind.__name__ in UNSUPPORTED:
            raise ValueError(f"SBO cannot solve a {kind.__name__}: {UNSUPPORTED[kind.__name__]}")


def _portable(problem: Problem) -> Problem:
    """A shallow copy, which keeps whatever its evaluation reads, even if that is `exclude_from_serialization`."""
    twin = object.__new__(type(problem))
    twin.__dict__ = {
        name: _portable(item) if isinstance(item, Problem) else item for name, item in vars(problem).items()
    }
    twin.elementwise_runner = LoopedElementwiseEvaluation()
    if excluded := problem.exclude_from_serialization:
        twin.exclude_from_serialization = set(excluded) - Reach({"": problem}).names - {"elementwise_runner"}
    return twin
