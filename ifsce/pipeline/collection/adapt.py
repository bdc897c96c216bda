"""Finding a collection's classes in one image, under that image's light."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.collection.model import NOTICEABLE, Model
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Doubles3, Ints1, Out
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.pixels.color import in_space
from ifsce.pipeline.units.histogram import Histogram

_ROUNDS = 30
_STARTS = 4  # the classes that are tried as the image's commonest colour
_EVIDENCE = 0.005  # the share of an image at which a class has half its full say
_LIGHT_LIMIT = 4.0  # standard deviations
_REACH = 3.0  # of a class, in units of its usual distance from where the light puts it
_LEAST_GAP = 0.5  # of the gap that the model expects; two classes that come closer are one class, split


class Adapted(NamedTuple):
    labels: Ints1
    """(n,): the class of each point, from 0."""
    centers: Doubles2
    """(k, 3): where the classes are in this image."""
    expected: Doubles2
    """(k, 3): where the light alone puts them."""
    light: Doubles1
    """(3,): in standard deviations."""


def weighted(histogram: Histogram, space: str) -> tuple[Doubles2, Doubles1]:
    """The points and weights for `adapt`. A power below 1 lets a small or faint class be found."""
    weights = histogram.counts**0.6
    return in_space(histogram.colors.astype(float), space), weights / weights.sum()


def adapt(points: Doubles2, weights: Doubles1, model: Model) -> Adapted:
    """`points` is (n, 3) in the model's space, and `weights` is (n,) and sums to 1."""
    return Adapted(*_adapt(np.ascontiguousarray(points.T), weights, *_arrays(model)))


@lru_cache(maxsize=4)
def _arrays(model: Model) -> tuple[Doubles2, Doubles3, Doubles1, float]:
    usual = np.square(model.spreads) + 3 * model.drift**2 + NOTICEABLE[model.space] ** 2
    return np.array(model.centers), model.responses(), usual, model.drift**2


@helper
def _gap(a: Doubles2, i: int, b: Doubles2, j: int) -> float:
    return float((a[i, 0] - b[j, 0]) ** 2 + (a[i, 1] - b[j, 1]) ** 2 + (a[i, 2] - b[j, 2]) ** 2)


@helper
def _illuminate(
    means: Doubles2,
    says: Doubles1,
    prior: Doubles2,
    responses: Doubles3,
    light: Out[Doubles1],
    expected: Out[Doubles2],
) -> None:
    """The likeliest light, given the classes' `means` and their precisions `says`, and where it puts them."""
    system = np.zeros((3, 4))
    for row in range(3):
        system[row, row] = 1.0
        for j in range(len(prior)):
            for axis in range(3):
                weighted = says[j] * responses[j, axis, row]
                system[row, 3] += weighted * (means[j, axis] - prior[j, axis])
                for column in range(3):
                    system[row, column] += weighted * responses[j, axis, column]
    for pivot in range(3):  # it is positive definite, so no row is swapped
        for row in range(3):
            factor = system[row, pivot] / system[pivot, pivot] * (row != pivot)
            for column in range(4):
                system[row, column] -= factor * system[pivot, column]
    for row in range(3):
        light[row] = system[row, 3] / system[row, row]
    excess = max(1.0, (light[0] ** 2 + light[1] ** 2 + light[2] ** 2) ** 0.5 / _LIGHT_LIMIT)
    for row in range(3):
        light[row] /= excess
    for j in range(len(prior)):
        for axis in range(3):
            expected[j, axis] = prior[j, axis]
            for row in range(3):
                expected[j, axis] += responses[j, axis, row] * light[row]


@helper
def _gap_to(axes: Doubles2, point: int, x: float, y: float, z: float) -> float:
    return float((axes[0, point] - x) ** 2 + (axes[1, point] - y) ** 2 + (axes[2, point] - z) ** 2)


@helper
def _commonest(axes: Doubles2, weights: Doubles1, drift: float) -> int:
    """The point with the most weight within three standard drifts of it."""
    n, slope, commonest = len(weights), 1 / (9 * drift), 0
    density = np.zeros(n)
    for other in range(0, n, 1 + n // 256):
        x, y, z, weight = axes[0, other], axes[1, other], axes[2, other], weights[other]
        for point in range(n):
            density[point] += weight * max(0.0, 1 - _gap_to(axes, point, x, y, z) * slope)
    for point in range(n):
        commonest = point if density[point] > density[commonest] else commonest
    return commonest


@helper
def _assign(
    axes: Doubles2, centers: Doubles2, allowed: NDArray[np.bool_], labels: Out[Ints1], least: Out[Doubles1]
) -> None:
    """Each point's nearest allowed centre. `least` is scratch."""
    for point in range(len(labels)):
        least[point] = np.inf
    for j in range(len(centers)):
        x, y, z = centers[j, 0], centers[j, 1], centers[j, 2]
        for point in range(len(labels) if allowed[j] else 0):
            gap = _gap_to(axes, point, x, y, z)
            labels[point] = j if gap < least[point] else labels[point]
            least[point] = min(gap, least[point])


@helper
def _absent(means: Doubles2, shares: Doubles1, prior: Doubles2, expected: Doubles2) -> int:
    """A class that the image lacks, or -1. It settles in a part of its neighbour, too near to it."""
    absent, tightest = -1, _LEAST_GAP**2
    for j in range(len(means)):
        for i in range(len(means)):
            if i != j and shares[i] > 0 and shares[j] > 0:
                ratio = _gap(means, i, means, j) / _gap(expected, i, expected, j)
                strays = _gap(means, j, prior, j) >= _gap(means, i, prior, i)
                if ratio < tightest and strays:
                    absent, tightest = j, ratio
    return absent


@rare_kernel
def _adapt(
    axes: Doubles2, weights: Doubles1, prior: Doubles2, responses: Doubles3, usual: Doubles1, drift: float
) -> tuple[Ints1, Doubles2, Doubles2, Doubles1]:
    """k-means with a prior, from the usual light and from lights that make a class the commonest colour.

    `axes` is (3, n). `usual` (k,) is the mean squared distance of a class's pixels from where the light
    puts it.
    """
    n, k, commonest = len(weights), len(prior), _commonest(axes, weights, drift)
    nearest, scratch = np.zeros(n, np.int64), np.empty(n)
    scale, untried, lowest = 0.0, np.ones(k, np.bool_), np.inf
    for j in range(k):
        scale += usual[j] / k
    best = np.zeros(n, np.int64), np.zeros((k, 3)), np.zeros((k, 3)), np.zeros(3)
    for start in range(1 + min(k, _STARTS)):
        labels, centers, expected = np.zeros(n, np.int64), np.zeros((k, 3)), np.zeros((k, 3))
        light, shares = np.zeros(3), np.zeros(k)
        means, says, present = np.zeros((k, 3)), np.zeros(k), np.ones(k, np.bool_)
        if start:
            _assign(axes, prior, untried, nearest, scratch)
            anchor = nearest[commonest]
            untried[anchor], says[anchor] = False, 1 / drift
            for axis in range(3):
                means[anchor, axis] = axes[axis, commonest]

        cost = 0.0
        for turn in range(_ROUNDS * k):
            _illuminate(means, says, prior, responses, light, expected)
            for j in range(k):
                for axis in range(3):
                    pull = says[j] * drift * (means[j, axis] - expected[j, axis])
                    centers[j, axis], means[j, axis] = expected[j, axis] + pull, 0.0
                shares[j] = 0.0

            moved, cost = turn == 0, (light[0] ** 2 + light[1] ** 2 + light[2] ** 2) / 12
            _assign(axes, centers, present, nearest, scratch)
            for point in range(n):
                moved |= labels[point] != nearest[point]
                labels[point], label = nearest[point], np.uint64(nearest[point])
                off = _gap_to(axes, point, expected[label, 0], expected[label, 1], expected[label, 2])
                counted = weights[point] * (off < _REACH**2 * usual[label])
                cost += weights[point] * min(off, _REACH**2 * scale) / scale
                shares[label] += counted
                for axis in range(3):
                    means[label, axis] += counted * axes[axis, point]
            for j in range(k):
                says[j] = shares[j] / (shares[j] + _EVIDENCE) / drift
                for axis in range(3):
                    means[j, axis] /= max(shares[j], 1e-300)
            if not moved:
                absent = _absent(means, shares, prior, expected)
                if absent < 0:
                    break
                present[absent], says[absent] = False, 0.0
        if cost < lowest:
            lowest, best = cost, (labels, centers, expected, light)
    return best
