"""Which changes to a problem make its stored results stale."""

from sbo.core.description import Description
from sbo.evaluation.store.sql import option_key

# Starts the entries of a fingerprint that may come and go, as when a problem's class gains an argument.
ARGUMENT = "argument "


def change(old: Description, new: Description) -> str:
    """The first difference that makes old results wrong for the new problem, if there is one."""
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
    for key in {**old.fingerprint, **new.fingerprint}:
        stored, given = old.fingerprint.get(key), new.fingerprint.get(key)
        if stored != given and not (key.startswith(ARGUMENT) and None in (stored, given)):
            return f"its {key} changed from {stored!r:.80} to {given!r:.80}"
    return ""


def _responses(description: Description) -> list[str]:
    return [f"{name}{list(shape)}" if shape else name for name, shape in description.responses.items()]
