"""How a problem differs from the one that made the stored runs, and what its user can do about that."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sbo.core.description import Description
from sbo.core.old_runs import OldRuns
from sbo.core.runs import Status
from sbo.evaluation.fingerprint import diff, entries
from sbo.evaluation.store.carrying import once_active
from sbo.evaluation.store.sql import Contents, StoreError, option_key

AFRESH = "undo the change, or move that file away to start afresh"
REREAD = "`sbo runs reread` reads the outputs afresh from a solver's kept folders"


@dataclass(frozen=True)
class Change:
    """Each part is a phrase, or empty.

    barrier  why the stored runs cannot belong to the new problem at all
    outputs  how the outputs, or the ways to read them, differ
    lacking  an output that the goals need, and that the stored runs do not have
    solver   what else decides the results and has changed, with the lines in `diff`
    coarse   what has changed in each coarse model, by name. That is no change of the problem.
    """

    barrier: str = ""
    outputs: str = ""
    lacking: str = ""
    solver: str = ""
    diff: str = ""
    coarse: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.barrier or self.outputs or self.solver)

    def is_settled_by(self, old_runs: OldRuns | None) -> bool:
        answered = old_runs == OldRuns.GUIDE or (old_runs == OldRuns.KEEP and not self.lacking)
        return not self or (answered and not self.barrier)

    def refusal(self, path: Path) -> StoreError:
        if self.barrier:
            return StoreError(f"the store {path} belongs to another problem: {self.barrier}. Otherwise {AFRESH}.")
        causes = "; ".join(filter(None, (self.outputs, self.solver)))
        lines = [f"the runs in the store {path} may no longer hold: {causes}.", *filter(None, [self.diff])]
        lines += [f"{REREAD}, and simulates nothing."] * bool(self.outputs)
        lines += ["Say what the old runs are worth (in Python, with old_runs=):"] * bool(self.solver)
        lines += ["If that cannot be done, say what the old runs are worth:"] * (not self.solver)
        lines += ["  --old-runs keep   they still hold"] * (not self.lacking)
        lines += ["  --old-runs guide  they only guide the search, and none of them can be the result"]
        return StoreError("\n".join([*lines, f"Or {AFRESH}."]))


def change(stored: Contents, new: Description, fingerprint_1: Callable[[], dict[str, str]]) -> Change:
    """`fingerprint_1` gives the new problem's as version 1 has it, for a store that still has such a one."""
    old = stored.description
    if barrier := _barrier(stored, new):
        return Change(barrier)
    was, now = diff.in_dialect_of(new.fingerprint, old.fingerprint), new.fingerprint
    if stored.dialect == 1:
        from sbo.evaluation.fingerprint import version_1

        keys = version_1.changed(was, fingerprint_1())
        # Its entries are bare digests, and secrets.
        was = now = {}
    else:
        keys = entries.changed(was, now)
    coarse = _coarse_changes(old, new, keys)
    keys = [key for key in keys if not entries.fidelity_of(key)]
    ways = [key for key in keys if key.startswith(entries.READING)]
    constants = _constants(stored, new) if keys else {}
    keys = [key for key in keys if key not in ways and not _is_reworded(key, old, new, constants)]
    cases = [
        _case_change(case, own, new.cases.get(case)) for case, own in old.cases.items() if own != new.cases.get(case)
    ]
    cases += _settings_change(old, new, "")
    differing, lacking = _outputs(stored, new)
    outputs, solver = differing + diff.summary(ways, was, now), cases + diff.summary(keys, was, now)
    return Change("", "; ".join(outputs), lacking, "; ".join(solver), diff.diff(keys, was, now), coarse)


def has_results(stored: Contents) -> bool:
    """Failures alone say nothing about the problem that replaces a broken one."""
    return any(run.status in (Status.DONE, Status.STALE, Status.GUIDING) for run in stored.evaluations)


def _barrier(stored: Contents, new: Description) -> str:
    old, variables = stored.description, {variable.name: variable for variable in new.space.variables}
    names = f"its variables are {', '.join(old.space.names)}, not {', '.join(new.space.names)}"
    if gone := [name for name in old.space.names if name not in variables]:
        return f"{names}. To hold {gone[0]} still, keep it with a fixed value"
    if cases := [case for case in new.case_names if case not in old.case_names]:
        return f"its runs lack the case {cases[0]}" if cases[0] else "its runs have cases"
    for was in old.space.variables:
        now = variables[was.name]
        # A fixed whole number is a real only while it scatters.
        numbers = {was.kind, now.kind} == {"integer", "real"} and (now.kind == "real" or now.lower == now.upper)
        if was.kind != now.kind and not numbers:
            return f"its variable {was.name!r} is {was.kind}, not {now.kind}"
        options = {option_key(option) for option in now.options}
        if lost := [option for option in was.options if option_key(option) not in options]:
            return f"its variable {was.name!r} has the option {lost[0]!r}. A cheap constraint can rule that out"
    added = [name for name, one in variables.items() if name not in old.space.names and one.was is None]
    if added and (added := [name for name in once_active(stored, new) if name in added]):
        return (
            f"{names}. Give the value that {added[0]} had in the stored runs: add was = ... to its table or, for a "
            f"pymoo problem, pass SBO(was={{{added[0]!r}: ...}})"
        )
    return ""


def _outputs(stored: Contents, new: Description) -> tuple[list[str], str]:
    old = stored.description
    before, after = (*old.responses, *old.arrays), (*new.responses, *new.arrays)
    kept = {name for run in stored.evaluations for name in run.arrays} if old.open else set()
    lacking = [name for held, name in new.in_cases(after).items() if name not in before and held not in kept]
    # A number cannot stand in for the list or the curve that it was taken from.
    lacking += [name for name in after if not (old.open or new.open) and (name in old.arrays) != (name in new.arrays)]
    if not lacking and (set(before) == set(after) or old.open or new.open):
        return [], ""
    needed = next((name for name in lacking if name not in new.optional), "")
    return [f"its outputs are {', '.join(before or sorted(kept))}, not {', '.join(after)}"] * (before != after), needed


def _case_change(case: str, old: dict[str, Any], new: dict[str, Any] | None) -> str:
    if new is None:
        return f"its case {case} has gone"
    keys = [key for key in {**old, **new} if old.get(key) != new.get(key)]
    return f"its case {case} has changed: " + ", ".join(f"{key} from {old.get(key)} to {new.get(key)}" for key in keys)


def _is_reworded(key: str, old: Description, new: Description, constants: dict[str, Any]) -> bool:
    """Whether a text only names a value that it spelt out before; or spells out one of [fidelities] that has gone."""
    was, now = old.fingerprint.get(key, ""), new.fingerprint.get(key, "")
    named = diff.is_filled_in(was, now, constants | new.settings.get("", {}))
    return named or diff.is_filled_in(now, was, old.settings.get("", {}))


def _settings_change(old: Description, new: Description, fidelity: str) -> list[str]:
    """A setting that comes or goes does so with a change to whatever reads it."""
    was, now = old.settings.get(fidelity, {}), new.settings.get(fidelity, {})
    return [f"its {key} changed from {was[key]} to {now[key]}" for key in was if now.get(key, was[key]) != was[key]]


def _coarse_changes(old: Description, new: Description, keys: list[str]) -> dict[str, str]:
    """`keys` are the entries of the fingerprint that differ."""
    found = dict[str, str]()
    for name in new.fidelities:
        own = [key for key in keys if entries.fidelity_of(key) == name]
        # What the fidelities of one study file share is settled for all of them, as a change of the problem.
        own = [key for key in own if not (new.settings and entries.thing_of(key) in keys)]
        own = [key for key in own if not (key.startswith(entries.FILE) and _is_note(old, entries.thing_of(key)))]
        phrases = _settings_change(old, new, name) + diff.summary(own, old.fingerprint, new.fingerprint)
        found |= {name: "; ".join(phrases).replace(entries.AT + name, "")} if phrases else {}
    return found


def _is_note(old: Description, key: str) -> bool:
    return old.fingerprint.get(key) == entries.VOLATILE


def _constants(stored: Contents, new: Description) -> dict[str, Any]:
    """The variables that have one value in all stored runs. A template may name them where it had that value."""
    values = {}
    for one in new.space.variables:
        former = None if one.was is None else one.decode(one.was)
        own = [run.design.get(one.name, former) for run in stored.evaluations]
        if own and own.count(own[0]) == len(own):
            values[one.name] = own[0]
    return values
