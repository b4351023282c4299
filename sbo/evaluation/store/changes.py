"""Which changes to a problem make its stored results stale."""

from collections.abc import Callable

from sbo.core.description import Description
from sbo.evaluation.fingerprint import entries
from sbo.evaluation.store.sql import option_key


def change(old: Description, new: Description, fingerprint_1: Callable[[], dict[str, str]] | None) -> str:
    """The first difference that makes old results wrong for the new problem, if there is one.

    `fingerprint_1` gives the new problem's as version 1 has it, for a store of that version.
    """
    for kind, before, after in (
        ("variables", old.space.names, new.space.names),
        ("outputs", _responses(old), _responses(new)),
    ):
        if set(before) != set(after):
            return f"its {kind} are {', '.join(before)}, not {', '.join(after)}"
    variables = {variable.name: variable for variable in new.space.variables}
    for was in old.space.variables:
        now = variables[was.name]
        if was.kind != now.kind:
            return f"its variable {was.name!r} is {was.kind}, not {now.kind}"
        kept = {option_key(option) for option in now.options}
        if lost := [option for option in was.options if option_key(option) not in kept]:
            return f"its variable {was.name!r} has the option {lost[0]!r}"
    if fingerprint_1:
        from sbo.evaluation.fingerprint import version_1

        return version_1.difference(old.fingerprint, fingerprint_1())
    return entries.difference(old.fingerprint, new.fingerprint)


def _responses(description: Description) -> list[str]:
    return [f"{name}{list(shape)}" if shape else name for name, shape in description.responses.items()]
