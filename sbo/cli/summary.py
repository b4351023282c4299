"""How a study stands: as plain data for --json, and as lines for people."""

import statistics
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from sbo.core.cases import limiting_cases
from sbo.core.description import Description, Output
from sbo.core.runs import Evaluation, Runs
from sbo.core.study import Study
from sbo.core.wording import duration, one_line, quantity

RECENT = 20
LISTED = 8
# The line of progress names the remaining gain once it is below this share.
SMALL_GAIN = 0.1


def summarize(study: Study) -> dict[str, Any]:
    return {
        "name": study.description.name,
        "state": state_of(study),
        "message": study.message,
        "budget": study.budget,
        "spent": study.spent,
        "cost": study.cost,
        "fidelities": _fidelities(study),
        "gradients": gradient_counts(study.runs),
        "done": int((study.runs.succeeded & ~study.runs.earlier).sum()),
        **_counts(study),
        "remaining_gain": study.remaining_gain and asdict(study.remaining_gain),
        "model_error": study.model_error,
        "as_built": study.as_built and vars(study.as_built),
        "seconds_left": seconds_left(study),
        "feasible": is_feasible(study),
        "best": [
            _plain(study, best) | ({"limiting_cases": cases} if cases else {})
            for best, cases in zip(study.best, _limiting(study), strict=True)
        ],
        "present": study.present and _plain(study, study.present) | {"state": study.present.state},
        "failures": _failures(study),
        "notes": list(study.notes),
        "units": study.description.all_units,
    }


def _failures(study: Study) -> list[dict[str, Any]]:
    return [{"id": run.id, "folder": run.name, "reason": run.reason} for run in study.failures]


def _fidelities(study: Study) -> dict[str, dict[str, Any]]:
    """How each coarse model has fared."""
    found = {}
    for name, count in list(study.runs_by_fidelity.items())[1:]:
        failed = _failures(Study(study.runs.at(name)))
        found[name] = {"cost": study.description.cost_of(name), "runs": count, "failures": failed}
    return found


def gradient_counts(runs: Runs) -> dict[str, int]:
    """For each response that has gradients or is meant to, in how many of the true results."""
    counts = Counter(name for own in runs.log["gradients"][runs.succeeded] for name in own)
    wanted = runs.description.differentiated
    return dict(counts) if wanted is None else {name: counts[name] for name in runs.description.in_cases(wanted)}


def _observation_lines(study: Study) -> list[str]:
    lines, results = [], int(study.runs.succeeded.sum())
    for name, own in _fidelities(study).items():
        for latest in own["failures"][-1:]:
            share = f"{len(own['failures'])} of the {own['runs']} runs of {name}"
            lines.append(f"{share} failed; the latest, #{latest['id']}, with: {one_line(latest['reason'])}")
    if results and (counts := gradient_counts(study.runs)):
        parts = [name + f" (in {n} of {results} results)" * (n < results) for name, n in counts.items()]
        lines.append(f"Gradients: {', '.join(parts[:LISTED])}{', ...' * (len(parts) > LISTED)}")
    return lines


def _plain(study: Study, run: Evaluation) -> dict[str, Any]:
    inactive = study.description.space.inactive(run.design)
    return {"id": run.id, "variables": run.design, "outputs": run.values} | ({"inactive": inactive} if inactive else {})


def _limiting(study: Study) -> list[dict[str, str]]:
    """For each of the best runs, the case that decides each goal."""
    cases = limiting_cases(study.runs[study.is_best])
    return [{name: own[row] for name, own in cases.items() if own[row]} for row in range(len(study.best))]


def _counts(study: Study) -> dict[str, int]:
    runs, pending = study.runs, int(study.runs.pending.sum())
    return {
        "running": pending * study.running,
        "interrupted": pending * (not study.running),
        "failed": int((runs.failed & ~runs.earlier).sum()),
        "earlier": int(runs.earlier.sum()),
        **{state: int((runs.states == state).sum()) for state in ("stale", "guiding", "forgotten")},
    }


def state_of(study: Study) -> str:
    if study.running:
        return "running"
    return {"": "interrupted", "interrupted": "interrupted", "failing": "failed"}.get(study.stop, "finished")


def is_feasible(study: Study) -> bool:
    return bool(study.best) and not broken(study.description, study.best[0])


def broken(description: Description, evaluation: Evaluation) -> list[str]:
    """The constraints that a finished evaluation breaks."""
    return [o.name for o in description.outputs if o.is_constraint and not o.holds(evaluation.values[o.name])]


def seconds_left(study: Study) -> float | None:
    """From the recent runs' length or, where proposing takes longer than solving, from their pace."""
    log = study.runs.log
    rows = np.flatnonzero(np.isfinite(log["ended"] - log["started"]))
    if not (study.running and study.budget and len(rows)):
        return None
    rows = rows[np.argsort(log["ended"][rows])[-RECENT:]]
    timed, cost, remaining = log[rows], float(study.runs.costs[rows].mean()), max(study.budget - study.spent, 0)
    length = float(np.mean(timed["ended"] - timed["started"])) / cost
    pace = statistics.median(np.diff(timed["ended"]).tolist() or [0]) / cost
    ages = [min(age, length) for age in _ages(study).values()]
    solving = (remaining * length - sum(ages)) / max(min(study.workers, remaining), 1)
    return round(max(solving, pace * (remaining - len(ages)), 0), 1)


def headline(study: Study) -> str:
    spending = f" ({study.spending})" * bool(study.spending)
    parts = [f"{round(study.cost, 2):.10g}{f' of {study.budget}' if study.budget else ''} evaluations{spending}"]
    parts += [f"{count} {kind}" for kind, count in _counts(study).items() if count]
    if (seconds := seconds_left(study)) is not None:
        parts.append(f"about {duration(seconds)} left")
    return ", ".join(parts)


def best_line(study: Study) -> str:
    if study.model_error:
        shares = {name: own["share"] for name, own in study.model_error["outputs"].items()}
        worst = max(shares, key=shares.__getitem__, default="")
        return worst and f"model error at most about {100 * shares[worst]:.3g}%, in {worst}"
    best = study.best
    if not best:
        return "no result yet" * bool(study.description.n_obj)
    if names := broken(study.description, best[0]):
        return f"nothing feasible yet; #{best[0].id} is closest, and breaks {', '.join(names)}"
    gain = study.remaining_gain
    outlook = f", at most about {100 * gain.share:.2g}% to gain" if gain and gain.share < SMALL_GAIN else ""
    if study.description.n_obj > 1:
        return f"{len(best)} on the Pareto front{outlook}"
    return f"best #{best[0].id}: {_objectives(study.description, best[0])}{outlook}"


def evaluation_line(study: Study, evaluation: Evaluation) -> str:
    run = f"#{evaluation.id}" + f" ({evaluation.fidelity})" * bool(evaluation.fidelity)
    if evaluation.state == "failed":
        return f"{run} failed: {one_line(evaluation.reason)}"
    names = broken(study.description, evaluation)
    breaks = f" (breaks {', '.join(names[:3])}{', ...' * (len(names) > 3)})" if names else ""
    return f"{run} {_objectives(study.description, evaluation)}{breaks}"


def report_lines(study: Study) -> list[str]:
    lines = [f"{study.description.name or 'study'}: {state_of(study)}; {headline(study)}"]
    if state_of(study) == "interrupted":
        lines.append(f"`{study.resume}` resumes it.")
    elif study.stop == "exhausted":
        lines.append(study.message)
    elif study.stop == "termination" and study.spent < (study.budget or 0):
        lines.append("It met a criterion for stopping, such as min_gain, before its budget was spent.")
    best = study.best
    if len(best) == 1:
        infeasible = broken(study.description, best[0])
        title = "Nothing is feasible so far. The least violating design" if infeasible else "The best design"
        title = "The design nearest to the reliability" if study.misses_reliability and not infeasible else title
        lines += [
            "",
            f"{title} is #{best[0].id}:",
            *value_lines(study.description, best[0].design | best[0].values, _limiting(study)[0]),
        ]
    elif best:
        first = next(output.name for output in study.description.outputs if output.sense)
        best = sorted(best, key=lambda evaluation: evaluation.values[first])
        shown = [best[row] for row in sorted({row * (len(best) - 1) // (LISTED - 1) for row in range(LISTED)})]
        lines += ["", f"The Pareto front has {len(best)} designs{', among them' * (len(best) > LISTED)}:"]
        lines += [f"  {evaluation_line(study, evaluation)}" for evaluation in shown]
    elif not study.description.n_obj and len(done := np.flatnonzero(study.runs.succeeded)):
        lines += ["", f"There is no objective. The {'latest ' * (len(done) > LISTED)}results:"]
        lines += [f"  {evaluation_line(study, evaluation)}" for evaluation in study.runs.evaluations(done[-LISTED:])]
    elif study.runs.succeeded.any():
        lines += [
            "",
            "No result keeps to the present bounds, steps and cheap constraints. All still inform the search.",
        ]
    if study.yield_remark:
        lines += ["", study.yield_remark]
    if study.comparison:
        lines += ["", study.comparison]
    if study.outlook:
        lines += ["", study.outlook]
    if study.remark and study.stop != "exhausted":
        lines += ["", study.remark]
    if observed := _observation_lines(study):
        lines += ["", *observed]
    if study.running and (jobs := running_line(study)):
        lines += ["", jobs]
    if failures := study.failures:
        lines += ["", "Failures:"]
        latest = {evaluation.reason: evaluation for evaluation in failures}
        counts = Counter(evaluation.reason for evaluation in failures)
        lines += [
            f"  {n} x {one_line(reason)} (latest: #{latest[reason].id})" for reason, n in counts.most_common(LISTED)
        ]
        lines += [f"  and {len(counts) - LISTED} other reasons"] * (len(counts) > LISTED)
    return [*lines, *[""] * bool(study.notes), *study.notes]


def running_line(study: Study) -> str:
    ages = list(_ages(study).items())
    jobs = ", ".join(f"#{number} for {duration(age)}" for number, age in ages[:LISTED])
    return jobs and f"Running: {jobs}{', ...' * (len(ages) > LISTED)}"


def value_lines(description: Description, values: Mapping[str, Any], limiting: Mapping[str, str] = {}) -> list[str]:
    """A line for each variable and output: its value, its unit, and what is wanted of it."""
    units, inactive = description.all_units, description.space.inactive(values)
    rows = [
        (name, "inactive" if name in inactive else quantity(values[name], units.get(name, "")), "")
        for name in description.space.names
        if name not in description.derived_variables
    ]
    for output in description.outputs:
        value = values.get(output.name)
        wanted = [output.sense, _limit(output), "BROKEN" * (value is not None and not output.holds(value))]
        wanted += [f"limited by case {limiting[output.name]}"] if output.name in limiting else []
        shown = "not read" if value is None else quantity(value, output.unit)
        rows.append((output.name, shown, ", ".join(filter(None, wanted))))
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
    return [f"  {name:{widths[0]}}  {value:{widths[1]}}  {note}".rstrip() for name, value, note in rows]


def _ages(study: Study) -> dict[int, float]:
    """For how long each pending run has been under way."""
    return {run.id: time.time() - run.started for run in study.runs.evaluations(study.runs.pending) if run.started}


def _objectives(description: Description, evaluation: Evaluation) -> str:
    """Or the first outputs, if there are none."""
    read = [output for output in description.outputs if output.name in evaluation.values]
    shown = [output for output in read if output.sense] or read[: LISTED // 2]
    return ", ".join(f"{o.name} = {quantity(evaluation.values[o.name], o.unit)}" for o in shown)


def _limit(output: Output) -> str:
    if output.is_equality:
        return f"= {output.upper:g} +/- {output.band:g}"
    limits = ((">=", output.lower), ("<=", output.upper))
    return ", ".join(f"{sign} {limit:g}" for sign, limit in limits if limit is not None)
