from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster

from ifsce.pipeline.clustering import affinity_propagation
from ifsce.pipeline.clustering.affinity_propagation import (
    DAMPING,
    MAX_ITERATIONS,
    STEADY,
    exemplars,
    propagate,
)
from tests import naive

CORNERS = np.array([[0, 0], [10, 0], [0, 12], [11, 11]])


def blobs(seed, k, n):
    rng = np.random.default_rng(seed)
    return CORNERS[np.arange(n) % k] + rng.normal(size=(n, 2)), rng.integers(1, 6, n)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("preference", [-10, -100])
def test_messages_find_scikit_learns_classes(seed, preference):
    points, weights = blobs(seed, 4, 40)
    similarity = -(naive.distances(points, points) ** 2) * weights[:, None]
    limits = {"damping": DAMPING, "convergence_iter": STEADY, "max_iter": MAX_ITERATIONS}
    _, expected = cluster.affinity_propagation(similarity, preference=preference, random_state=0, **limits)
    found = propagate(similarity, preference)
    labels = similarity[:, found].argmax(axis=1)
    # scikit-learn then moves each exemplar to the middle of its class, and assigns the points again.
    members = [np.flatnonzero(labels == label) for label in range(len(found))]
    middles = [own[similarity[np.ix_(own, own)].sum(axis=0).argmax()] for own in members]
    assert naive.same_partition(similarity[:, middles].argmax(axis=1), expected)


@pytest.mark.parametrize("k", [2, 3, 4])
def test_weighted_exemplars_divide_as_the_best_for_repeated_rows(k):
    points, counts = blobs(k, k, 16)
    squares = naive.distances(points.repeat(counts, axis=0), points) ** 2
    best = min(combinations(range(16), k), key=lambda some: squares[list(some)].min(axis=0).sum())
    found = exemplars(points, counts.astype(float), 1, 8)
    assert naive.same_partition(squares[found].argmin(axis=0), squares[list(best)].argmin(axis=0))
    assert squares[found].min(axis=0).sum() < 1.2 * squares[list(best)].min(axis=0).sum()


@pytest.mark.parametrize("heavy", [0, 1, 2])
def test_the_weights_decide_which_points_share_an_exemplar(heavy):
    weights = np.where(np.arange(4) == heavy, 50.0, 1.0)
    assert exemplars(np.array([[0.0], [1], [2], [90]]), weights, 2, 2).tolist() == [heavy, 3]


@given(st.integers(0, 999), st.integers(1, 12), st.integers(0, 12), st.sampled_from([1, 3, 1000]))
def test_any_count_of_exemplars_can_be_had_even_among_equal_points(seed, k, spare, places):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, places, (k + spare, 2)).astype(float)
    assert len(set(exemplars(points, np.ones(len(points)), k, k))) == k


def test_messages_that_never_settle_give_no_exemplars():
    assert not len(propagate(np.full((3, 3), np.nan), -1.0))


def test_without_a_converged_run_the_exemplars_come_from_pruning(monkeypatch):
    monkeypatch.setattr(affinity_propagation, "propagate", lambda similarity, preference: np.empty(0, int))
    points, counts = blobs(0, 3, 30)
    assert sorted(exemplars(points, counts.astype(float), 3, 3) % 3) == [0, 1, 2]
