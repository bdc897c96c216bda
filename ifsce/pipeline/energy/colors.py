"""The default's view of colours: where each lies, and how much it counts. Neither depends on contrast."""

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1, Singles2
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.pixels.color import lab

WEIGHT, AREA, DEGREE = 3, 4, 5
"""The rows of `Graph.points` that follow the three coordinates."""

# Rows: lightness, red against green, yellow against blue. They are orthonormal.
_OPPONENTS = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[3], [2], [6]])
# What a step of lightness is worth to the eye, against a step of hue.
_LIGHTNESS = 0.6
_SEEN = _OPPONENTS.T * (_LIGHTNESS, 1, 1)
# In levels. It keeps the root from magnifying the noise of black.
_VEIL = 16.0
# A colour whose squared distance from the main axis is so many variances counts twice.
_UNUSUAL = 8.0
# Hues that vary by less than this share of all variance may be noise.
_FAINT = 0.01


def coordinates(rgb: Singles2, space: str | None) -> Doubles2:
    """(n, 3), with lightness first, in the given space or else in the default's own.

    That has the opponent colours of the channels' square roots, which even out a sensor's noise and leave
    less of a shadow in the hue. Grey is taken as it is, so that neither gain nor offset matters.
    """
    colors = rgb.astype(float)
    if space is not None:
        return lab(colors) if space == "lab" else colors @ _OPPONENTS.T
    if rgb[:, 0].tobytes() == rgb[:, 1].tobytes() == rgb[:, 2].tobytes():
        colors[:, 1:] = 0
        return colors
    return np.asarray(np.sqrt(colors + _VEIL) @ _SEEN)


@helper
def adjugate(matrix: Doubles2, cofactors: Doubles2) -> float:
    """Return the determinant of a symmetric (3, 3), and write its inverse times that."""
    for i in range(3):
        p, q = (i + 1) % 3, (i + 2) % 3
        for j in range(3):
            r, s = (j + 1) % 3, (j + 2) % 3
            cofactors[i, j] = matrix[p, r] * matrix[q, s] - matrix[p, s] * matrix[q, r]
    return float(
        matrix[0, 0] * cofactors[0, 0] + matrix[0, 1] * cofactors[0, 1] + matrix[0, 2] * cofactors[0, 2]
    )


@helper
def _center(colors: Doubles2, weights: Doubles1, offsets: Doubles2, scatter: Doubles2) -> float:
    """Return the variance of (n, 3) colours, or 1 if they have none. `weights` is scaled to a sum of 1.

    `offsets` gets the colours less their mean, and `scatter` their covariance over that variance.
    """
    total = x = y = z = 0.0
    for unit in range(len(weights)):
        weight = weights[unit]
        x, y, z = x + weight * colors[unit, 0], y + weight * colors[unit, 1], z + weight * colors[unit, 2]
        total += weight
    mean, moments = (x / total, y / total, z / total), np.zeros((3, 3))
    for unit in range(len(weights)):
        weights[unit] /= total
        for i in range(3):
            offsets[unit, i] = colors[unit, i] - mean[i]
            for j in range(i + 1):
                moments[i, j] += weights[unit] * offsets[unit, i] * offsets[unit, j]
    variance = moments[0, 0] + moments[1, 1] + moments[2, 2] or 1.0
    for i in range(3):
        for j in range(3):
            scatter[i, j] = moments[max(i, j), min(i, j)] / variance
    return float(variance)


@kernel
def weighted(colors: Doubles2, counts: Ints1, pixels: int) -> tuple[Singles2, Doubles2]:
    """The `points` of a `Graph`, with no degrees yet, and its `scatter`. A weight is area x (1 + d^2 / 8).

    d^2 is the Mahalanobis distance from the mean colour, less what it would be if all colours lay on one
    line. So a rare hue, such as a lesion's, can earn a class, and the bright tail of one stain cannot.
    """
    n = len(counts)
    points, offsets, weights = np.zeros((6, n), np.float32), np.empty((n, 3)), np.empty(n)
    scatter, form = np.empty((3, 3)), np.empty((3, 3))
    for unit in range(n):
        points[AREA, unit] = weights[unit] = counts[unit] / pixels
    variance = _center(colors, weights, offsets, scatter)

    for i in range(3):
        scatter[i, i] += _FAINT
    determinant = adjugate(scatter, form)
    for unit in range(n):
        distance = 0.0
        for i in range(3):
            for j in range(3):
                distance += offsets[unit, i] * offsets[unit, j] * form[i, j] / determinant
            distance -= offsets[unit, i] * offsets[unit, i] / (1 + _FAINT)
        weights[unit] *= _UNUSUAL * variance + distance

    deviation = np.sqrt(_center(colors, weights, offsets, scatter))
    for unit in range(n):
        points[WEIGHT, unit] = weights[unit]
        for i in range(3):
            points[i, unit] = offsets[unit, i] / deviation
    return points, scatter
