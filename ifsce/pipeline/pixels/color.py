"""The spaces in which colours are compared, and the differences that people notice."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Bytes2, Doubles2

LEAST_JND, USUAL_JND = 285.0, 2400.0
"""The paper's least just noticeable difference, and the one that it bins by, as squared RGB distances."""

_SRGB_TO_XYZ = np.array(
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.0721750], [0.0193339, 0.1191920, 0.9503041]]
)
SRGB_TO_RELATIVE_XYZ = _SRGB_TO_XYZ / _SRGB_TO_XYZ.sum(axis=1, keepdims=True)
KNEE = 6 / 29
"""Below the cube of this, CIELAB is linear."""


def from_hex(colors: Iterable[str]) -> Bytes2:
    """(n, 3) RGB, from colours written as `#rrggbb`."""
    return np.frombuffer(bytearray.fromhex("".join(colors).replace("#", "")), np.uint8).reshape(-1, 3)


def in_space(rgb: Doubles2, space: str) -> Doubles2:
    """(n, 3) sRGB in 0..255, as `rgb` or as `lab`."""
    return lab(rgb) if space == "lab" else rgb


def linear(encoded: NDArray[np.float64]) -> NDArray[np.float64]:
    """The light of sRGB values in 0..1."""
    return np.where(encoded > 0.04045, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)


def lab(rgb: Doubles2) -> Doubles2:
    """(n, 3) sRGB in 0..255 as CIELAB under D65."""
    # NumPy is several times faster along rows than across three channels.
    xyz = (linear(np.divide(rgb.T, 255, order="C")) * SRGB_TO_RELATIVE_XYZ[..., None]).sum(axis=1)
    x, y, z = np.where(xyz > KNEE**3, np.cbrt(xyz), xyz / (3 * KNEE**2) + 4 / 29)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)]).T.copy()
