from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifsce.pipeline.clustering.interval_cmeans import MAX_ITERATIONS, interval_fcm
from ifsce.pipeline.clustering.validity import best_fits, validity
from ifsce.settings import Settings
from tests import naive

PAIRS = np.array(list(combinations(Settings().fuzzifiers, 2)))
ONE_STEP = 1e9


def problem(seed, n=14, k=3, dimensions=3):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 255, (n, dimensions))
    return points, np.ceil(10 ** rng.uniform(0, 4, n)), points[:k] + rng.normal(0, 9, (k, dimensions))


@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 4), st.sampled_from(range(len(PAIRS))))
def test_one_step_equals_a_search_of_every_switch_point(seed, k, dimensions, row):
    points, weights, start = problem(seed, k=k, dimensions=dimensions)
    fits = interval_fcm(points, weights, start, PAIRS, ONE_STEP)
    centers, memberships = naive.interval_fcm_step(points, weights, start, *PAIRS[row])
    np.testing.assert_allclose(fits.centers[row], centers, atol=0.01)
    np.testing.assert_allclose(fits.memberships[row], memberships, atol=1e-4)


def test_a_point_on_a_centre_belongs_to_it_fully():
    points, weights, _ = problem(0)
    memberships = interval_fcm(points, weights, points[:3], PAIRS, ONE_STEP).memberships
    np.testing.assert_allclose(memberships[:, :, :3], np.broadcast_to(np.eye(3), (36, 3, 3)), atol=1e-9)


def test_a_fit_does_not_depend_on_those_beside_it():
    together = interval_fcm(*problem(1), PAIRS)
    for row in 0, 17, 35:
        alone = interval_fcm(*problem(1), PAIRS[row : row + 1])
        np.testing.assert_array_equal(alone.memberships[0], together.memberships[row])


def test_weights_equal_repeated_rows():
    points, _, start = problem(2)
    counts = np.arange(len(points)) % 4 + 1
    weighted = interval_fcm(points, counts.astype(float), start, PAIRS)
    repeated = interval_fcm(points.repeat(counts, axis=0), np.ones(counts.sum()), start, PAIRS)
    np.testing.assert_allclose(weighted.centers, repeated.centers, atol=0.1)


def test_equal_fuzzifiers_of_2_are_plain_fcm():
    points, weights, centers = problem(3)
    fitted = interval_fcm(points, weights, centers, np.array([[2.0, 2.0]]), 1e-6).centers[0]
    for _ in range(200):
        mass = weights * naive.fcm_memberships(points, centers, 2) ** 2
        centers = mass @ points / mass.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(fitted, centers, atol=0.01)


def test_a_fit_that_would_circle_settles_on_a_fixed_point():
    points, weights, start = problem(29, n=9, k=4)
    centers = start
    for _ in range(100):
        before, centers = centers, naive.interval_fcm_step(points, weights, centers, 1.1, 7)[0]
    assert np.abs(centers - before).max() > 1

    fits = interval_fcm(points, weights, start, np.array([[1.1, 7]]))
    assert fits.iterations[0] < MAX_ITERATIONS / 3
    settled = fits.centers[0].astype(float)
    np.testing.assert_allclose(
        naive.interval_fcm_step(points, weights, settled, 1.1, 7)[0], settled, atol=0.1
    )


def test_validity_follows_its_equations():
    points, weights, start = problem(4)
    fits = interval_fcm(points, weights, start, PAIRS)
    expected = [
        naive.validity(points, weights, *fit) for fit in zip(fits.centers, fits.memberships, strict=True)
    ]
    found = validity(points, weights, fits.centers, fits.memberships)
    assert np.transpose(found) == pytest.approx(np.array(expected), rel=1e-4)


def test_the_best_fits_of_both_indices_are_united():
    assert best_fits(np.array([4.0, 1, 3, 2, 5]), np.array([9.0, 8, 0, 0, 0]), 2) == [1, 3, 0]


def test_fits_take_several_starts_in_turn():
    points, weights, start = problem(1)
    starts = np.array([start, start[::-1]])
    for row, centers in enumerate(interval_fcm(points, weights, starts, PAIRS).centers):
        np.testing.assert_array_equal(
            centers, interval_fcm(points, weights, starts[row % 2], PAIRS).centers[row]
        )
