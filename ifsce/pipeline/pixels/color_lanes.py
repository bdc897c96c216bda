"""CIELAB inside kernels, for sixteen colours at once."""

import numpy as np

from ifsce.pipeline.compiled import simd
from ifsce.pipeline.compiled.kernels import helper
from ifsce.pipeline.compiled.simd import Lanes
from ifsce.pipeline.pixels.color import KNEE, SRGB_TO_RELATIVE_XYZ, linear

LINEAR = linear(np.arange(256) / 255)
"""The linear light of each level."""


@helper
def _compressed(red: Lanes, green: Lanes, blue: Lanes, axis: int) -> Lanes:
    mix = SRGB_TO_RELATIVE_XYZ
    value = red * mix[axis, 0] + green * mix[axis, 1] + blue * mix[axis, 2]
    root = simd.exp2(simd.log2(simd.greater(value, simd.spread(KNEE**3))) * (1 / 3))
    return simd.where(value < KNEE**3, value / (3 * KNEE**2) + 4 / 29, root)


@helper
def lab_lanes(red: Lanes, green: Lanes, blue: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """As `color.lab`, from linear light."""
    y = _compressed(red, green, blue, 1)
    return (
        116.0 * y - 16.0,
        500.0 * (_compressed(red, green, blue, 0) - y),
        200.0 * (y - _compressed(red, green, blue, 2)),
    )
