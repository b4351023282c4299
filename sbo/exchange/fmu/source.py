"""The C source of an FMU: the model's own part, which includes the fixed part, sbo_fmi2.h."""

from collections.abc import Callable

import numpy as np

from sbo.exchange.c_slopes import SlopeTarget
from sbo.exchange.c_target import CTarget, Tables, indented, quoted
from sbo.exchange.equations import rested_inputs, write_predictions
from sbo.exchange.fmu.variables import ports
from sbo.exchange.target import Target
from sbo.surrogate.encoding import OUTSIDE_MARGIN
from sbo.surrogate.outline import Outline

_KINDS = {"Real": "REAL", "Integer": "WHOLE", "Boolean": "TRUTH", "Enumeration": "ITEM"}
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

    def function(signature: str, target: CTarget, write: Callable[[Target, Outline], None], *unused: str) -> list[str]:
        write(target, outline)
        return [f"static void {signature}", "{", *indented([*(f"(void){x};" for x in unused), *target.body]), "}", ""]

    functions = [
        *function("rest(const double *x, double *y)", CTarget(tables), _write_rested),
        *function("predict(const double *x, double *y)", CTarget(tables), write_predictions, "x"),
        *function(
            "differentiate(const double *x, const double *dx, double *y, double *dy)",
            SlopeTarget(tables),
            write_predictions,
            *("x", "dx"),
        ),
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


def _write_rested(target: Target, outline: Outline) -> None:
    for column, value in enumerate(rested_inputs(target, outline)):
        target.output(value, np.array([column]))
