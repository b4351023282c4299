"""Runs as pymoo's individuals."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.core.problem import Problem

from sbo.core.description import Description
from sbo.core.runs import Evaluation, Runs
from sbo.core.space import Space
from sbo.core.study import Study
from sbo.evaluation.attempt import Simulator
from sbo.evaluation.gradients import pymoo_gradients
from sbo.evaluation.scheduler import Finished
from sbo.evaluation.variables import native, takes_dicts


class Individuals:
    """Makes the individual of each finished run once, and again only if the verdict on that run changes."""

    def __init__(self, problem: Problem, description: Description, simulators: Mapping[str, Simulator]) -> None:
        self._problem, self._declared, self._outputs = problem, description, description.outputs
        self._problems = {name: getattr(own, "problem", own) for name, own in simulators.items()} | {"": problem}
        self._made: dict[tuple[str, bool], Individual] = {}
        self._data: dict[str, dict[str, Any]] = {}

    def asked(self, space: Space, batch: list[Evaluation], n_iter: int) -> Population:
        """With coarse models, each names its `fidelity` and brings the `problem` that is to evaluate it."""
        asked = []
        for run in batch:
            problem = self._problems[run.fidelity]
            x = native(space, space.encode([run.design]), takes_dicts(problem))[0]
            told = {"fidelity": run.fidelity, "problem": problem} if len(self._problems) > 1 else {}
            asked.append(Individual(X=x, attempt=run.name, n_gen=n_iter, n_iter=n_iter, **told))
        return _population(asked)

    def finished(self, runs: Runs, finished: list[Finished], n_iter: int) -> Population:
        """Those of one iteration, which keep the problem's extra outputs."""
        self._data |= {one.name: {"n_gen": n_iter, "n_iter": n_iter, **extras} for one, extras in finished}
        return self._at(runs, np.searchsorted(runs.ids, [one.id for one, _ in finished if not one.fidelity]))

    def of(self, study: Study) -> tuple[Population, Population]:
        """pymoo's `pop` and `opt`. Until a design has succeeded, a stand-in lets callbacks read `opt[0].F`."""
        runs, problem = study.runs, self._problem
        best = self._at(runs, np.flatnonzero(study.is_best))
        if not len(best):
            sizes = {"F": problem.n_obj, "G": problem.n_ieq_constr, "H": problem.n_eq_constr, "CV": 1}
            best = Population.create(Individual(**{key: np.full(size, np.inf) for key, size in sizes.items()}))
        return self._at(runs, np.flatnonzero(~runs.pending & ~runs.coarse)), best

    def _at(self, runs: Runs, rows: np.ndarray) -> Population:
        if runs.description.outputs != self._outputs:
            self._made, self._outputs = {}, runs.description.outputs
        keys = list(zip(runs.log["name"][rows].tolist(), runs.succeeded[rows].tolist(), strict=True))
        self._made |= {key: self._make(runs, row) for key, row in zip(keys, rows, strict=True) if key not in self._made}
        return _population(self._made[key] for key in keys)

    def _make(self, runs: Runs, row: int) -> Individual:
        """A failure is infinitely bad and infeasible, since pymoo would rank NaN first."""
        description, name = runs.description, runs.log["name"][row]
        one = Individual(X=native(description.space, runs.X[[row]], takes_dicts(self._problem))[0])
        one.F, one.G, one.H = description.split(
            np.where(~runs.succeeded[row], np.inf, self._declared.goals_of(runs.outputs[[row]])[0])
        )
        if not runs.succeeded[row] or description.outputs != self._declared.outputs:
            one.CV = runs.violation[[row]]
        if runs.log["gradients"][row] and (gradients := runs[[row]].gradients) is not None:
            one.set_by_dict(**pymoo_gradients(description, self._declared.slopes_of(gradients)[0]))
        one.evaluated.update("FGH")
        one.data = {**self._data.get(name, {}), "attempt": name, "failure": runs.reason(row)}
        if runs.log["arrays"][row]:
            one.data["run"] = runs.recorded(row)
        return one


def _population(individuals: Iterable[Individual]) -> Population:
    return np.fromiter(individuals, object).view(Population)
