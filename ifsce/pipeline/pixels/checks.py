"""Checking the arrays that users give, and parting colours from alpha."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ifsce.errors import ImageError, UsageError
from ifsce.settings.depth import opaque_value
from ifsce.settings.pixels import MOST_CHANNELS

MAX_PIXELS = 2**31 - 1
# Resampling leaves floats a rounding error outside 0..1.
_FLOAT_SLACK = 1e-5


def checked_image(image: ArrayLike) -> NDArray[Any]:
    """The image as (rows, columns, channels)."""
    pixels = _numbers(image, "image")
    if pixels.ndim not in (2, 3):
        raise ImageError(
            f"The image must be (rows, columns) or (rows, columns, channels), not {pixels.shape}."
        )
    if pixels.size == 0:
        raise ImageError(f"The image has no pixels: its shape is {pixels.shape}.")
    rows, columns, channels = (pixels := np.atleast_3d(pixels)).shape
    if channels > MOST_CHANNELS:
        raise ImageError(
            f"The image has {channels} channels on its last axis, and the limit is {MOST_CHANNELS}."
        )
    if rows * columns > MAX_PIXELS:
        raise ImageError(f"The image has {rows * columns:,} pixels, and the limit is {MAX_PIXELS:,}.")
    return pixels


def kept_by(mask: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    values = _numbers(mask, "mask")
    if values.shape != shape:
        raise ImageError(f"The mask has shape {values.shape}, but the image has {shape}.")
    if values.dtype.kind == "f" and np.isnan(values.max()):
        raise ImageError("The mask holds NaN; use 0 for the pixels to leave out.")
    return values.astype(bool, copy=False)


def without_alpha(pixels: NDArray[Any], *, is_sure: bool) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The other channels, and where a second or fourth one is at least half opaque.

    Unless it `is_sure` to be alpha, one that looks like data is refused.
    """
    if pixels.shape[2] not in (2, 4):
        return pixels, None
    color, alpha = pixels[..., :-1], pixels[..., -1]
    full = 1 if alpha.dtype.kind in "bf" else 255
    if alpha.dtype.type is np.uint16:
        full = opaque_value(color, alpha)
    opaque = alpha >= (0.5 if full == 1 else (full + 1) // 2)
    if not is_sure and _is_measured(alpha, full, opaque):
        raise ImageError(
            f"The last of the image's {pixels.shape[2]} channels would be taken as alpha, but its values "
            f"({alpha.min():g} to {alpha.max():g}) look like data; give alpha=False to use it as data."
        )
    return color, opaque


def chosen_channels(pixels: NDArray[Any], channels: Sequence[int | str]) -> NDArray[Any]:
    count = pixels.shape[2]
    for channel in channels:
        if isinstance(channel, str):
            raise UsageError(f"An array's channels have no names; give {channel!r} as a number from 1.")
        if channel > count:
            raise ImageError(f"There is no channel {channel}: the image has {count}.")
    return pixels[..., [int(channel) - 1 for channel in channels]]


def _is_measured(alpha: NDArray[Any], full: int, opaque: NDArray[np.bool_]) -> bool:
    """Real alpha stays in its range, shows something, and is mostly clear or solid if finely graded."""
    if not -_FLOAT_SLACK <= alpha.min() <= alpha.max() <= full + _FLOAT_SLACK:
        return True
    few = alpha[:: len(alpha) // 64 + 1, :: alpha.shape[1] // 64 + 1]
    partial = few[(few > 0.01 * full) & (few < 0.99 * full)]
    if not opaque.any():
        return len(np.unique(few)) > 16
    return 2 * partial.size > few.size and len(np.unique(partial)) > 256


def _numbers(given: ArrayLike, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(given)
    except TypeError, ValueError:
        raise ImageError(f"The {name} must be a rectangular array of numbers.") from None
    if array.dtype.kind not in "buif":
        found = type(given).__name__ if array.ndim == 0 else array.dtype
        advice = "; read a file with ifsce.read_image" if isinstance(given, str | PathLike) else ""
        raise ImageError(f"The {name} must be an array of real numbers, not {found}{advice}.")
    return array
