"""Between pymoo problems and simulators, in both directions."""

import copy
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pymoo.core.evaluator import Evaluator
from pymoo.core.population import Population
from pymoo.core.problem import LoopedElementwiseEvaluation, Problem

from sbo.core.description import Description, Output
from sbo.core.runs import Evaluation, Runs, Status
from sbo.evaluation.attempt import Outcome, Simulator, attempt_name, explain, judge, run_attempt
from sbo.evaluation.fingerprint import fingerprint_of, name_of
from sbo.evaluation.variables import encode, native, pymoo_variable, space_of, takes_dicts


class SimulatorProblem(Problem):
    """A pymoo problem with named outputs, for SBO or any other algorithm. Subclasses write `simulate`."""

    def __init__(self, description: Description, folder: Path | None = None) -> None:
        super().__init__(
            vars={variable.name: pymoo_variable(variable) for variable in description.space.variables},
            n_obj=description.n_obj,
            n_ieq_constr=description.n_ieq,
            n_eq_constr=description.n_eq,
        )
        self.description, self.folder = description, folder
        self._calls = 0

    def simulate(self, design: dict[str, Any], folder: Path | None) -> Mapping[str, Any]:
        raise NotImplementedError

    def _evaluate(self, X: Any, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        description, space, evaluations = self.description, self.description.space, []
        for design in space.decode(encode(space, X)):
            self._calls += 1
            name = attempt_name(self._calls)
            outcome = run_attempt(self, design, self.folder and self.folder / name)
            evaluations.append(Evaluation(self._calls, name, design, outcome.status, outcome.values, outcome.reason))
        runs = Runs.of(description, evaluations)
        out["failure"] = list(map(runs.reason, range(len(runs))))
        # pymoo's own algorithms would rank NaN first.
        out["F"], out["G"], out["H"] = description.split(np.where(np.isnan(runs.Y), np.inf, runs.Y))


class PymooSimulator:
    """Any pymoo problem, as a simulator whose responses are f1, f2, ..., g1, ..., h1, ..."""

    folder: Path | None = None

    def __init__(self, problem: Problem, evaluator: Evaluator | None = None, **keywords: Any) -> None:
        self.problem, self.evaluator, self.keywords = problem, evaluator or Evaluator(), keywords
        outputs = (
            *(Output(f"f{i + 1}", "minimize") for i in range(problem.n_obj)),
            *(Output(f"g{i + 1}", upper=0.0) for i in range(problem.n_ieq_constr)),
            *(Output(f"h{i + 1}", lower=0.0, upper=0.0) for i in range(problem.n_eq_constr)),
        )
        self.description = Description(
            space_of(problem), outputs, name_of(problem), fingerprint=fingerprint_of(problem)
        )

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
