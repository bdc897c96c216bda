"""Learning how the light varies, from how the matched classes of the members move together."""

import numpy as np

from ifsce.pipeline.clustering.kmeans import group_means
from ifsce.pipeline.collection.lighting import Lighting, responses, says_of
from ifsce.pipeline.collection.members import Pool
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles1, Doubles2, Ints1

_ROUNDS = 6
_SLIVER = 0.01  # the share of an image at which a class counts as half present
_NOTICEABLE, _WIDEST = 4.0, 40.0  # levels
# Even a collection taken under one lamp must allow for the next image's exposure, and for a slight cast.
LEAST_LIGHTS = 6.0**2 + 2.0**2 * np.eye(6)


def fit_lighting(rgb: Bytes2, pool: Pool, matches: Ints1) -> Lighting:
    """A factor analysis, by EM. `rgb` is the pool's pixels, and `matches` has each part's shared class."""
    k, points = int(matches.max()) + 1, rgb.astype(float)
    pairs, count = (pool.owners * k + matches)[pool.parts], (int(pool.owners[-1]) + 1) * k
    found: Doubles2 = np.zeros((count, 3))
    shares: Doubles1 = np.zeros(count)
    found[: pairs.max() + 1], shares[: pairs.max() + 1] = group_means(points, pool.weights, pairs)
    within, labels = (points - found.take(pairs, axis=0)).T.copy(), matches[pool.parts]
    squares = [np.bincount(labels, pool.weights * one * other) for one in within for other in within]
    covariances = (np.array(squares) / np.bincount(labels, pool.weights)).T.reshape(k, 3, 3)

    found, shares = found.reshape(-1, k, 3), shares.reshape(-1, k)
    present = shares / (shares + _SLIVER)
    present /= present.sum(axis=0)
    means = np.einsum("mk,mka->ka", present, found)
    moves, says = responses(means), says_of(shares)
    pulls = moves.mT @ np.linalg.inv(covariances + _NOTICEABLE**2 * np.eye(3))
    curvatures = np.einsum("mk,kyz->myz", says, pulls @ moves)
    gradients = np.einsum("kzb,mkb->mz", pulls, (found - means) * says[..., None])
    spread = _WIDEST**2 * np.eye(6)
    for _ in range(_ROUNDS):
        doubts = np.linalg.inv(curvatures + np.linalg.inv(spread))
        lights = np.einsum("myz,mz->my", doubts, gradients)
        spread = lights.T @ lights / len(lights) + doubts.mean(axis=0) + LEAST_LIGHTS
    # What the light leaves unexplained widens the class.
    drifts = found - means - np.einsum("kaz,mz->mka", moves, lights)
    covariances += np.einsum("mk,mka,mkb->kab", present, drifts, drifts)
    return Lighting.of(shares.mean(axis=0), means, covariances, spread)
