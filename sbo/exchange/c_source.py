"""A model as one C99 file that needs only <math.h>."""

from sbo.exchange.c_target import CTarget, Tables, identifier, indented, quoted
from sbo.exchange.equations import write_predictions
from sbo.surrogate.outline import Outline, Sum


def c_source(outline: Outline, name: str) -> bytes:
    """`name` begins the name of everything that the file makes public."""
    prefix, tables = identifier(name), Tables()
    target = CTarget(tables)
    write_predictions(target, outline)
    signature = f"int {prefix}_predict(const double *x, double *y)"
    lines = [
        *_manual(outline, signature),
        "#include <math.h>",
        "",
        *_declarations(outline, prefix, signature),
        "",
        *tables.lines,
        "",
        signature,
        "{",
        *indented([*_input_check(outline), *target.body, "return 0;"]),
        "}",
        "",
    ]
    return "\n".join(lines).encode("ascii")


def _manual(outline: Outline, signature: str) -> list[str]:
    lines = ["A surrogate model exported by sbo. C99; link with -lm.", "", f"    {signature};", ""]
    for index, column in enumerate(outline.inputs):
        options = ", ".join(f"{code} = {quoted(str(option))}" for code, option in enumerate(column.categories))
        lines.append(f"x[{index}]  {quoted(column.name)}: {options or f'fitted on {column.low:g} to {column.high:g}'}")
    lines += [f"y[{i}]  {quoted(output.name)}" for i, output in enumerate(outline.outputs) if isinstance(output, Sum)]
    lines += [f"y[{c.columns[0]}] to y[{c.columns[-1]}]  {quoted(c.name)}" for c in outline.curves]
    lines += ["", "Returns 0. If an input is not finite or not a listed code, returns 1 and sets y to NaN."]
    return ["/*", *(f" * {line}".rstrip() for line in lines), " */"]


def _declarations(outline: Outline, prefix: str, signature: str) -> list[str]:
    lines = []
    for role, named in (("input", outline.inputs), ("output", outline.outputs)):
        lines += [
            f"const int {prefix}_{role}_count = {len(named)};",
            f"const char *const {prefix}_{role}_names[] = {{",
            *indented([f"{quoted(item.name)}," for item in named]),
            "};",
        ]
    return [*lines, f"{signature};"]


def _input_check(outline: Outline) -> list[str]:
    lines = ["int valid = 1;", f"for (int i = 0; i < {len(outline.inputs)}; i++) valid = valid && isfinite(x[i]);"]
    for index, column in enumerate(outline.inputs):
        if column.categories:
            x = f"x[{index}]"
            lines.append(f"valid = valid && {x} >= 0 && {x} < {len(column.categories)} && {x} == floor({x});")
    refusal = [f"for (int i = 0; i < {len(outline.outputs)}; i++) y[i] = NAN;", "return 1;"]
    return [*lines, "if (!valid) {", *indented(refusal), "}"]
