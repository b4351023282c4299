"""The C source of an FMU: the model's own part, which includes the fixed part, sbo_fmi2.h."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from sbo.exchange.c_slopes import SlopeTarget
from sbo.exchange.c_target import CTarget, Tables, indented, quoted
from sbo.exchange.equations import rested_inputs, write_predictions
from sbo.exchange.fmu.variables import ports
from sbo.surrogate.encoding import OUTSIDE_MARGIN
from sbo.surrogate.outline import Outline, Point, Sum

_KINDS = {"Real": "REAL", "Integer": "WHOLE", "Boolean": "TRUTH", "Enumeration": "ITEM"}
_VALUES = {"x": "const double *", "y": "double *"}
_SLOPES = {"x": "const double *", "dx": "const double *", "y": "double *", "dy": "double *"}
_OPENING = """\
/*
 * A surrogate model exported by sbo, as an FMU of FMI 2.0. C99; compile this file alone, and link with -lm.
 *
 * With the standard's headers on the include path, the functions' names take a prefix, as it asks of source code,
 * unless FMI2_OVERRIDE_FUNCTION_PREFIX is defined. Without them, the names are those of a shared library.
 */
#include <math.h>

#if defined(__has_include)
#if __has_include("fmi2Functions.h")
#ifndef FMI2_OVERRIDE_FUNCTION_PREFIX
#undef FMI2_FUNCTION_PREFIX
#define FMI2_FUNCTION_PREFIX {identifier}_
#endif
#include "fmi2Functions.h"
#endif
#endif
#ifndef fmi2Version
#include "sbo_fmi2_types.h"
#endif

typedef enum {{ REAL, WHOLE, TRUTH, ITEM }} Kind;
"""


def model_source(outline: Outline, identifier: str) -> str:
    """All but the definition of GUID, which is made from it."""
    tables, (inputs, outputs) = Tables(), ports(outline)
    # In a message to the importer, a lone # begins a reference to a variable.
    names = [port.name.replace("#", "##") for port in inputs]
    rows = [
        f"{{{quoted(name)}, {_KINDS[port.type]}, {float(port.low)!r}, {float(port.high)!r}, {float(port.start)!r}}},"
        for name, port in zip(names, inputs, strict=True)
    ]
    resting = CTarget(tables)
    for column, value in enumerate(rested_inputs(resting, outline)):
        resting.output(value, np.array([column]))
    functions = [
        *_function("rest", _VALUES, resting.body),
        *_in_parts("predict", _VALUES, outline, lambda: CTarget(tables)),
        *_in_parts("differentiate", _SLOPES, outline, lambda: SlopeTarget(tables)),
    ]
    lines = [
        _OPENING.format(identifier=identifier),
        f"#define INPUTS {len(inputs)}",
        f"#define OUTPUTS {len(outputs)}",
        f"#define LONGEST_NAME {max(len(name.encode()) for name in names)}",
        f"#define MARGIN {OUTSIDE_MARGIN}",
        "",
        "static const struct { const char *name; Kind kind; double low, high, start; } inputs[] = {",
        *indented(rows),
        "};",
        "",
        *tables.lines,
        "",
        *functions,
    ]
    return "\n".join(lines)


def with_guid(source: str, guid: str) -> bytes:
    return f'{source}\n#define GUID "{guid}"\n#include "sbo_fmi2.h"\n'.encode("ascii")


def _in_parts(name: str, parameters: dict[str, str], outline: Outline, new_target: Callable[[], CTarget]) -> list[str]:
    """A compiler's time and memory grow faster than the length of a function, so each output and curve has its own."""
    points: tuple[Sum | Point, ...] = tuple(Point(output.name) for output in outline.outputs)
    parts = [replace(outline, outputs=(), curves=(curve,)) for curve in outline.curves]
    singles = (
        replace(outline, outputs=(*points[:index], output), curves=())
        for index, output in enumerate(outline.outputs)
        if isinstance(output, Sum)
    )
    lines, names = [], list[str]()
    for part in chain(parts, singles):
        write_predictions(target := new_target(), part)
        names.append(f"{name}{len(names)}")
        lines += _function(names[-1], parameters, target.body)
    # Direct calls would be inlined, and make one long function again.
    table = [
        f"static void (*const parts[])({', '.join(parameters.values())}) = {{",
        *indented([f"{one}," for one in names]),
        "};",
    ]
    calls = f"for (int k = 0; k < {len(names)}; k++) parts[k]({', '.join(parameters)});"
    return lines + _function(name, parameters, [*table, calls])


def _function(name: str, parameters: dict[str, str], body: list[str]) -> list[str]:
    declared = ", ".join(kind + parameter for parameter, kind in parameters.items())
    unused = " ".join(f"(void){parameter};" for parameter in parameters)
    return [f"static void {name}({declared})", "{", *indented([unused, *body]), "}", ""]
