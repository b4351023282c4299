"""What a run says when it ends."""

from itertools import chain, compress

import numpy as np

from sbo.core.runs import Runs
from sbo.core.study import Stop, Study
from sbo.core.wording import quantity
from sbo.search import settings
from sbo.search.regions import home_region
from sbo.search.situation import Situation
from sbo.search.smoothing import smoothed
from sbo.search.strategies.noise_test import early_turns, suspicion
from sbo.search.task import Task
from sbo.surrogate.fit.outliers import LEAST_SURPLUS
from sbo.surrogate.fit.slope_faults import noise_verdict

MOST_NAMED = 4
ONLY_GUIDES = "The old runs only guide, and they count against the budget. Raise that to get a result."
# A misfit of the models proves nothing about the solver: few runs and a kink give one too.
UNTESTED_NOISE = (
    "The models do not yet follow the results exactly, and no design was repeated. "
    "If the solver is noisy, the best may be a lucky draw."
)


class AllFailedWarning(RuntimeWarning):
    """No evaluation of a run has succeeded."""


def has_succeeded(runs: Runs) -> bool:
    return bool((runs.succeeded & ~runs.earlier).any())


def remarks(task: Task, study: Study) -> list[str]:
    """How far the result can be trusted. Some may be empty."""
    runs = study.runs[study.runs.informative]
    situation, best = Situation(task, runs), np.flatnonzero(np.isin(runs.ids, study.best_ids))
    if not len(best):
        return [ONLY_GUIDES * bool(study.runs.guiding.any() and runs.description.n_obj and not runs.succeeded.any())]
    return [_noise_remark(situation, best), _wrong_remark(situation), _slope_remark(situation)]


def _noise_remark(situation: Situation, best: np.ndarray) -> str:
    """What the result's own values are worth, if runs of one design differ or may do so."""
    runs, description = situation.runs, situation.runs.description
    if not (noisy := situation.landscape.noisy).any():
        early = len(runs) <= early_turns(situation.landscape.d)
        unsure = early and suspicion(situation) > settings.SUSPECT_NOISE
        return UNTESTED_NOISE * unsure
    estimates = description.outputs_behind(smoothed(situation.landscape, 0.0)[best[:1]])[0]
    outputs = dict.fromkeys(goal.output for goal in compress(chain(*description.goals), noisy))
    names = ", ".join(description.output_names[output] for output in outputs)
    remark = f"There is noise in {names}, so a model chose the result, and a run's own values are one draw."
    expected = [
        f"{description.output_names[o]} = {quantity(float(estimates[o]), description.outputs[o].unit)}" for o in outputs
    ]
    return remark + f" On average, expect {', '.join(expected[:6])}." * (len(best) == 1)


def _wrong_remark(situation: Situation) -> str:
    """Names the runs near the result that the models of the search leave out."""
    runs = situation.runs
    if not (runs.description.n_obj and situation.landscape.d) or situation.landscape.usable.sum() < LEAST_SURPLUS:
        return ""
    rows = np.unique([row for rows in situation.models(home_region(situation.ranking)).wrong.values() for row in rows])
    named = ", ".join(f"#{runs.ids[row]}" for row in rows)
    return named and f"These runs disagree with all of their neighbours, and the models left them out: {named}."


def _slope_remark(situation: Situation) -> str:
    """Names the gradients that the search has mended, left out, or found noisy."""
    landscape, description = situation.landscape, situation.runs.description
    if not (landscape.gradients.given.any() or landscape.gradients.faults) or not landscape.d:
        return ""
    names, said = [description.output_names[goal.output] for goal in chain(*description.goals)], []
    for goal, faults in landscape.gradients.faults.items():
        for fault in faults:
            by = "" if fault.column is None else f" by {landscape.input_names[fault.column]}"
            said.append(f"The slopes of {names[goal]}{by} {fault.verdict}.")
    for goal, share in situation.models(home_region(situation.ranking)).slope_noise().items():
        if verdict := noise_verdict(share):
            said.append(f"The slopes of {names[goal]} {verdict}.")
    said = list(dict.fromkeys(said))
    more = [f"{len(said) - MOST_NAMED} more gradients are at fault."] * (len(said) > MOST_NAMED)
    return " ".join(said[:MOST_NAMED] + more)


def conclusion(study: Study, stop: Stop, budget: float, recent_failures: np.ndarray) -> tuple[Stop, str]:
    """The reason to record, and the message. `recent_failures` flags those since the last resume."""
    runs, failed = study.runs, study.failures
    if failed and not has_succeeded(runs) and stop != "interrupted":
        first = runs.reason(int(recent_failures.argmax())) if recent_failures.any() else failed[0].reason
        return "failing", f"All {len(failed)} evaluations failed. The first error: {first}"
    message = {
        "budget": f"The budget of {budget} evaluations is spent.",
        "exhausted": f"The space is used up: no new design is left after {study.spent} evaluations.",
        "listed": "The designs that were asked for have been run.",
        "interrupted": f"Interrupted after {study.spent} evaluations.",
    }.get(stop, f"The termination criterion was met after {study.spent} evaluations.")
    if study.spending:
        message += f" It paid for {study.spending}."
    if failed:
        message += f" {len(failed)} failed, the first with: {failed[0].reason.rstrip('.')}."
    if not runs.feasible[study.is_best].all():
        message += " No design is feasible: the result is the least violating one, and is infeasible."
    return stop, message
