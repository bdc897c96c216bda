"""Patches of a huge image, side by side, to which its classes are fitted."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from ifsce.flows.jobs.planes import Values
from ifsce.storage.inputs.sources import Window

# They are many, so as to meet a rare class, and large enough to show which colours lie side by side.
_PATCHES, _SIDE = 576, 96
_ENOUGH = _PATCHES * _SIDE**2 // 4  # pixels that count
_MOST_READS = 16 * _PATCHES  # on one grid
# Multiples of these two spread evenly, and never repeat.
_STEPS = np.array([0.7548777, 0.5698403])


def mosaic(area: Window, read: Callable[[Window], Values]) -> Values:
    """One patch from each cell of an even grid over the area.

    Where a mask or nodata leaves too few pixels, the grid is halved around those that count, and read again.
    """
    size = np.array(area[2:])
    sides = np.minimum(size, _SIDE)
    finest = size // sides
    down = int(np.clip(round(math.sqrt(_PATCHES * size[0] / size[1])), 1, finest[0]))
    wanted = np.ones((down, np.clip(_PATCHES // down, 1, finest[1])), bool)
    while True:
        patches, is_hit, kept = [], np.zeros_like(wanted), 0
        for number, cell in enumerate(np.argwhere(wanted)):
            start, stop = (size * (cell + end) // wanted.shape for end in (0, 1))
            # Its place in the cell varies, or else the rows of a crop could fall in with the grid.
            corner = area[:2] + start + ((stop - start - sides + 1) * (number * _STEPS % 1)).astype(int)
            values, keep = patch = read(Window(*corner.tolist(), *sides.tolist()))
            if count := int(sides.prod() if keep is None else keep.sum()):
                patches.append(patch)
                is_hit[tuple(cell)], kept = True, kept + count
        finer = np.minimum(np.multiply(wanted.shape, 2), finest)
        near = maximum_filter(is_hit, 3) if patches else wanted
        near = near[
            np.ix_(*(np.arange(new) * old // new for old, new in zip(near.shape, finer, strict=True)))
        ]
        if kept >= _ENOUGH or near.shape == wanted.shape or near.sum() > _MOST_READS:
            columns = wanted.shape[1] if is_hit.all() else math.isqrt(len(patches)) + 1
            return _side_by_side(patches or [(values, keep)], columns)
        wanted = near


def _side_by_side(patches: list[Values], columns: int) -> Values:
    height, width, channels = (first := patches[0][0]).shape
    keep: NDArray[np.bool_] = np.zeros((math.ceil(len(patches) / columns) * height, columns * width), bool)
    values = np.zeros((*keep.shape, channels), first.dtype)
    for number, (patch, valid) in enumerate(patches):
        place = Window(number // columns * height, number % columns * width, height, width).slices
        values[place], keep[place] = patch, True if valid is None else valid
    return values, None if keep.all() else keep
