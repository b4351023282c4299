"""`sbo yield`: the share of a design's copies that meet the limits as built."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from sbo.algorithm.probe import Probe
from sbo.algorithm.result import SBOResult
from sbo.core.files import PathLike
from sbo.core.runs import Runs
from sbo.core.space import Space
from sbo.core.study import Study
from sbo.core.threads import one_thread
from sbo.core.variable import Variable
from sbo.core.wording import blame, nearest, shell_word
from sbo.core.yields import Yield
from sbo.evaluation.variable_options import with_tolerances
from sbo.evaluation.variables import encode
from sbo.search.task import Task
from sbo.search.tolerances.estimate import estimate_yield as yield_at
from sbo.search.tolerances.estimate import result_yield
from sbo.study import places
from sbo.study.present import noted, read_study, task_of
from sbo.study.running import Launch
from sbo.study.setup import load_setup


def estimate_yield(
    source: PathLike | SBOResult,
    *,
    run: int | None = None,
    design: Any = None,
    runs: int = 0,
    workers: int | None = None,
    tolerances: Any = None,
) -> Yield:
    """Estimate the share of a design's copies that meet all limits as built, as `sbo yield` does.

    Parameters
    ----------
    source : a study file, its folder or its store; or a result of `SBO`
    run : the number of the run whose design is meant, in place of the best
    design : the design's values. A dict may leave variables out, which keep those of the best design or of `run`.
    runs : so many true runs are spent first, to narrow the interval. They are kept with the study's other runs.
    workers : in place of the study's
    tolerances : for a result, in place of those that `SBO` was given
    """
    question = Question(run, design, runs)
    if isinstance(source, SBOResult):
        return _of_result(source, question, workers, tolerances)
    if tolerances is not None:
        raise ValueError("tolerances: a study file states its own; add std = ... to its variables")
    study = noted(question.study(source))
    x = question.design_in(study)
    if runs:
        question.launch(source, study, x, workers).run_quietly()
        study = question.study(source)
    return question.answer(study, x)


@dataclass(frozen=True)
class Question:
    """Whose yield is asked for, and how many runs may be spent on it."""

    run: int | None = None
    design: Any = None
    runs: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.runs, bool) or not isinstance(self.runs, int | np.integer) or self.runs < 0:
            raise ValueError(f"runs must be a whole number of at least 0, not {self.runs!r}")

    def study(self, path: PathLike) -> Study:
        """A study that has not begun can still spend runs on a design."""
        if self.runs and not places.store_of(path).exists():
            return Study(Runs.of(load_setup(path).problem().description))
        return read_study(path, arrays=True)

    def design_in(self, study: Study, task: Task | None = None) -> np.ndarray:
        """As a row of X."""
        space, runs = study.description.space, study.runs
        if not len(space.scattered):
            raise ValueError(
                "no variable scatters; give some a tolerance, as in wall = { min = 1, max = 8, std = 0.05 }, or pass "
                "tolerances= in Python" + "".join(f"\n{note}" for note in study.notes)
            )
        if self.design is not None and not isinstance(self.design, Mapping):
            given = space.decode(encode(space, [self.design]))[0]
        else:
            given = dict(self.design or {})
        if self.run is not None:
            x = runs.X[runs.rows_of([self.run])[0]]
        elif study.best and not given.keys() >= {space.names[column] for column in space.free}:
            estimate = self._of_best(study, task) if len(study.best) > 1 else None
            x = runs.X[runs.rows_of([estimate.run if estimate and estimate.run else study.best[0].id])[0]]
        elif space.has_start or given.keys() >= {space.names[column] for column in space.free}:
            x = space.centre[0]
        else:
            raise ValueError("the study has no best design; name a run, or give the value of every variable")
        return _checked(space, x, given, f"run {self.run}")

    def launch(self, path: PathLike, study: Study, x: np.ndarray, workers: int | None) -> Launch:
        space = study.description.space
        own = study.runs.ids[(space.canonical(study.runs.X) == x).all(axis=1)]
        values = [f"--set {shell_word(f'{name}={value}')}" for name, value in space.decode(x[None])[0].items()]
        resume = " ".join(["sbo yield", *([f"--run {own[0]}"] if len(own) else values), f"--runs {self.runs}"])
        return replace(Launch.of(path, None, workers, None, copies=(x, self.runs)), resume=resume)

    def answer(self, study: Study, x: np.ndarray, task: Task | None = None) -> Yield:
        X = study.description.space.canonical(study.runs.X[study.is_best])
        with one_thread():
            best = self._of_best(study, task) if (x == X).all(axis=1).any() else None
            is_meant = best and (study.description.space.encode([best.design])[0] == x).all()
            return best if best and is_meant else yield_at(task or task_of(study), study.runs, x)

    @staticmethod
    def _of_best(study: Study, task: Task | None) -> Yield | None:
        return result_yield(task or task_of(study), study.runs, [run.id for run in study.best])


def _checked(space: Space, x: np.ndarray, given: dict[Any, Any], origin: str) -> np.ndarray:
    x = x.copy()
    for name, value in given.items():
        if name not in space.names:
            raise ValueError(f"design: {name!r} is no variable; {nearest(str(name), list(map(str, space.names)))}")
        with blame("design"):
            x[space.names.index(name)] = _number(space.variables[space.names.index(name)], value)
    x = space.canonical(x[None])[0]
    for variable, number in zip(space.variables, x.tolist(), strict=True):
        if fault := variable.fault(number):
            place = "design" if variable.name in given else f"{origin} is no design of the study"
            raise ValueError(f"{place}: its {variable.name} of {number:g} {fault}")
    return x


def _number(variable: Variable, value: Any) -> float:
    """From the user's value, or from text as it is typed."""
    if isinstance(value, str):
        options = variable.options if variable.kind == "choice" else (False, True) * (variable.kind == "binary")
        value = next((option for option in options if value in (str(option), str(option).lower())), value)
    if variable.kind == "choice":
        return variable.encode(value)
    try:
        number = float(value) if isinstance(value, str | Real | np.bool_) else math.nan
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{variable.name} must be a number, not {value!r}")
    return number


def _of_result(result: SBOResult, question: Question, workers: int | None, tolerances: Any) -> Yield:
    """The runs that are spent join `result.study`, and its store if it has one."""
    loop, study = result.algorithm._loop, result.study
    space = with_tolerances(study.description.space, tolerances)
    if tolerances is not None:
        study = replace(study, runs=study.runs.under(replace(study.description, space=space)))
    x = question.design_in(study, loop.task)
    if question.runs:
        probe = Probe(loop.task, loop.simulator, loop.ledger, None, workers or loop.workers)
        probe.space, budget = space, study.budget
        with probe.opened(math.inf):
            try:
                probe.ledger.amend([], replace(probe.ledger.runs.description, space=space))
                probe.take_copies(x, question.runs)
                probe.run(result.algorithm.executor, lambda study, names: None)
                probe.ledger.note(budget=budget and max(probe.ledger.study.spent, budget))
            finally:
                study = result.study = replace(probe.ledger.study, running=False)
    return question.answer(study, x, loop.task)
