from itertools import combinations
from math import ceil

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sbo.surrogate.papers.split import folds, leaves, most_uniform, random_split, tree_split


def criterion(points, held):
    """Equation (3), pair by pair."""
    same, opposite = [], []
    for i, j in combinations(range(len(points)), 2):
        (same if (i in held) == (j in held) else opposite).append(1 / np.linalg.norm(points[i] - points[j]))
    return np.mean(same) - np.mean(opposite)


@pytest.mark.parametrize("size", [5, 8, 10, 11, 15])
def test_a_leaf_is_split_at_the_minimum_of_the_criterion(size):
    points = np.random.default_rng(size).uniform(-1, 1, (size, 3))
    best = min(combinations(range(size), ceil(size / 5)), key=lambda held: criterion(points, held))
    assert tuple(np.flatnonzero(most_uniform(points))) == best


@pytest.mark.parametrize("output", [np.sin, np.sign, np.zeros_like])
def test_leaves_keep_their_bounds_even_where_the_output_is_flat(output):
    Z = np.random.default_rng(0).uniform(-1, 1, (500, 2))
    found = list(leaves(Z, output(Z[:, :1])))
    assert sorted(np.concatenate(found)) == list(range(500))
    assert all(8 <= len(leaf) < 16 for leaf in found)
    assert 0.2 <= tree_split(Z, output(Z[:, :1])).mean() <= 3 / 11


def test_repeats_of_a_point_stay_together():
    points = np.random.default_rng(0).uniform(-1, 1, (60, 2))
    Z = np.vstack([points, points, points + 1e-13])
    for label in (tree_split(Z, Z**2), folds(Z, 3)):
        assert np.ptp(label.astype(int)) > 0
        assert (label.reshape(3, 60) == label[:60]).all()


def test_validation_rows_cover_the_box_better_than_random_ones():
    rng = np.random.default_rng(0)
    Z = rng.uniform(-1, 1, (600, 2))
    held = tree_split(Z, np.sin(3 * Z).sum(axis=1, keepdims=True))
    reach = [cdist(Z, Z[rows]).min(axis=1).mean() for rows in (held, *(rng.permutation(held) for _ in range(10)))]
    assert np.argmin(reach) == 0
    assert random_split(600, rng).sum() == 120
