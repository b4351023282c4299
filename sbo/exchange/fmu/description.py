"""modelDescription.xml."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from sbo.exchange.dependence import dependence
from sbo.exchange.fmu.units import base_unit
from sbo.exchange.fmu.variables import Port, plain, ports
from sbo.surrogate.outline import Outline

_CAPABILITIES = (
    "canNotUseMemoryManagementFunctions",
    "canGetAndSetFMUstate",
    "canSerializeFMUstate",
    "providesDirectionalDerivative",
)
_INTERFACES = {
    "ModelExchange": "completedIntegratorStepNotNeeded",
    "CoSimulation": "canHandleVariableCommunicationStepSize",
}


def model_description(outline: Outline, name: str, identifier: str) -> Element:
    """All but the GUID, which is made from it."""
    inputs, outputs = ports(outline)
    root = Element("fmiModelDescription", fmiVersion="2.0", modelName=plain(name), guid="")
    root.set("description", "A surrogate model. Each input's min and max are the range that it was fitted on.")
    root.attrib |= {"generationTool": f"sbo {version('pymoo-sbo')}", "variableNamingConvention": "flat"}
    root.set("numberOfEventIndicators", "0")
    for interface, own in _INTERFACES.items():
        element = _add(root, interface, modelIdentifier=identifier, **dict.fromkeys((own, *_CAPABILITIES), "true"))
        _add(_add(element, "SourceFiles"), "File", name=f"{identifier}.c")
    _definitions(root, inputs, outputs)
    categories = _add(root, "LogCategories")
    for category in ("logStatusWarning", "logStatusError"):
        _add(categories, "Category", name=category)
    _add(root, "DefaultExperiment", startTime=0, stopTime=1)
    variables = _add(root, "ModelVariables")
    for reference, port in enumerate(inputs):
        _input(_add(variables, "ScalarVariable", name=port.name, valueReference=reference), port)
    for reference, port in enumerate(outputs, len(inputs)):
        variable = _add(variables, "ScalarVariable", name=port.name, valueReference=reference, causality="output")
        variable.attrib |= {"variability": "continuous", "initial": "calculated"}
        _add(variable, "Real", unit=port.unit or None)
    _structure(_add(root, "ModelStructure"), dependence(outline))
    return root


def as_bytes(root: Element) -> bytes:
    indent(root)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode").encode() + b"\n"


def _definitions(root: Element, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
    """The schema allows neither list to be empty."""
    if units := dict.fromkeys(port.unit for port in (*inputs, *outputs) if port.unit and port.type == "Real"):
        definitions = _add(root, "UnitDefinitions")
        for unit in units:
            element = _add(definitions, "Unit", name=unit)
            if (base := base_unit(unit)) is not None:
                _add(element, "BaseUnit", **base)
    if choices := [port for port in inputs if port.items]:
        definitions = _add(root, "TypeDefinitions")
        for port in choices:
            enumeration = _add(_add(definitions, "SimpleType", name=port.type_name), "Enumeration")
            for value, item in enumerate(port.items, 1):
                _add(enumeration, "Item", name=item, value=value)


def _input(variable: Element, port: Port) -> None:
    variable.attrib |= {"causality": "input", "variability": "continuous" if port.type == "Real" else "discrete"}
    if port.type == "Real":
        size = max(abs(port.low), abs(port.high)) or None
        _add(variable, "Real", unit=port.unit or None, min=port.low, max=port.high, nominal=size, start=port.start)
    elif port.type == "Integer":
        # FMI 2.0 gives units to reals only.
        variable.attrib |= {"description": f"in {port.unit}"} if port.unit else {}
        _add(variable, "Integer", min=int(port.low), max=int(port.high), start=int(port.start))
    elif port.type == "Boolean":
        _add(variable, "Boolean", start="true" if port.start else "false")
    else:
        _add(variable, "Enumeration", declaredType=port.type_name, start=int(port.start) + 1)


def _structure(structure: Element, reads: np.ndarray) -> None:
    """Variables are counted from 1 here."""
    patterns, which = np.unique(reads, axis=0, return_inverse=True)
    lists = [" ".join(map(str, np.flatnonzero(pattern) + 1)) for pattern in patterns]
    for role in ("Outputs", "InitialUnknowns"):
        unknowns = _add(structure, role)
        for index, pattern in enumerate(which.ravel(), reads.shape[1] + 1):
            _add(unknowns, "Unknown", index=index, dependencies=lists[pattern])


def _add(parent: Element, tag: str, /, **attributes: Any) -> Element:
    return SubElement(parent, tag, {key: str(value) for key, value in attributes.items() if value is not None})
