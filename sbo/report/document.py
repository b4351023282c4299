"""`Report`: the plots of a study or a fitted model, one by one or as a page."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from sbo.calibration import Calibration, calibrate
from sbo.core.baseline import present_row
from sbo.core.files import check_output, whole_file
from sbo.core.study import Study
from sbo.report import (
    baseline_section,
    calibration_section,
    model_findings,
    model_plots,
    observation_sections,
    parallel_plot,
    progress_plots,
    run_table,
    slice_plot,
    study_findings,
    yield_section,
)
from sbo.report.blocks import Section
from sbo.report.page import render
from sbo.report.standing import Standing
from sbo.report.surrogates import MOST_ROWS, Surrogates, by_interest
from sbo.report.wording import listed
from sbo.surrogate.outline import Outline, is_own

MOST_OUTPUTS = 6


class Report:
    """The report on a study, a result or a fitted regressor. `sbo.Report` extends it to paths."""

    def __init__(self, source: Any, outputs: Sequence[str] | None = None, title: str = "") -> None:
        source = getattr(source, "study", source)
        self._source, self._standing = source, Standing(source) if isinstance(source, Study) else None
        if self._standing:
            names, order = source.description.output_names, self._standing.telling
            self.title = title or source.description.name or "Optimization study"
        elif is_own(source):
            outline = Outline.of(source)
            names = [output.name for output in outline.outputs]
            order, self.title = by_interest(outline, MOST_OUTPUTS), title or "Surrogate model"
        else:
            kind = type(source).__name__
            raise TypeError(f"a report needs a result of SBO, the path of a store or a regressor of sbo, not a {kind}")
        outputs = [outputs] if isinstance(outputs, str) else list(dict.fromkeys(outputs or []))
        if unknown := [name for name in outputs if name not in names]:
            raise ValueError(f"there is no output named {unknown[0]!r}; the outputs are {listed(names, 50)}")
        self._shown = [names.index(name) for name in outputs] or order[:MOST_OUTPUTS]
        self._output_count = len(names)

    def convergence(self) -> go.Figure:
        """The objective run by run; the hypervolume for several objectives; the violation if nothing is feasible."""
        if not self._results().objectives:
            raise ValueError("this plot needs a study with an objective")
        return progress_plots.convergence(self._results())

    def pareto(self) -> go.Figure:
        """The Pareto front, for each pair of objectives."""
        if not self._results().has_front:
            raise ValueError("there is no Pareto front: that takes several objectives and a feasible design")
        return progress_plots.pareto(self._results())

    def calibration(self) -> go.Figure:
        """The measured points over the best run's curve, and the residuals beneath."""
        if not self._calibration:
            raise ValueError("this plot needs a study with a result, whose objective fits a response to measured data")
        return calibration_section.overlay(self._calibration, self._results())

    def predicted(self) -> go.Figure:
        """Cross-validated predictions against actual values."""
        return model_plots.predicted(self._validated())

    def sensitivities(self) -> go.Figure:
        """First-order and total Sobol indices, with their intervals."""
        return model_plots.sensitivities(self._surrogates)

    def slices(self) -> go.Figure:
        """Each output along each input, through the best design or the middle of a model's data."""
        return self._slices.figure()

    def parallel(self) -> go.Figure:
        """Parallel coordinates of the runs, or of the rows that a model was fitted on."""
        if not self._standing:
            return parallel_plot.parallel_rows(self._validated())
        standing, most = self._results(), parallel_plot.MOST_VARIABLES
        columns = standing.description.space.free
        if len(columns) > most:
            with suppress(ValueError):  # without a model, the first variables are shown
                columns = columns[self._surrogates.influential(most)]
        return parallel_plot.parallel_runs(standing, columns[:most].tolist(), self._shown)

    def write(self, path: str | PathLike[str]) -> None:
        """Write one HTML page that needs no network and no other file."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"cannot write a report to {path}: its name must end in .html")
        check_output(path)
        if self._standing:
            headline = study_findings.study_headline(self._standing)
            sections = self._study_sections(self._standing, Path(path).parent)
        else:
            headline, sections = model_findings.model_headline(self._source), self._model_sections()
        page = render(self.title, headline, list(sections))
        with whole_file(path) as draft:
            draft.write_text(page, encoding="utf-8", errors="replace")

    @cached_property
    def _calibration(self) -> Calibration | None:
        return calibrate(self._source) if self._standing else None

    @cached_property
    def _surrogates(self) -> Surrogates:
        if self._standing:
            return Surrogates.of_runs(self._standing, self._shown)
        return Surrogates.of_model(self._source, self._shown)

    @cached_property
    def _slices(self) -> slice_plot.Slices:
        return slice_plot.Slices(
            self._surrogates, self._standing.focus_name if self._standing else "Middle of the data"
        )

    def _validated(self) -> Surrogates:
        if not self._surrogates.validated:
            raise ValueError(f"a {type(self._source).__name__} keeps none of its rows; use a DictionaryRegressor")
        return self._surrogates

    def _results(self) -> Standing:
        if not self._standing or not self._standing.has_focus:
            raise ValueError("this plot needs a study with at least one result")
        return self._standing

    def _study_sections(self, standing: Standing, home: Path) -> Iterator[Section]:
        if standing.has_front:
            caption = "No design on the front can gain in one objective without losing in another."
            yield Section("Pareto front", caption, self.pareto(), [study_findings.front_table(standing)])
        if len(standing.best):
            caption = f"Run {standing.runs.ids[standing.focus]}. These values were simulated, not predicted."
            if standing.constraints:
                caption += " A constraint is active within 1% of its limit (of its usual scatter, if the limit is 0)."
            yield Section(standing.focus_name, caption, tables=study_findings.design_tables(standing))
            if estimate := standing.study.as_built:
                yield yield_section.section(estimate, standing.description, standing.has_front)
            present = present_row(standing.runs)
            if present is not None and present != standing.focus and standing.usable[present]:
                yield baseline_section.section(standing, present)
            if self._calibration:
                yield calibration_section.section(self._calibration, standing)
            caption = "A curve that still moves at its end suggests that more runs would pay."
            if standing.description.reliability:
                caption += (
                    " It goes by the nominal limits, so it may pass the result, which also keeps the reliability."
                )
            caption += " The points are thinned." * (len(standing.runs.ids) > progress_plots.MOST_POINTS)
            yield Section("Convergence", caption, self.convergence(), narrow=True)
        if standing.has_focus:
            yield from self._surrogate_sections(f"the {standing.focus_name.lower()}", "the whole of their bounds")
            yield self._parallel_section("run", len(standing.description.space.free))
        yield from observation_sections.sections(standing)
        if standing.runs.failed.any():
            yield Section("Failures", tables=[study_findings.failure_table(standing)])
        if len(standing.runs):
            yield run_table.section(standing, home)

    def _model_sections(self) -> Iterator[Section]:
        yield Section("Model", tables=model_findings.model_tables(self._source))
        yield from self._surrogate_sections("the middle of the data", "the ranges of the data")
        if self._surrogates.validated:
            yield self._parallel_section("row of the data", len(self._surrogates.variables))

    def _surrogate_sections(self, anchor: str, ranges: str) -> Iterator[Section]:
        try:
            surrogates = self._surrogates
        except ValueError as error:
            yield Section("Model", str(error))
            return
        warning, inputs = model_findings.warning(surrogates), _share(model_plots.MOST_INPUTS, len(surrogates.variables))
        if surrogates.validated:
            caption = "Each point is predicted without the results of its own design. The error is the root mean "
            caption += "square to expect at a new design; where the runs cluster, it can be far larger than theirs. "
            caption += "The spread is the output's standard deviation."
            if self._standing and self._standing.usable.sum() > MOST_ROWS:
                caption += f" The model is fitted to {MOST_ROWS} of the runs, evenly spread."
            if len(surrogates.outputs) < self._output_count:
                caption += f" The plots show {len(surrogates.outputs)} of the {self._output_count} outputs."
            yield Section(
                "Predicted against actual",
                caption,
                self.predicted(),
                warning=model_findings.suspects_warning(surrogates.model),
            )
        caption = (
            f"The share of an output's variance that each input causes, when all vary independently over {ranges}. "
            "These are the model's Sobol indices, with 95% intervals."
        )
        yield Section("Sensitivities", caption + inputs, self.sensitivities(), warning=warning)
        caption = f"The model's prediction as one input moves away from {anchor}, and the others stay."
        caption += " The star is its simulated value." * bool(self._standing)
        caption += " Shading in red is beyond a limit." * any(o.is_constraint for o in surrogates.outputs.values())
        if idle := [str(one.name) for one in compress(surrogates.variables, ~surrogates.active)]:
            caption += f" Inactive there, and so left out: {listed(idle)}."
        layouts = {width: self._slices.figure(width) for width in slice_plot.WIDTHS}
        yield Section(
            "Slices", caption + inputs, next(iter(layouts.values())), warning=warning, narrow=True, layouts=layouts
        )

    def _parallel_section(self, noun: str, inputs: int) -> Section:
        caption = (
            f"Each line is a {noun}; large groups are thinned. Drag a box over part of an axis to pick out lines, "
        )
        caption += "and double-click to see all again."
        if self._standing and not self._standing.counts.all():
            caption += " A line passes below an axis where that variable is inactive."
        return Section("Parallel coordinates", caption + _share(parallel_plot.MOST_VARIABLES, inputs), self.parallel())


def _share(most: int, inputs: int) -> str:
    return f" Of the {inputs} inputs, the {most} that matter most are shown." * (inputs > most)
