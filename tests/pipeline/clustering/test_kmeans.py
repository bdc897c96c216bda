import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from ifsce.pipeline.clustering.kmeans import kmeans, kmeans_runs, kmeans_runs_each
from tests import naive


@given(st.integers(0, 999), st.integers(1, 6), st.integers(1, 5))
def test_the_result_is_a_fixed_point_of_lloyds_algorithm(seed, k, dimensions):
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(30, dimensions)), rng.uniform(1, 9, 30)
    found = kmeans(points, weights, k, seed=seed, restarts=3)
    labels, centers = naive.lloyd(points, weights, found.centers)
    np.testing.assert_array_equal(found.labels, labels)
    np.testing.assert_allclose(found.centers, centers)
    assert found.inertia == pytest.approx(weights @ naive.distances(points, centers).min(axis=0) ** 2)


def test_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    points, counts = rng.normal(size=(20, 3)), rng.integers(1, 6, 20)
    weighted = kmeans(points, counts.astype(float), 4, seed=1, restarts=1)
    repeated = kmeans(points.repeat(counts, axis=0), np.ones(counts.sum()), 4, seed=1, restarts=1)
    np.testing.assert_allclose(weighted.centers, repeated.centers)


def test_equal_points_still_fill_every_cluster():
    assert set(kmeans(np.zeros((5, 2)), np.ones(5), 4, seed=0, restarts=2).labels) == {0, 1, 2, 3}


@pytest.mark.parametrize("k", [2, 5, 8])
def test_the_inertia_matches_scikit_learns(k):
    rng = np.random.default_rng(k)
    points, weights = rng.normal(size=(200, 3)) + 5 * rng.integers(0, 2, (200, 3)), rng.uniform(1, 9, 200)
    expected = KMeans(k, n_init=4, random_state=0).fit(points, sample_weight=weights).inertia_
    assert kmeans(points, weights, k, seed=0, restarts=32).inertia <= expected * 1.001


def test_running_several_sets_at_once_is_running_each():
    rng = np.random.default_rng(0)
    sets, weights, seeds = rng.random((3, 40, 2)), 1 + rng.random(40), (5, 5, 1)
    each = [
        kmeans_runs(points, weights, 4, seed=seed, restarts=2)
        for points, seed in zip(sets, seeds, strict=True)
    ]
    together = kmeans_runs_each(sets, weights, 4, seeds=seeds, restarts=2)
    for found, parts in zip(together, zip(*each, strict=True), strict=True):
        np.testing.assert_array_equal(found, np.concatenate(parts))
