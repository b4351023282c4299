"""Mistakes in a user's settings, each with its key and the likely fix."""

import json
import re
from collections.abc import Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from sbo.core.wording import nearest

Model = TypeVar("Model", bound=BaseModel)
EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "list_type": "a list in [brackets]",
    "dict_type": "a table of names",
    "model_type": "a table",
}


def validate(model: type[Model], settings: dict[str, Any]) -> Model:
    """Return the checked settings, or raise a ValueError with a line for each mistake."""
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise ValueError("\n".join(_explain(model, mistake) for mistake in error.errors())) from None


def _explain(model: type[BaseModel], error: Any) -> str:
    location, kind, value = [part for part in error["loc"] if part != "[key]"], error["type"], error["input"]
    key, name = ".".join(map(str, location)), str(location[-1])
    keys = _keys(model, location[:-1])
    if len(location) > 1 and name in model.model_fields and name not in keys and not isinstance(value, dict):
        return f"{key}: belongs at the top of the file, above the first [table]"
    if kind == "extra_forbidden":
        return f"{key}: unknown key; {nearest(name, keys)}"
    if kind == "missing":
        return f"{key}: is missing; add it"
    if kind == "value_error":
        return f"{key}: {error['ctx']['error']}"
    shown = json.dumps(value, default=str, ensure_ascii=False)[:80]
    if kind == "literal_error":
        known = re.findall(r"'(\w+)'", error["ctx"]["expected"])
        return f"{key}: {shown} is unknown; {nearest(str(value), known)}"
    if kind in EXPECTED:
        quoted = isinstance(value, str) and kind in ("int_type", "float_type", "bool_type")
        return f"{key}: must be {EXPECTED[kind]}{' without quotes' if quoted else ''}, not {shown}"
    return f"{key}: {error['msg'].replace('Input should', 'must')}, not {shown}"


def _keys(kind: Any, location: Sequence[str]) -> list[str]:
    """The keys that the table at `location` takes; none where the user chooses them."""
    for part in location:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            kind = kind.model_fields[part].annotation
            kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
        else:
            kind = get_args(kind)[-1]
    return list(getattr(kind, "model_fields", ()))
