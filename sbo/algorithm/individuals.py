"""Evaluations as pymoo's individuals, and back."""

from dataclasses import replace
from typing import Any

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from pymoo.core.problem import Problem

from sbo.algorithm.initial import raw_outputs
from sbo.evaluation.attempt import Outcome, judge
from sbo.evaluation.description import Description
from sbo.evaluation.ledger import Ledger, ended
from sbo.evaluation.problem import decode, encode, native, takes_dicts
from sbo.evaluation.record import Evaluation

# How far, as a share of each variable's range, a told design may lie from the pending one that it answers.
ROUNDING = 1e-3


def individual(problem: Problem, description: Description, evaluation: Evaluation) -> Individual:
    """A failure is infinitely bad and infeasible, since pymoo would rank NaN first."""
    X = native(description.space, description.space.encode([evaluation.design]), takes_dicts(problem))
    one = Individual(X=X[0], attempt=evaluation.name)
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


def take_told(ledger: Ledger, one: Individual) -> Evaluation | None:
    """Store the result that an individual carries. Return None if it was told before."""
    space, outcome = ledger.study.description.space, _outcome(ledger.study.description, one)
    x = encode(space, [one.X])
    evaluation = _match(ledger, one.get("attempt"), x, outcome)
    if evaluation is not None and evaluation.state != "pending":
        return None
    # The user may have rounded the design: the one that was simulated is kept.
    design = decode(space, x)[0]
    finished = ended(replace(evaluation, design=design) if evaluation else ledger.add([design])[0], outcome)
    ledger.persist([finished])
    return finished


def _outcome(description: Description, one: Individual) -> Outcome:
    if reason := one.get("failure"):
        return Outcome({}, str(reason))
    if one.F is None or not np.size(one.F):
        raise ValueError("a design was told without F; evaluate it first, or set F to NaN if it failed")
    if not np.isfinite(np.asarray(one.F, float)).all():
        return Outcome({}, f"F is {np.ravel(one.F).tolist()}")
    raw = raw_outputs(description, 1, one.F, one.G, one.H)[0]
    return judge(description, dict(zip(description.output_names, raw, strict=True)))


def _match(ledger: Ledger, name: Any, x: np.ndarray, outcome: Outcome) -> Evaluation | None:
    """The evaluation that a told result belongs to: by name, else by design. A new value at an old design is new."""
    evaluations, X, space = ledger.study.evaluations, ledger.history.X, ledger.study.description.space
    same = [evaluations[row] for row in np.flatnonzero((x == X).all(axis=1))]
    repeats = [
        e for e in same if e.state != "pending" and (e.values, bool(e.reason)) == (outcome.values, bool(outcome.reason))
    ]
    # Designs that went through a text file come back with fewer digits.
    gaps = (np.abs(X - x) / np.maximum(space.upper - space.lower, np.finfo(float).eps)).max(axis=1)
    close = [evaluations[row] for row in np.argsort(gaps) if gaps[row] <= ROUNDING and ledger.history.pending[row]]
    named = [e for e in ledger.pending + repeats if e.name == name]
    return next(iter(named + [e for e in same if e.state == "pending"] + repeats + close), None)
