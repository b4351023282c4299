"""Model files of version 1, which named modules and classes, in the terms of version 2."""

from typing import Any

_TAGS = {
    "stack.Stack": "stack",
    "stack.Validation": "validation",
    "expansion.Expansion": "expansion",
    "expansion.Term": "term",
    "expansion.KernelSpread": "kernel posterior",
    "expansion.LinearSpread": "linear posterior",
    "warps.InputWarp": "input warp",
    "warps.OutputWarp": "output warp",
    "atoms.RidgeAtoms": "ridge atoms",
    "atoms.LayeredAtoms": "layered atoms",
    "atoms.PolynomialAtoms": "polynomial atoms",
    "atoms.QuadraticAtoms": "quadratic atoms",
    "families.BowlAtoms": "bowl atoms",
    "atoms.FormAtom": "form atom",
    "atoms.RadialAtoms": "radial atoms",
    "atoms.FactorAtoms": "factor atoms",
    "encoding.Encoding": "encoding",
    "warm.Seen": "seen",
}


def from_version_1(value: Any) -> Any:
    """Rewrite one encoded value."""
    match value:
        case list():
            return [from_version_1(item) for item in value]
        case {"items": items}:
            return value | {"items": from_version_1(items)}
        case {"type": str(name), "fields": dict(state)}:
            state = {field: from_version_1(item) for field, item in state.items()}
            if name == "expansion.Expansion":
                state["posterior"] = state.pop("spread")
            return {"type": _TAGS.get(name, name), "fields": state}
    return value
