"""Designs of experiments, against their definitions and SciPy's samplers."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pymoo.core.problem import Problem
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.problems import get_problem
from scipy.optimize import LinearConstraint
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc

import sbo
from sbo.core.space import Space, Variable
from sbo.tables import TableWarning

MIXED = {
    "t": Real(bounds=(1, 2)),
    "ribs": Integer(bounds=(1, 4)),
    "braced": Binary(),
    "mat": Choice(options=["a", 2.5]),
}


@pytest.mark.parametrize(("count", "dimensions"), [(1, 2), (2, 1), (20, 2), (60, 8), (2500, 3)])
def test_a_latin_hypercube_has_one_point_in_every_slice(count, dimensions):
    X = sbo.design([(-3, 7)] * dimensions, count).to_numpy()
    slices = np.sort(np.floor((X + 3) / 10 * count), axis=0)
    assert (slices == np.arange(count)[:, None]).all()


@pytest.mark.parametrize(("count", "dimensions"), [(20, 2), (50, 6)])
def test_its_points_lie_farther_apart_than_in_the_best_of_200_random_hypercubes(count, dimensions):
    sampler = qmc.LatinHypercube(dimensions, rng=0)
    best = max(pdist(sampler.random(count)).min() for _ in range(200))
    assert pdist(sbo.design([(0, 1)] * dimensions, count)).min() > best


def test_the_seed_decides_the_design():
    first, again, other = (sbo.design(get_problem("g7"), 8, seed=seed) for seed in (3, 3, 4))
    assert list(first.columns[:2]) == ["x1", "x2"]
    assert first.equals(again) and not first.equals(other)


def test_sobol_points_form_a_net_and_extend_an_earlier_design():
    X = sbo.design([(0, 1)] * 2, 64, method="sobol")
    assert (np.histogram2d(X.x1, X.x2, bins=8, range=[(0, 1)] * 2)[0] == 1).all()
    more = sbo.design([(0, 1)] * 2, 24, method="sobol", existing=X[:40])
    np.testing.assert_array_equal(more, X[40:])


def test_a_factorial_has_every_combination():
    X = sbo.design(Problem(vars=MIXED), method="factorial", levels={"t": 3, "ribs": 9})
    expected = itertools.product([1, 1.5, 2], [1, 2, 3, 4], [False, True], ["a", 2.5])
    assert list(X.itertuples(index=False, name=None)) == list(expected)
    assert len(sbo.design([(0, 1)] * 3, 63, method="factorial")) == 27
    assert len(sbo.design([(0, 1)] * 3, 64, method="factorial")) == 64


def test_log_scales_and_fixed_values():
    space = Space((Variable("rate", "real", 1e-3, 1, log=True), Variable("load", "real", 0.3, 0.3)))
    assert sbo.design(space, method="factorial", levels=4).rate.tolist() == [0.001, 0.01, 0.1, 1]
    X = sbo.design(space, 30)
    assert (X.rate < 0.01).sum() == 10 and (X.load == 0.3).all()


def test_discrete_values_are_balanced_and_keep_their_types():
    X = sbo.design(Problem(vars=MIXED), 12)
    assert X.ribs.value_counts().tolist() == [3] * 4 and X.ribs.dtype == int
    assert X.braced.sum() == 6 and X.braced.dtype == bool
    assert X.mat.value_counts().to_dict() == {"a": 6, 2.5: 6}


@pytest.mark.parametrize("method", ["lhs", "sobol"])
def test_a_small_space_is_used_up_and_says_so(method):
    problem = Problem(n_var=2, xl=0, xu=2, vtype=int)
    with pytest.warns(TableWarning, match="only 8 of 20"):
        X = sbo.design(problem, 20, method=method, existing=[[1, 1]])
    assert sorted(X.itertuples(index=False, name=None)) == sorted(set(itertools.product(range(3), repeat=2)) - {(1, 1)})


@pytest.mark.parametrize("method", ["lhs", "sobol"])
def test_cheap_constraints_hold(method):
    mixture = sbo.design([(0, 1)] * 4, 25, method=method, cheap_constraints=LinearConstraint(np.ones(4), 1, 1))
    assert len(mixture.drop_duplicates()) == 25
    np.testing.assert_allclose(mixture.sum(axis=1), 1, atol=1e-8)
    X = sbo.design({"a": (0, 1), "b": (0, 1)}, 25, method=method, cheap_constraints=lambda x: x["a"] - x["b"])
    assert len(X) == 25 and (X.a <= X.b).all()


def test_a_factorial_of_a_mixture_is_the_simplex_lattice():
    X = sbo.design([(0, 1)] * 3, method="factorial", levels=5, cheap_constraints=LinearConstraint(np.ones(3), 1, 1))
    assert len(X) == 15


def test_new_points_fill_the_gap_of_a_table():
    random = np.random.default_rng(0)
    old, probes = random.random((40, 2)) * [0.5, 1], random.random((2000, 2))
    new = sbo.design({"a": (0, 1), "b": (0, 1)}, 10, existing=pd.DataFrame(old, columns=["A", "b "])).to_numpy()
    assert (new[:, 0] > 0.5).sum() >= 8
    assert cdist(probes, np.vstack([old, new])).min(axis=1).max() < 0.25


@pytest.mark.parametrize(
    ("bounds", "options", "cause"),
    [
        ([(0, 1)], {"count": 0}, "whole number from 1"),
        ([(0, 1)], {"count": 10**9}, "to 5,000,000"),
        ([(0, 1)], {"method": "latin"}, "no method 'latin'"),
        ([(0, 1)], {"levels": 3}, "factorial"),
        ([(0, 1)], {"method": "factorial", "levels": {"y": 3}}, "none of the variables"),
        ([(0, 1)] * 40, {"method": "factorial"}, "more than the limit"),
        ([(0, 1)] * 4, {"method": "factorial", "count": 10}, "smallest factorial has 16"),
        ([(1, 0)], {}, "reversed"),
        ([0, 1], {}, "pair of numbers"),
        ([(0, 1)], {"cheap_constraints": lambda x: 2 - x[0]}, "no design"),
    ],
)
def test_mistakes_are_named(bounds, options, cause):
    with pytest.raises(ValueError, match=cause):
        sbo.design(bounds, **options)
