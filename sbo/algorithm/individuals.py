"""Evaluations as pymoo's individuals, and back."""

from dataclasses import replace
from typing import Any

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.core.problem import Problem

from sbo.algorithm.initial import raw_outputs
from sbo.algorithm.loop import Loop
from sbo.evaluation.attempt import judge
from sbo.evaluation.description import Description
from sbo.evaluation.ledger import ended
from sbo.evaluation.problem import encode, native
from sbo.evaluation.record import Evaluation


def individual(problem: Problem, description: Description, evaluation: Evaluation) -> Individual:
    """A failure is infinitely bad and infeasible, since pymoo would rank NaN first."""
    one = Individual(X=native(problem, description.space, [evaluation.design])[0], attempt=evaluation.name)
    if evaluation.state == "pending":
        return one
    Y = description.to_pymoo(np.array([evaluation.values.get(name, np.nan) for name in description.output_names]))[0]
    if evaluation.state == "failed":
        Y[:], one.CV = np.inf, np.array([np.inf])
    one.F, one.G, one.H = np.split(Y, [description.n_obj, description.n_obj + description.n_ieq])
    one.evaluated.update("FGH")
    return one.set("failure", evaluation.reason)


def no_optimum(problem: Problem) -> Population:
    """Stands in until a design has succeeded, so that callbacks can always read `opt[0].F`."""
    sizes = {"F": problem.n_obj, "G": problem.n_ieq_constr, "H": problem.n_eq_constr, "CV": 1}
    return Population.create(Individual(**{key: np.full(size, np.inf) for key, size in sizes.items()}))


def take_told(loop: Loop, one: Individual) -> Evaluation | None:
    """Store the result that an individual carries. Return None if it was told before."""
    ledger, description = loop.ledger, loop.ledger.study.description
    reason = str(one.get("failure") or "")
    if not reason and (one.F is None or not np.size(one.F)):
        raise ValueError("a design was told without F; evaluate it first, or set F to NaN if it failed")
    raw = np.full(len(description.outputs), np.nan)
    if not reason and np.isfinite(np.asarray(one.F, float)).all():
        raw = raw_outputs(description, 1, one.F, one.G, one.H)[0]
    elif not reason:
        raw = raw_outputs(description, 1, one.F, np.zeros(description.n_ieq), np.zeros(description.n_eq))[0]
        raw[description.n_obj :] = np.nan
    outcome = judge(description, dict(zip(description.output_names, raw, strict=True)))
    x = encode(description.space, [one.X])
    evaluation = _asked(loop, one.get("attempt"), x, outcome.values)
    if evaluation is not None and evaluation.state != "pending":
        return None
    # The user may have rounded the design: the one that was simulated is kept.
    design = loop.designs(x)[0]
    evaluation = replace(evaluation, design=design) if evaluation else ledger.add([design])[0]
    finished = ended(evaluation, replace(outcome, reason=reason or outcome.reason))
    ledger.persist([finished])
    return finished


def _asked(loop: Loop, name: Any, x: np.ndarray, values: dict[str, float]) -> Evaluation | None:
    """The evaluation that a told result belongs to: by name, else by design. A new value at an old design is new."""
    evaluations = loop.ledger.study.evaluations
    for evaluation in reversed(evaluations):
        if evaluation.name == name:
            return evaluation
    history, space = loop.ledger.history(), loop.task.space
    # Designs that went through a text file come back with fewer digits.
    close = (np.abs(history.X - x) <= 1e-5 * np.maximum(np.abs(x), 1e-3 * (space.upper - space.lower))).all(axis=1)
    same = [evaluations[row] for row in np.flatnonzero((x == history.X).all(axis=1))]
    matches = [e for e in same if e.state == "pending"] + [
        e for e in same if e.state != "pending" and e.values == values
    ]
    return next(iter(matches + [evaluations[row] for row in np.flatnonzero(close & history.pending)]), None)
