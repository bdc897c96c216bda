"""A small sample of an image's values, from which a scale is found."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Bytes1
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.pixels.totals import BLOCK, color_at

SQUARES = 4096
_PIECE_PIXELS = 2**18


def sample_values(values: NDArray[Any], keep: NDArray[np.bool_] | None = None) -> NDArray[Any]:
    """(n, 4, channels), in the image's own type: squares of 2 x 2 kept pixels, with n about `SQUARES`.

    Neighbours tell signal from noise. Each channel's darkest and brightest square are among them, so that
    no object is missed for being rare. `values` is (rows, columns, channels), with no alpha.
    """
    keep = finite(values, keep)
    is_whole = keep is None or keeps_all(keep)
    if min(values.shape[:2]) < 2:
        return _lone_pixels(values, keep)
    squares = None if keep is None or is_whole else _of_squares(np.minimum, keep)
    shape = values.shape[0] - 1, values.shape[1] - 1
    if squares is None:
        places = _scattered(*shape, SQUARES)
    elif count := np.count_nonzero(squares):
        wanted = SQUARES * squares.size // count
        places = _scattered(*shape, wanted) if count > 2 * SQUARES else np.flatnonzero(squares)
        places = places[squares.ravel()[places]]
    else:
        return _lone_pixels(values, keep)
    channels = 1 if is_grey(values, keep) else values.shape[2]
    rare = [place for channel in range(channels) for place in _extremes(values[..., channel], squares)]
    sample = _squares_at(values, np.append(places, rare))
    # Several squares may tie as the extreme, so each keeps only the value that they share.
    for channel in range(values.shape[2]):
        bright, dark = sample[len(places) + 2 * (channel % channels) :, :, channel][:2]
        bright[:], dark[:] = bright.min(), dark.max()
    return sample


def _squares_at(values: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    width = values.shape[1]
    corners = np.add.outer(places + places // (width - 1), [0, 1, width, width + 1])
    if values.flags.c_contiguous:  # this is several times faster
        return np.asarray(values.reshape(-1, values.shape[2]).take(corners, axis=0))
    return np.asarray(values[corners // width, corners % width])


def keeps_all(keep: NDArray[np.bool_]) -> bool:
    """Most masks are one broadcast value, which NumPy would read once for each pixel."""
    return bool(keep.all() if any(keep.strides) else keep.flat[0])


def finite(values: NDArray[Any], keep: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    """`keep`, less the pixels with NaN or infinity in any channel."""
    if values.dtype.kind != "f" or np.isfinite([values.min(), values.max()]).all():
        return keep
    is_number = np.asarray(np.isfinite(values).all(axis=2))
    return is_number if keep is None else keep & is_number


def is_grey(values: NDArray[Any], keep: NDArray[np.bool_] | None = None) -> bool:
    """Whether (rows, columns, channels) has one channel, or three that are equal in every kept pixel."""
    if values.shape[2] != 3:
        return bool(values.shape[2] == 1)
    if values.dtype == np.uint8 and values.flags.c_contiguous and keep is None:
        # One pixel tells most photographs, and then the kernel need not be loaded.
        middle = values[len(values) // 2, values.shape[1] // 2].tolist()
        return min(middle) == max(middle) and _is_grey(values.reshape(-1))
    # A photograph is told by a few of its pixels.
    few = np.s_[:: len(values) // 4 + 1, :: values.shape[1] // 4 + 1]
    for piece in chain([few], pieces(values)):
        part = values[piece]
        differs = (part[..., 0] != part[..., 1]) | (part[..., 0] != part[..., 2])
        if (differs if keep is None else differs & keep[piece]).any():
            return False
    return True


@rare_kernel
def _is_grey(rgb: Bytes1) -> bool:
    for start in range(0, len(rgb), 3 * BLOCK):
        block, differences = rgb[start : start + 3 * BLOCK], 0
        for pixel in range(len(block) // 3):
            red, green, blue = color_at(block, pixel)
            differences |= (red ^ green) | (red ^ blue)
        if differences:
            return False
    return True


def pieces(image: NDArray[Any]) -> Iterator[tuple[slice, slice]]:
    """Windows so small that NumPy's temporary arrays cost no memory to speak of."""
    rows, columns = image.shape[:2]
    height = max(1, _PIECE_PIXELS // columns)
    for row in range(0, rows, height):
        for column in range(0, columns, _PIECE_PIXELS):
            yield slice(row, row + height), slice(column, column + _PIECE_PIXELS)


@lru_cache(maxsize=8)
def _scattered(rows: int, columns: int, count: int) -> NDArray[np.int64]:
    """About `count` flat places on a grid, and the same ones however the grid is turned or flipped."""
    if rows * columns <= count:
        return np.arange(rows * columns)
    # Steps of the golden ratio fall in with no pattern of the image.
    steps = np.arange(count // 8) + 0.5
    one, other = steps / len(steps), steps * (5**0.5 - 1) / 2 % 1
    down, across = (
        (np.append(one, other) * rows / 2).astype(int),
        (np.append(other, one) * columns / 2).astype(int),
    )
    mirrored = [
        row * columns + column for row in (down, rows - 1 - down) for column in (across, columns - 1 - across)
    ]
    return np.sort(np.concatenate(mirrored))


def _lone_pixels(values: NDArray[Any], keep: NDArray[np.bool_] | None) -> NDArray[Any]:
    kept = values.reshape(-1, values.shape[2]) if keep is None else values[keep]
    return np.asarray(kept[_scattered(len(kept), 1, SQUARES), None].repeat(4, axis=1))


def _of_squares(either: np.ufunc, plane: NDArray[Any]) -> NDArray[Any]:
    """(rows - 1, columns - 1): the least or the most of each square."""
    pairs = either(plane[1:], plane[:-1])
    return np.asarray(either(pairs[:, 1:], pairs[:, :-1]))


def _extremes(plane: NDArray[Any], squares: NDArray[np.bool_] | None) -> list[int]:
    """The flat places of the square whose least value is highest, and of that whose greatest is lowest."""
    width = plane.shape[1] - 1
    height = max(1, _PIECE_PIXELS // width)
    floors, ceilings = [], []
    for row in range(0, len(plane) - 1, height):
        strip = np.ascontiguousarray(plane[row : row + height + 1])
        least, most = _of_squares(np.minimum, strip).ravel(), _of_squares(np.maximum, strip).ravel()
        if squares is None:
            bright, dark = least.argmax(), most.argmin()
        elif len(places := np.flatnonzero(squares[row : row + height])):
            bright, dark = places[least[places].argmax()], places[most[places].argmin()]
        else:
            continue
        floors.append((least[bright], row * width + int(bright)))
        ceilings.append((most[dark], row * width + int(dark)))
    return [max(floors)[1], min(ceilings)[1]]
