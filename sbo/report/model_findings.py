"""How far a fitted model can be trusted: its headline and tables."""

from typing import Any

import numpy as np

from sbo.report.blocks import Cell, Headline, Listing, figure, table
from sbo.report.surrogates import Surrogates
from sbo.report.wording import listed, number, percent, with_unit
from sbo.surrogate.outline import Outline, errors_by_response, slope_sentences, suspect_sentences

# A model with a larger cross-validated error explains less than three quarters of the variance.
POOR_ERROR = 0.5
MOST_SUSPECTS = 20


def model_headline(model: Any) -> Headline:
    outline = Outline.of(model)
    facts = {"inputs": str(len(outline.inputs)), "outputs": str(len(outline.outputs)), "model": type(model).__name__}
    if not hasattr(model, "cv_error_"):
        sentence = "This kind of model keeps no cross-validated error, so test it on rows that it was not fitted on."
        return Headline(f"Model of {listed([output.name for output in outline.outputs])}", "", [sentence], facts)
    responses = errors_by_response(model)
    errors, (name, columns, rmse, *_) = np.array([response.error for response in responses]), responses[0]
    title = f"Errors of {percent(errors.min())} to {percent(errors.max())} of the outputs' spread"
    if len(errors) == 1:
        size = f"{number(rmse, 2)} {_unit(model, columns)}".strip()
        title = f"Typical error in {name}: {size}, or {percent(errors[0])} of its spread"
    sentences = [
        "The error is the root mean square over designs left out of the fit, and the spread is the standard deviation:",
        "at 100% a model is no better than the mean. Beyond the ranges below, expect larger errors.",
    ]
    facts = {"distinct rows": f"{len(model.seen_.hashes):,}"} | facts
    return Headline(title, "bad" if errors.max() > POOR_ERROR else "good", sentences, facts)


def warning(surrogates: Surrogates) -> str:
    """Names the outputs whose plots should not be relied on."""
    if not surrogates.validated:
        return ""
    poor = [
        output.name for index, output in surrogates.outputs.items() if surrogates.model.cv_error_[index] > POOR_ERROR
    ]
    return f"The model predicts {listed(poor)} poorly, so take its plots as a rough guide only." * bool(poor)


def suspects_warning(model: Any) -> str:
    sentences = suspect_sentences(model)
    more = f" And {len(sentences) - MOST_SUSPECTS} more." * (len(sentences) > MOST_SUSPECTS)
    listing = "; ".join(sentences[:MOST_SUSPECTS])
    values = listing and f"These values look wrong, and the model leaves them out: {listing}.{more}"
    slopes = "; ".join(slope_sentences(model)[:MOST_SUSPECTS])
    return f"{values} {slopes and f'Some gradients look wrong: {slopes}.'}".strip()


def model_tables(model: Any) -> list[Listing]:
    outline, units = Outline.of(model), getattr(model, "units_", {})
    inputs = [
        [
            Cell(with_unit(column.name, units.get(column.name, ""))),
            Cell(listed(list(column.categories)) or f"{number(column.low)} to {number(column.high)}", "quiet"),
        ]
        for column in outline.inputs
    ]
    tables = [table("Inputs", ["Input", "Fitted on"], inputs)]
    if hasattr(model, "cv_error_"):
        errors = [
            [
                Cell(with_unit(name, _unit(model, columns)) + f", {len(columns):,} values" * (len(columns) > 1)),
                figure(rmse, 3),
                Cell(percent(error), "number"),
                Cell(" to ".join(dict.fromkeys(map(percent, (low, high)))), "quiet"),
                Cell("poor" * int(error > POOR_ERROR), "violated"),
            ]
            for name, columns, rmse, error, low, high in errors_by_response(model)
        ]
        tables.append(
            table("Cross-validated errors", ["Output", "RMS error", "Of its spread", "Likely range", ""], errors)
        )
    return tables


def _unit(model: Any, columns: np.ndarray) -> str:
    return getattr(model, "units_", {}).get(model.output_names_[columns[0]], "")
