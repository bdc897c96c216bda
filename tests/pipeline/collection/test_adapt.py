"""A collection's classes in one image, against the same rules in plain NumPy."""

import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ifsce.pipeline.collection.adapt import adapt
from ifsce.pipeline.collection.model import LEAST_LIGHT, NOTICEABLE, Model, rows

CENTERS = np.array([[40.0, 50, 60], [60, 150, 70], [190, 90, 120], [200, 210, 220]])
MODEL = Model(
    "rgb", rows(CENTERS), (10.0,) * 4, rows(np.linalg.cholesky(LEAST_LIGHT["rgb"])), 9.0, (0, 1, 2, 3)
)
RESPONSES, DRIFT = MODEL.responses(), MODEL.drift**2
REACH = 9 * (100 + 3 * DRIFT + NOTICEABLE["rgb"] ** 2)


def squared(a, b):
    return cdist(a, b, "sqeuclidean")


def settled(points, weights, means, says):
    present, labels = np.ones(4, bool), None
    for _ in range(120):
        root = np.sqrt(says)[:, None]
        design = np.vstack([(root[..., None] * RESPONSES).reshape(-1, 3), np.eye(3)])
        light = np.linalg.lstsq(design, np.append(root * (means - CENTERS), np.zeros(3)))[0]
        light /= max(1, np.linalg.norm(light) / 4)
        expected = CENTERS + RESPONSES @ light
        centers = expected + DRIFT * says[:, None] * (means - expected)
        before, labels = labels, np.where(present, squared(points, centers), np.inf).argmin(axis=1)
        off = ((points - expected[labels]) ** 2).sum(axis=1)
        counted = np.eye(4)[labels].T * weights * (off < REACH)
        shares = counted.sum(axis=1)
        means, says = (
            counted @ points / np.maximum(shares, 1e-300)[:, None],
            shares / (shares + 0.005) / DRIFT,
        )
        if np.array_equal(before, labels):
            moves = ((means - CENTERS) ** 2).sum(axis=1)
            ratios = {
                (j, i): squared(means, means)[i, j] / squared(expected, expected)[i, j]
                for j, i in itertools.permutations(np.flatnonzero(shares), 2)
                if moves[j] >= moves[i]
            }
            if min(ratios.values(), default=1) >= 0.25:
                break
            absent, _ = min(ratios, key=ratios.get)
            present[absent], says[absent] = False, 0
    cost = light @ light / 12 + 9 * weights @ np.minimum(off, REACH) / REACH
    return cost, labels, centers, expected, light


def naive(points, weights):
    commonest = points[(np.maximum(0, 1 - squared(points, points) / (9 * DRIFT)) @ weights).argmax()]
    anchors = [np.zeros(4), *np.eye(4) / DRIFT]
    runs = [settled(points, weights, np.tile(commonest, (4, 1)), says) for says in anchors]
    return min(runs, key=lambda run: run[0])[1:]


def scene(seed, classes, gain, noise):
    rng = np.random.default_rng(seed)
    truth = rng.choice(classes, 120)
    return truth, CENTERS[truth] * gain + rng.normal(0, noise, (120, 3)), rng.dirichlet(np.ones(120))


@pytest.mark.parametrize("seed", range(12))
def test_it_agrees_with_its_twin(seed):
    _, points, weights = scene(seed, [[0, 1, 2, 3], [1, 3], [2]][seed % 3], 0.6 + seed / 16, 10 + 3 * seed)
    for ours, theirs in zip(adapt(points, weights, MODEL), naive(points, weights), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("gain", [0.7, 1, 1.2])
@pytest.mark.parametrize("classes", [[0, 1, 2, 3], [0, 3], [1]])
def test_another_light_swaps_no_class_and_invents_none(classes, gain):
    truth, points, weights = scene(0, classes, gain, 6)
    np.testing.assert_array_equal(adapt(points, weights, MODEL).labels, truth)
