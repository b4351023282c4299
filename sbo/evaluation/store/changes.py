"""Which changes to a problem make its stored results stale."""

from collections.abc import Callable

from sbo.core.description import Description
from sbo.evaluation.fingerprint import entries
from sbo.evaluation.store.sql import Contents, option_key


def change(stored: Contents, new: Description, fingerprint_1: Callable[[], dict[str, str]] | None) -> str:
    """The first difference that makes old results wrong for the new problem, if there is one.

    `fingerprint_1` gives the new problem's as version 1 has it, for a store of that version.
    """
    old = stored.description
    if set(old.space.names) != set(new.space.names):
        return f"its variables are {', '.join(old.space.names)}, not {', '.join(new.space.names)}"
    before, after = (*old.responses, *old.arrays), (*new.responses, *new.arrays)
    kept = {name for run in stored.evaluations for name in run.arrays} if old.open else set()
    lacking = [name for held, name in old.in_cases(after).items() if name not in before and held not in kept]
    if lacking or (set(before) != set(after) and not (old.open or new.open)):
        return f"its outputs are {', '.join(before or sorted(kept))}, not {', '.join(after)}"
    for case in {**old.cases, **new.cases}:
        if old.cases.get(case) != new.cases.get(case):
            return f"its case {case} " + ("has changed" if case in old.cases.keys() & new.cases else "has come or gone")
    variables = {variable.name: variable for variable in new.space.variables}
    for was in old.space.variables:
        now = variables[was.name]
        if was.kind != now.kind:
            return f"its variable {was.name!r} is {was.kind}, not {now.kind}"
        options = {option_key(option) for option in now.options}
        if lost := [option for option in was.options if option_key(option) not in options]:
            return f"its variable {was.name!r} has the option {lost[0]!r}"
    if fingerprint_1:
        from sbo.evaluation.fingerprint import version_1

        return version_1.difference(old.fingerprint, fingerprint_1())
    return entries.difference(old.fingerprint, new.fingerprint)
