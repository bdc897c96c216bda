import numpy as np
import pytest
import skfuzzy
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from ifsce import ImageError
from ifsce.pipeline.clustering.cmeans import cmeans, fill_empty, fuzzy_memberships, nearest, packed
from tests import naive


def blobs(seed, n=90, k=3, dimensions=3):
    rng = np.random.default_rng(seed)
    middles = rng.uniform(0, 255, (k, dimensions))
    points = middles[np.arange(n) % k] + rng.normal(0, 20, (n, dimensions))
    return points, rng.integers(1, 5, n), middles


@pytest.mark.parametrize("m", [1.1, 1.5, 2, 3, 7])
def test_weighted_points_give_scikit_fuzzys_fit_of_repeated_rows(m):
    points, counts, start = blobs(0)
    rows = points.repeat(counts, axis=0)
    init = naive.fcm_memberships(rows, start, m)
    expected, memberships, *_ = skfuzzy.cmeans(rows.T, 3, m, 1e-9, 2000, init=init)
    centers = cmeans(packed(points, counts), start, m, 1e-4)
    np.testing.assert_allclose(centers, expected, atol=0.02)
    np.testing.assert_allclose(fuzzy_memberships(rows, centers, m), memberships, atol=1e-3)


@pytest.mark.parametrize(("n", "k", "dimensions"), [(17, 2, 1), (90, 5, 3), (9000, 4, 3)])
def test_a_fuzzifier_of_1_is_scikit_learns_k_means(n, k, dimensions):
    points, counts, _ = blobs(1, n, k, dimensions)
    expected = KMeans(k, init=points[:k], tol=0).fit(points, sample_weight=counts)
    centers = cmeans(packed(points, counts), points[:k], 1.0, 1e-4)
    np.testing.assert_allclose(centers, expected.cluster_centers_, atol=1e-3)
    np.testing.assert_array_equal(nearest(packed(points), centers, n)[0], expected.labels_)


@given(st.integers(0, 999), st.integers(1, 6), st.integers(1, 5))
def test_nearest_gives_the_strongest_membership(seed, k, dimensions):
    points, _, centers = blobs(seed, 21, k, dimensions)
    points[0] = centers[0]
    expected = naive.fcm_memberships(points, centers, 2)
    labels, strongest = nearest(packed(points), centers, 21)
    np.testing.assert_array_equal(labels, expected.argmax(axis=0))
    np.testing.assert_allclose(strongest, expected.max(axis=0), atol=1e-4)


@pytest.mark.parametrize("m", [1.01, 100])
def test_extreme_fuzzifiers_and_weights_keep_the_centres_among_the_points(m):
    points, counts, _ = blobs(2, 64, 32)
    centers = cmeans(packed(points, counts**15), points[:32], m, 1e-2)
    assert ((points.min(axis=0) - 1e-3 <= centers) & (centers <= points.max(axis=0) + 1e-3)).all()
    assert len(np.unique(centers.round(), axis=0)) > 24


def test_a_centre_with_no_points_stays_where_it_is():
    centers = cmeans(packed(np.array([[0.0], [2]])), np.array([[0.0], [99]]), 1.0, 1e-4)
    assert centers.tolist() == [[1], [99]]


def test_a_fit_that_does_not_settle_is_refused():
    points, counts, start = blobs(3, 9)
    with pytest.raises(ImageError, match="did not settle"):
        cmeans(packed(points, counts), start, 2.0, 0.0)


def test_an_empty_class_takes_the_worst_fit_that_another_can_spare():
    labels = np.array([0, 0, 0, 2], np.uint8)
    fill_empty(labels, np.array([0.9, 0.5, 0.7, 0.1], np.float32), 4)
    assert labels.tolist() == [0, 1, 3, 2]
