"""The options by which `run` and `suggest` choose designs for a model."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from sbo.study.aiming import Aim

AimOption = Annotated[
    str | None,
    typer.Option(metavar="optimum|model", help="Seek the best design, or the runs that cut a model's error most."),
]
MaxErrorOption = Annotated[
    list[str] | None,
    typer.Option(metavar="LIMIT", help="Aim for a model, and stop at this error: 2%, or stress=1.5 for each output."),
]


def aim_of(aim: str | None, limits: list[str] | None) -> "Aim":
    from sbo.study.aiming import Aim

    pairs = [limit.rpartition("=") for limit in limits or ()]
    named = {name.strip(): size for name, _, size in pairs if name.strip()}
    if len(named) < len(pairs) and (len(pairs) > 1 or not pairs[0][2].strip().endswith("%")):
        raise ValueError("--max-error takes one share for all outputs, such as 2%, or a limit for each: stress=1.5")
    return Aim(aim, named or (pairs[0][2] if pairs else None))
