"""From any usual array to 8-bit RGB, and which of its pixels count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ifsce.errors import ImageError
from ifsce.pipeline.compiled.arrays import Bytes1, Bytes3
from ifsce.pipeline.stages import recipe
from ifsce.settings.depth import opaque_value, used_bits

MAX_PIXELS = 2**31 - 1
_TILE_PIXELS = 2**16
# Resampling leaves floats a rounding error outside 0..1.
_FLOAT_SLACK = 1e-5


@dataclass(frozen=True, eq=False)
class Picture:
    rgb: Bytes3
    """(rows, columns, 3), C-contiguous. It may be the caller's own array."""
    keep: NDArray[np.bool_]
    """(rows, columns): false where a pixel is left out. It may be a read-only view."""


@recipe("picture")
def picture(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    bit_depth: int | None = None,
    ignore_color: Sequence[int] | None = None,
    ignore_tolerance: float = 0.0,
) -> Picture:
    """Convert grey or RGB, with or without alpha. Values hidden by alpha or the mask are never judged.

    A pixel is left out where alpha is under half, `mask` is zero, or its 8-bit colour is within
    `ignore_tolerance` of `ignore_color`. uint16 is scaled from `bit_depth` bits; by default, from the fewest
    of 6, 8, 10, 12, 14 and 16 that hold its largest visible value. Its alpha may have fewer bits too.
    """
    pixels = _checked(image)
    channels = pixels.shape[2]
    color = pixels[..., : 3 if channels > 2 else 1]
    keep = _everywhere(pixels.shape[:2])
    if mask is not None:
        keep = _kept_by(mask, keep.shape)
    if channels in (2, 4):
        keep = keep & _opaque(color, pixels[..., -1])

    if color.dtype == np.uint8 and color.shape[2] == 3 and color.flags.c_contiguous:
        rgb = color
    else:
        rgb = _as_rgb(color, keep, bit_depth)

    if ignore_color is not None:
        keep = keep.copy()
        squares = (np.arange(256) - np.array(ignore_color)[:, None]) ** 2
        for tile in _tiles(keep):
            distance = sum(squares[channel].take(rgb[tile][..., channel]) for channel in range(3))
            keep[tile] &= distance > ignore_tolerance**2
    return Picture(rgb, keep)


@lru_cache(maxsize=8)
def _everywhere(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    return np.broadcast_to(True, shape)


def _numbers(given: ArrayLike, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(given)
    except (TypeError, ValueError):
        raise ImageError(f"The {name} must be a rectangular array of numbers.") from None
    if array.dtype.kind not in "buif":
        found = type(given).__name__ if array.ndim == 0 else array.dtype
        advice = "; read a file with ifsce.read_image" if isinstance(given, str | PathLike) else ""
        raise ImageError(f"The {name} must be an array of real numbers, not {found}{advice}.")
    return array


def _checked(image: ArrayLike) -> NDArray[Any]:
    """The image as (rows, columns, 1 to 4 channels)."""
    pixels = _numbers(image, "image")
    if pixels.ndim not in (2, 3):
        raise ImageError(
            f"The image must be (rows, columns) or (rows, columns, channels), not {pixels.shape}."
        )
    if pixels.size == 0:
        raise ImageError(f"The image has no pixels: its shape is {pixels.shape}.")
    rows, columns, channels = (pixels := np.atleast_3d(pixels)).shape
    if channels > 4:
        raise ImageError(f"The image has {channels} channels on its last axis; give grey, RGB or RGBA.")
    if rows * columns > MAX_PIXELS:
        raise ImageError(f"The image has {rows * columns:,} pixels, and the limit is {MAX_PIXELS:,}.")
    return pixels


def _kept_by(mask: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    values = _numbers(mask, "mask")
    if values.shape != shape:
        raise ImageError(f"The mask has shape {values.shape}, but the image has {shape}.")
    if np.isnan(values.max()):
        raise ImageError("The mask holds NaN; use 0 for the pixels to leave out.")
    return values.astype(bool, copy=False)


def _opaque(color: NDArray[Any], alpha: NDArray[Any]) -> NDArray[np.bool_]:
    _check_range(alpha)
    full = opaque_value(color, alpha) if alpha.dtype.type is np.uint16 else _full_scale(alpha)
    return alpha >= (0.5 if full == 1 else (full + 1) // 2)


def _full_scale(values: NDArray[Any]) -> int:
    """The value of white, and of opaque."""
    if values.dtype.kind in "bf":
        return 1
    return 65535 if values.dtype.type is np.uint16 else 255


def _check_range(values: NDArray[Any]) -> None:
    if values.dtype.type in (np.bool_, np.uint8, np.uint16):
        return
    low, high, full = float(values.min()), float(values.max()), _full_scale(values)
    if np.isnan(high):
        raise ImageError("The image holds NaN; replace those pixels, or leave them out with a mask.")
    if low < -_FLOAT_SLACK or high > full + _FLOAT_SLACK:
        found = high if high > full else low
        raise ImageError(
            f"An image of {values.dtype.name} must lie in 0..{full}, but this one holds {found:g}."
        )


def _tiles(image: NDArray[Any]) -> Iterator[tuple[slice, slice]]:
    """Pieces so small that NumPy's temporary arrays cost no memory to speak of."""
    rows, columns = image.shape[:2]
    height = max(1, _TILE_PIXELS // columns)
    for row in range(0, rows, height):
        for column in range(0, columns, _TILE_PIXELS):
            yield slice(row, row + height), slice(column, column + _TILE_PIXELS)


@cache
def _eight_bit_values(bit_depth: int) -> Bytes1:
    shares = np.minimum(np.arange(65536) / (2**bit_depth - 1), 1)
    return np.asarray(np.rint(shares * 255), np.uint8)


def _as_rgb(color: NDArray[Any], keep: NDArray[np.bool_], bit_depth: int | None) -> Bytes3:
    full = _full_scale(color)
    if full == 65535 and bit_depth is None:
        bit_depth = used_bits(color, keep)

    rgb = np.empty((*keep.shape, 3), np.uint8)
    for tile in _tiles(color):
        values = color[tile]
        if color.dtype != np.uint8 and not keep[tile].all():
            values = np.where(keep[tile][..., None], values, color.dtype.type(0))
        _check_range(values)
        if full == 65535:
            values = _eight_bit_values(bit_depth).take(values)
        elif full == 1:
            values = np.rint(values.astype(np.float32) * 255)
        # NumPy is several times faster along rows than across three channels.
        for channel in range(3):
            rgb[(*tile, channel)] = values[..., channel % values.shape[2]]
    return rgb
