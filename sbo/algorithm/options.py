"""SBO's options: checked before any evaluation is spent, and turned into a loop."""

import inspect
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.repair import Repair
from pymoo.core.termination import Termination

from sbo.algorithm.cheap import cheap_constraints
from sbo.algorithm.initial import read_initial
from sbo.algorithm.loop import Loop
from sbo.algorithm.rehearsal import rehearse
from sbo.algorithm.repairing import repairing
from sbo.core.runs import Runs
from sbo.core.scatter import checked_reliability
from sbo.core.wording import blame, nearest
from sbo.evaluation.fidelities import coarse_simulator, named_fidelities
from sbo.evaluation.ledger import Ledger
from sbo.evaluation.simulators import PymooSimulator, simulator_of
from sbo.evaluation.variable_options import (
    with_conditions,
    with_former_values,
    with_log_scale,
    with_start,
    with_steps,
    with_tolerances,
)
from sbo.evaluation.variables import takes_dicts
from sbo.search.task import Task, check_size

OWN = (
    "batch_size",
    "initial",
    "surrogate",
    "inner",
    "cheap_constraints",
    "log_scale",
    "store",
    "workers",
    "executor",
    "start",
    "step",
    "when",
    "repair",
    "old_runs",
    "was",
    "fidelities",
    "tolerances",
    "reliability",
)
PYMOO = tuple(name for name in inspect.signature(Algorithm).parameters if name != "kwargs")


def loop_of(options: Any) -> Loop:
    """The loop of an SBO that has been given its problem."""
    check_values(options)
    problem, workers = options.problem, _worker_count(options.workers, options.executor)
    simulator = simulator_of(problem, options.evaluator, **({"algorithm": options} if problem.requires_kwargs else {}))
    if workers and isinstance(simulator, PymooSimulator) and simulator.bound_here:
        raise ValueError(
            f"{simulator.bound_here} works only in this process, so workers would compute something else; "
            "drop workers and executor, or move that work into _evaluate"
        )
    space = with_steps(with_log_scale(simulator.description.space, options.log_scale), options.step)
    space = with_conditions(with_start(space, options.start), options.when)
    space = with_tolerances(space, options.tolerances)
    check_size(space)
    coarse, costs = {}, dict[str, float]()
    for name, (other, cost) in named_fidelities(options.fidelities).items():
        with blame(f"fidelities: {name}"):
            if name in simulator.description.fidelities:
                raise ValueError("the problem has a coarse model of that name itself; give a dict with another name")
            coarse[name], costs[name] = coarse_simulator(other, problem, simulator), cost
    description = replace(simulator.description, space=with_former_values(space, options.was))
    description = replace(description, fidelities=description.fidelities | costs) if costs else description
    description = description.keeping(options.reliability or description.reliability)
    if description.n_obj < 1:
        raise ValueError("the problem has no objective; give it n_obj of at least 1")
    repair = repairing(options.repair, problem, description.space)
    size, initial = read_initial(options.initial, description, repair)
    seed = options.seed if isinstance(options.seed, int | np.integer) else options.random_state.integers(2**31)
    cheap = cheap_constraints(options.cheap_constraints, space, takes_dicts(problem))
    task = Task(int(seed), cheap, size, options.surrogate, options.inner, repair)
    rehearse(task, description)
    ledger = Ledger(description, options.store, simulator, options.old_runs, coarse)
    exclusive = isinstance(options.initial, Runs) or not initial.pending.all()
    return Loop(task, simulator, ledger, initial, workers, options.seed is None, exclusive)


def check_names(names: Iterable[str], known: Collection[str]) -> None:
    """pymoo accepts any keyword in silence."""
    for name in names:
        if name not in known:
            raise TypeError(f"SBO has no option {name!r}; {nearest(name, known)}")


def check_values(options: Any) -> None:
    for name in ("batch_size", "workers"):
        value = getattr(options, name)
        whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
        if not (whole and value >= 1) and not (name == "workers" and value is None):
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    named_fidelities(options.fidelities)
    if options.reliability is not None:
        checked_reliability(options.reliability)
    surrogate, inner, executor = options.surrogate, options.inner, options.executor
    if surrogate is not None and not _is_regressor(surrogate):
        raise TypeError(f"surrogate must be a scikit-learn regressor, such as SVR(), not {surrogate!r}")
    if inner is not None and not isinstance(inner, Algorithm):
        raise TypeError(f"inner must be a pymoo algorithm, such as DE(), not {inner!r}")
    if options.repair is not None and not isinstance(options.repair, Repair):
        raise TypeError(
            f"repair must be an instance of pymoo's Repair, such as RoundingRepair(), not {options.repair!r}"
        )
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise TypeError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}")


def check_termination(termination: Any) -> None:
    if not isinstance(termination, Termination | tuple | list | str):
        raise TypeError(f'the termination is {termination!r}; write a budget as ("n_evals", 100)')


def _is_regressor(model: Any) -> bool:
    from sklearn.base import ClassifierMixin

    complete = all(hasattr(model, name) for name in ("fit", "predict", "get_params"))
    return complete and not isinstance(model, type | ClassifierMixin)


def _worker_count(workers: int | None, executor: Any) -> int | None:
    """How many designs run at once; None for a run in this process."""
    if workers is not None or executor is None:
        return workers and int(workers)
    size = sum(executor.nthreads().values()) if hasattr(executor, "nthreads") else getattr(executor, "_max_workers", 0)
    if not size:
        raise ValueError("the executor does not say how many jobs it runs at once; give workers as well")
    return int(size)
