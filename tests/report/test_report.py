import html
import re

import moocore
import numpy as np
import pandas as pd
import pytest

import sbo
from sbo.core.description import Output
from sbo.core.runs import Evaluation, Runs
from sbo.core.space import Variable
from sbo.core.study import Study
from sbo.report.wording import number, percent

X, Y = Variable("x", lower=0, upper=10), Variable("y", lower=0, upper=10)
COST = Output("cost", "minimize")


def text_of(report, tmp_path):
    """What a reader sees of the page, without the plots."""
    report.write(tmp_path / "page.html")
    body = (tmp_path / "page.html").read_text(encoding="utf-8").partition("<body>")[2].partition("<footer>")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def traces(figure, name):
    return [trace for trace in figure.data if trace.name == name]


def at(*values):
    return [{"x": value} for value in values]


@pytest.fixture(scope="module")
def plane(study_of):
    """profit = 3x + y is maximized, with x ≤ 8 active; run 1 is the optimum."""
    outputs = [Output("profit", "maximize", unit="€"), Output("reach", upper=8), Output("sum", lower=1, upper=40)]
    designs = [{"x": 7.99, "y": 10.0}, *({"x": x, "y": y} for x in (0.5, 3, 6, 9) for y in (1, 4, 7))]
    return sbo.Report(study_of([X, Y], outputs, lambda x, y: (3 * x + y, x, x + y), designs))


def test_the_page_leads_with_the_best_design_and_its_active_constraints(plane, tmp_path):
    text = text_of(plane, tmp_path)
    assert text.startswith("Optimization study Best profit: 33.97 € Found in run 1. Active constraints: reach.")
    assert "x 7.99 0 to 10 y 10 0 to 10 at upper" in text
    assert "reach 7.99 ≤ 8 0.12% active sum 17.99 1 to 40 55%" in text
    assert "Convergence Predicted against actual Sensitivities Slices Parallel coordinates" in text


def test_plots_are_in_the_users_signs_and_units(plane):
    along_x, along_y = traces(plane.slices(), "Prediction")[:2]
    np.testing.assert_allclose(along_x.y, 3 * along_x.x + 10, atol=0.05)
    np.testing.assert_allclose(along_y.y, 3 * 7.99 + along_y.x, atol=0.05)
    np.testing.assert_allclose(traces(plane.sensitivities(), "Alone (first order)")[0].x, [0.9, 0.1], atol=0.02)
    points = plane.predicted().data[1]
    np.testing.assert_allclose(points.y, points.x, atol=0.05)
    np.testing.assert_allclose(traces(plane.parallel(), "Best design")[0].y[:2], [0.799, 1])


def test_best_so_far_skips_infeasible_failed_and_outside_runs(study_of):
    outputs = [Output("gain", "maximize"), Output("odd", upper=0.5)]
    study = study_of([X], outputs, lambda x: "crash" if x == 8 else (x, x % 2), at(1, 2, 9, 8, 12, 6, 4))
    figure = sbo.Report(study).convergence()
    (line,) = traces(figure, "Best so far")
    assert (line.x.tolist(), line.y.tolist()) == ([2, 6, 7], [2, 6, 6])
    assert traces(figure, "Failed")[0].x.tolist() == [4]


@pytest.mark.parametrize("objectives", [2, 3])
def test_the_front_and_its_hypervolume(study_of, objectives):
    outputs = [Output("a", "minimize"), Output("b", "maximize"), Output("c", "minimize")][:objectives]
    study = study_of([X, Y], outputs, lambda x, y: (x, x - y, (y - 5) ** 2)[:objectives], 40)
    report, F = sbo.Report(study), study.runs.F
    front = F[moocore.is_nondominated(F)]
    panels = traces(report.pareto(), "Pareto front")
    assert len(panels) == objectives * (objectives - 1) // 2
    assert sorted(zip(panels[0].x, -panels[0].y, strict=True)) == sorted(map(tuple, front[:, :2]))
    reference = front.max(axis=0) + 0.1 * np.ptp(front, axis=0)
    (curve,) = traces(report.convergence(), "Front so far")
    exact = np.array([moocore.hypervolume(F[:run], ref=reference) for run in curve.x])
    np.testing.assert_allclose(curve.y, 100 * exact / exact[-1], atol=0.5)


def test_nothing_feasible(study_of, tmp_path):
    outputs = [COST, Output("size", lower=20), Output("gap", lower=3, upper=3), Output("g", upper=0)]
    text = text_of(sbo.Report(study_of([X], outputs, lambda x: (x, x, 3, 0.25), at(2, 10, 5))), tmp_path)
    assert "No feasible design was found Run 2 comes closest. It violates: size, g." in text
    assert "size 10 ≥ 20 -50% violated g 0.25 ≤ 0 -0.25 violated gap 3 = 3 ± 0.0003 0% active" in text
    assert "A model takes at least 5 runs" in text


def test_failures_are_grouped_by_reason(study_of, tmp_path):
    def simulate(x):
        return {1: "exit code 1", 2: "exit code 139", 3: (1e30,), 4: (4,)}.get(x, f"diverged at step {5 + x // 7}")

    text = text_of(sbo.Report(study_of([X], [COST], simulate, at(1, 2, 3, 4, 5, 6, 7))), tmp_path)
    assert "failed 6" in text
    assert "2 diverged at step 5 x = 5 5, 6 1 exit code 1 x = 1 1 1 exit code 139 x = 2 2" in text
    assert "1 diverged at step 6 x = 7 7" in text
    assert "1 cost is 1e+30, which marks a failure x = 3 3" in text


@pytest.mark.parametrize(
    ("variables", "simulate", "designs", "headline"),
    [
        ([X], lambda x: (x,), [], "No results yet"),
        ([X], lambda x: "no licence", 3, "Every run failed"),
        ([X], lambda x: (x,), at(11), "No result lies within the bounds"),
        ([X], lambda x: (0.0,), 6, "Best cost: 0"),
        ([Variable("x", lower=2, upper=2)], lambda x: (x,), 1, "Best cost: 2"),
        (
            [Variable("x", "choice", options=(10, 2.5, "big"))],
            lambda x: (len(str(x)),),
            at(10, 2.5) * 3,
            "Best cost: 2",
        ),
    ],
)
def test_studies_with_little_in_them(study_of, tmp_path, variables, simulate, designs, headline):
    assert headline in text_of(sbo.Report(study_of(variables, [COST], simulate, designs)), tmp_path)


def test_a_killed_study_with_an_unfinished_run(study_of, tmp_path):
    study = study_of([X], [COST], lambda x: (x,), at(3, 2))
    study = Study(Runs.of(study.description, [*study.evaluations, Evaluation(3, "0003", {"x": 1})]), budget=9)
    text = text_of(sbo.Report(study), tmp_path)
    assert "Best cost: 2 Found in run 2, 33% below the first result (3)." in text
    assert "runs 2 of 9 failed 0 unfinished 1 state Not finished" in text


def test_a_wide_study_shows_the_inputs_that_matter(study_of):
    variables = [Variable(f"v{index}") for index in range(18)]
    report = sbo.Report(study_of(variables, [COST], lambda *x: (x[17] + 2 * x[16],), 30))
    assert report.sensitivities().layout.yaxis.ticktext[:2] == ("v16", "v17")
    assert len(traces(report.slices(), "Prediction")) == 12
    assert report.parallel().layout.xaxis.ticktext[-3:] == ("v16", "v17", "cost")


def test_fitted_models(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).random((30, 3)), columns=["x0", "x1", "noise"])
    inputs, outputs = rows[["x0", "x1"]], rows.assign(sum=rows.x0 + rows.x1)[["sum", "noise"]]
    text = text_of(sbo.Report(sbo.DictionaryRegressor().fit(inputs, outputs)), tmp_path)
    assert "The model predicts noise poorly" in text
    assert "rows 30" in text
    plain = sbo.Report(sbo.SigmoidRegressor(n_atoms=2).fit(inputs, outputs), outputs=["sum"])
    assert "keeps no cross-validated error" in text_of(plain, tmp_path)
    assert len(traces(plain.slices(), "Prediction")) == 2
    with pytest.raises(ValueError, match="keeps none of its rows"):
        plain.predicted()


def test_mistakes_are_named(plane, study_of, tmp_path):
    with pytest.raises(ValueError, match="no Pareto front"):
        plane.pareto()
    with pytest.raises(ValueError, match=r"must end in \.html"):
        plane.write(tmp_path / "study.db")
    with pytest.raises(ValueError, match="no output named 'Cost'; the outputs are cost"):
        sbo.Report(study_of([X], [COST], lambda x: (x,), 2), outputs=["Cost"])
    with pytest.raises(TypeError, match="not a list"):
        sbo.Report([])


def test_numbers_read_well():
    assert list(map(number, (-0.0, 9999.7, 123456.7, 1.5e-7, 2e9))) == ["0", "10000", "123457", "1.5e-7", "2e9"]
    assert list(map(percent, (0.999, 0.0123, 1e-9))) == ["100%", "1.2%", "< 0.001%"]
