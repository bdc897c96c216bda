"""The default's view of colours: where each lies, and how much it counts. Neither depends on contrast."""

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Singles2
from ifsce.pipeline.pixels.color import lab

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
_RIDGE, _ON_ONE_LINE = _FAINT * np.eye(3), np.eye(3) / (1 + _FAINT)


def coordinates(rgb: Singles2, space: str | None) -> Doubles2:
    """(n, 3), with lightness first, in the given space or else in the default's own.

    That has the opponent colours of the channels' square roots, which even out a sensor's noise and leave
    less of a shadow in the hue. Grey is taken as it is, so that neither gain nor offset matters.
    """
    colors = rgb.astype(float)
    if space is not None:
        return lab(colors) if space == "lab" else colors @ _OPPONENTS.T
    if (rgb == rgb[:, :1]).all():
        colors[:, 1:] = 0
        return colors
    return np.asarray(np.sqrt(colors + _VEIL) @ _SEEN)


def weights(colors: Doubles2, areas: Doubles1) -> Doubles1:
    """(n,), summing to 1 as `areas` does: area x (1 + d^2 / 8).

    d^2 is the Mahalanobis distance from the mean colour, less what it would be if all colours lay on one
    line. So a rare hue, such as a lesion's, can earn a class, and the bright tail of one stain cannot.
    """
    offsets = colors - areas @ colors
    covariance = offsets.T * areas @ offsets
    variance = covariance.trace()
    if not variance > 0:
        return areas
    form = np.linalg.inv(covariance / variance + _RIDGE) - _ON_ONE_LINE
    raised = areas * (_UNUSUAL * variance + (offsets @ form * offsets).sum(axis=1))
    return np.asarray(raised / raised.sum())
