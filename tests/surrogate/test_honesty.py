"""The stated error and the intervals are those of a new design, and wrong rows are left out and named."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pymoo.optimize import minimize
from scipy.stats import qmc
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from typer.testing import CliRunner

import sbo
from problems.formula import Formula
from sbo.cli.main import app
from sbo.surrogate.fit.envelope import Envelope
from sbo.surrogate.fit.groups import Groups
from sbo.surrogate.fit.kernel import Centred
from sbo.surrogate.fit.likelihood import Gaussian
from sbo.surrogate.fit.recipe import View
from sbo.surrogate.fit.sparse import Polynomial
from sbo.surrogate.fit.update import left_out, updated
from sbo.surrogate.model.warps import InputWarp, OutputWarp
from sbo.surrogate.selection.layout import find_groups

RANDOM = np.random.default_rng(0)
ROWS, NEW = qmc.LatinHypercube(4, rng=0).random(60), RANDOM.random((500, 4))
SWEEP = np.c_[ROWS[:10, :3].repeat(8, axis=0), np.tile(np.linspace(0, 1, 8), 10)]
GRID = np.array(list(product(np.linspace(0, 1, 3), repeat=4)))
CLUSTERED = np.vstack([ROWS[:14], 0.4 + RANDOM.normal(size=(50, 4)) * np.geomspace(0.03, 1e-4, 50)[:, None]])
TABLES = {"sweep": SWEEP, "replicates": ROWS[:25].repeat(3, axis=0), "grid": GRID, "clusters": CLUSTERED}


def sag(X):
    return (1 + X[:, 3]) * (2 + np.sin(4 * X[:, 0]) * X[:, 1] + np.exp(X[:, 2]))


@pytest.mark.parametrize(
    ("X", "count"),
    [(ROWS, 60), (SWEEP, 10), (TABLES["replicates"], 25), (0.5 + np.kron(np.eye(4), np.c_[[-0.5, -0.2, 0.3, 0.5]]), 4)],
)
def test_the_designs_of_a_table_are_found(X, count):
    assert find_groups(RANDOM.permutation(X)).count == count


@pytest.mark.parametrize("kind", TABLES)
def test_the_stated_error_is_that_of_a_new_design(kind):
    X, noise = TABLES[kind], np.random.default_rng(1).normal(0, 0.01 * (kind == "replicates"), len(TABLES[kind]))
    model = sbo.DictionaryRegressor().fit(X, sag(X) + noise)
    error, (low, high) = np.sqrt(np.mean((model.predict(NEW) - sag(NEW)) ** 2)), model.predict_interval(NEW)
    assert error / 3 < model.cv_rmse_[0] < 6 * error
    assert np.mean((low <= sag(NEW)) & (sag(NEW) <= high)) >= 0.85
    assert model.cv_interval_[0, 0] < model.cv_error_[0] < model.cv_interval_[0, 1]


def test_a_law_needs_more_levels_than_it_has_powers_and_is_still_found_in_a_sweep():
    levels = np.array(list(product([1.0, 2, 3, 4], repeat=2)))
    assert sbo.DictionaryRegressor().fit(levels, np.exp(levels).sum(axis=1)).cv_error_[0] > 1e-3
    assert sbo.DictionaryRegressor().fit(1 + SWEEP, np.prod((1 + SWEEP) ** [-1, -3, 3, 1], axis=1)).cv_error_[0] < 1e-8


@pytest.mark.parametrize("polynomial", [False, True])
def test_leaving_a_group_out_matches_a_fit_without_it(polynomial):
    y, view = sag(SWEEP), View(InputWarp.fit(SWEEP))
    recipe = Polynomial(view, 1) if polynomial else Centred(view, likelihood=Gaussian(floor=1e-6))
    without = recipe.fit(SWEEP[:72], y[:72]).expansion
    whole, groups = updated(without, SWEEP[72:], y[72:]), Groups.of(np.arange(80) // 8)
    found = left_out(whole, SWEEP, y, slice(72, None), groups)
    np.testing.assert_allclose(found, without.predict_with_std(SWEEP[72:]), rtol=1e-4)


def test_a_wrong_row_is_left_out_and_named_unless_all_are_to_be_kept(tmp_path):
    table = pd.DataFrame(ROWS, columns=list("abcd")).assign(sag=sag(ROWS))
    clean = sbo.DictionaryRegressor().fit(ROWS, table.sag)
    table.loc[17, "sag"] *= 10
    table.to_csv(tmp_path / "runs.csv", index=False)
    words = ["fit", str(tmp_path / "runs.csv"), "-y", "sag", "--force"]
    assert json.loads(CliRunner().invoke(app, [*words, "--keep-all", "--json"]).stdout)["suspects"] == []
    assert "runs.csv, line 19: sag is" in CliRunner().invoke(app, words).stdout
    model = sbo.load(tmp_path / "runs.sbo")
    assert (clean.suspects_, [suspect.row for suspect in model.suspects_]) == ((), [17])
    error, least = (
        np.std(own.ravel() - sag(NEW))
        for own in (model.predict(pd.DataFrame(NEW, columns=list("abcd"))), clean.predict(NEW))
    )
    assert error < 2 * least
    assert model.predict_interval(table.iloc[[17], :4])[1] >= table.sag[17]
    sbo.Report(model).write(tmp_path / "runs.html")
    assert "runs.csv, line 19: sag is" in (tmp_path / "runs.html").read_text()


def test_wrong_rows_are_found_anywhere_in_a_long_table():
    X = np.random.default_rng(2).random((500, 4))
    y, wrong = sag(X), [3, 77, 250, 499]
    y[wrong] = 0
    assert [suspect.row for suspect in sbo.DictionaryRegressor(0.25, n_jobs=1).fit(X, y).suspects_] == wrong


def test_a_narrow_peak_that_a_neighbour_bears_out_is_kept():
    X = np.linspace(0, 1, 41)[:, None]
    y = np.sin(3 * X[:, 0]) + 8 / (1 + ((X[:, 0] - 0.6) / 0.012) ** 2)
    model = sbo.DictionaryRegressor().fit(X, y)
    assert model.suspects_ == ()
    assert model.predict([[0.6]])[0] > 5


def test_the_search_gets_past_a_wrong_run_and_names_it():
    calls = iter(range(100))
    problem = Formula(lambda x: np.cosh(2 * x - 0.7).sum() * (1 + 9 * (next(calls) == 9)), [(0, 1)] * 3)
    result = minimize(problem, sbo.SBO(), ("n_evals", 22), seed=1)
    assert result.F[0] < 3.001
    assert "left them out: #10." in result.message


def test_the_interval_of_a_positive_output_is_positive_and_lopsided():
    y = np.exp(3 * ROWS[:25, 0] + np.random.default_rng(3).normal(0, 0.7, 25))
    model = sbo.DictionaryRegressor().fit(ROWS[:25], y)
    mean, (low, high) = model.predict(NEW), model.predict_interval(NEW)
    assert low.min() >= 0
    assert np.median((high - mean) / (mean - low)) > 1.5


def test_an_interval_under_a_logarithm_is_a_factor_each_way():
    low, high = OutputWarp("log", 1.0, -2.0).interval(np.zeros(1), np.array([3.0]))
    assert (high - low, (1 - low) * (1 - high)) == pytest.approx((6, 4))


def test_a_category_that_only_the_test_fold_has_gets_a_prediction_with_a_wide_interval():
    table = pd.DataFrame({"x": ROWS[:30, 0], "alloy": list("abc") * 10})
    y = np.exp(table.x) + table.alloy.map({"a": 0, "b": 0.2, "c": 0.5})
    with pytest.warns(UserWarning, match="knows only"):
        assert np.isfinite(
            cross_val_score(sbo.DictionaryRegressor(), table, y, groups=table.alloy, cv=LeaveOneGroupOut())
        ).all()
        new = table.alloy == "c"
        low, high = sbo.DictionaryRegressor().fit(table[~new], y[~new]).predict_interval(table[new])
    assert ((low < y[new]) & (y[new] < high)).all()


def test_an_envelope_follows_the_largest_of_several_stresses():
    def stress(X):
        return np.max(np.arange(1, 5) / (0.2 + X) ** 2, axis=1)

    view = View(InputWarp.fit(0.2 + ROWS, log=True), [OutputWarp("log")])
    models = (recipe.fit(0.2 + ROWS, stress(ROWS)).expansion for recipe in (Centred(view), Envelope(Centred(view))))
    plain, enveloped = (np.abs(model.predict(0.2 + NEW) / stress(NEW) - 1).mean() for model in models)
    assert enveloped < plain / 5


def test_two_levels_say_nothing_of_what_lies_between():
    X = np.array(list(product([1.0, 2.0], repeat=4)))
    model = sbo.DictionaryRegressor().fit(X, np.exp(X).sum(axis=1))
    low, high = model.predict_interval([[1.5, 1, 1, 1]])
    assert model.cv_error_[0] >= 0.3 and model.outside([[1.5, 1, 1, 1], [2, 1, 1, 1]]).tolist() == [True, False]
    assert low[0] < np.exp([1.5, 1, 1, 1]).sum() < high[0]


def test_two_designs_are_no_test_of_a_model():
    assert sbo.DictionaryRegressor().fit(1 + ROWS[[0, 1, 0, 1]], sag(ROWS[[0, 1, 0, 1]])).cv_error_[0] >= 1


@pytest.mark.parametrize("factor", [10, -1])
def test_wrong_rows_do_not_hide_a_power_law(factor):
    X = 1 + 3 * ROWS
    y = np.prod(X ** [-1, -3, 3, 1], axis=1)
    y[[3, 11, 17]] *= factor
    model = sbo.DictionaryRegressor().fit(X, y)
    assert ([suspect.row for suspect in model.suspects_], model.cv_error_[0] < 1e-8) == ([3, 11, 17], True)


def test_a_sweep_is_found_though_its_settings_were_measured():
    assert find_groups(SWEEP + np.random.default_rng(0).normal(0, 1e-4, SWEEP.shape)).count == 10
