"""Learning how the light varies, from how the matched classes of the members move together."""

import numpy as np

from ifsce.pipeline.clustering.kmeans import group_means
from ifsce.pipeline.collection.lighting import Lighting, responses, says_of
from ifsce.pipeline.collection.members import Pool
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles2, Doubles3, Ints1
from ifsce.pipeline.pixels.color import lab

_ROUNDS = 6
_TOGETHER, _PLAIN = 0.6, 4.0  # a share of the variance, and a distance in CIELAB
_SLIVER = 0.01  # the share of an image at which a class counts as half present
_NOTICEABLE, _WIDEST = 4.0, 40.0  # levels
# Even a collection taken under one lamp must allow for the next image's exposure, and for a slight cast.
_LEAST_LIGHTS = 6.0**2 + 2.0**2 * np.eye(6)


def light_changes(rgb: Bytes2, pool: Pool, matches: Ints1) -> bool:
    """Whether the images clearly differ in their light. `rgb` is the pool's pixels.

    Light moves all of an image's classes together, whereas a difference in what is shown moves each its own
    way. So the covariance between two classes of an image, in CIELAB, must be most of a class's variance.
    """
    found, shares = _by_image(rgb, pool, matches)
    colors, present = lab(found.reshape(-1, 3)).reshape(found.shape), shares / (shares + _SLIVER)
    moves = colors - np.einsum("mk,mka->ka", present / present.sum(axis=0), colors)
    pairs = present[:, :, None] * present[:, None] * (1 - np.eye(shares.shape[1]))
    common = np.einsum("mij,mia,mja->", pairs, moves, moves) / max(pairs.sum(), 1e-9)
    variance = np.average(np.square(moves).sum(axis=2), weights=present)
    return bool(common > max(_TOGETHER * variance, _PLAIN**2))


def _by_image(rgb: Bytes2, pool: Pool, matches: Ints1) -> tuple[Doubles3, Doubles2]:
    """Each shared class's mean in each image, (images, k, 3), and its share, (images, k)."""
    k = int(matches.max()) + 1
    pairs = (pool.owners * k + matches)[pool.parts]
    means, shares = group_means(rgb.astype(float), pool.weights, pairs)
    lacking = -len(shares) % k
    return np.pad(means, [(0, lacking), (0, 0)]).reshape(-1, k, 3), np.pad(shares, (0, lacking)).reshape(
        -1, k
    )


def fit_lighting(rgb: Bytes2, pool: Pool, matches: Ints1) -> Lighting:
    """A factor analysis, by EM. `rgb` is the pool's pixels, and `matches` has each part's shared class."""
    (found, shares), labels = _by_image(rgb, pool, matches), matches[pool.parts]
    within = (rgb - found[pool.owners, matches].take(pool.parts, axis=0)).T.copy()
    squares = [np.bincount(labels, pool.weights * one * other) for one in within for other in within]
    covariances = (np.array(squares) / np.bincount(labels, pool.weights)).T.reshape(-1, 3, 3)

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
        spread = lights.T @ lights / len(lights) + doubts.mean(axis=0) + _LEAST_LIGHTS
    # What the light leaves unexplained widens the class.
    drifts = found - means - np.einsum("kaz,mz->mka", moves, lights)
    covariances += np.einsum("mk,mka,mkb->kab", present, drifts, drifts)
    return Lighting.of(shares.mean(axis=0), means, covariances, spread)
