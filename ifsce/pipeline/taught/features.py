"""What the classifier knows of a pixel: a pyramid of colour, shape and texture.

Level l has one cell for 2**l x 2**l pixels. A pixel's feature is its level's plane, doubled in size l times
by linear interpolation. Features are never held at full size.
"""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes3, Ints1, Out, Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.taught import filters

LEVELS = 6
GRID: int = 2 ** (LEVELS - 1)
# Halving, the filters and doubling reach 1.5, 1 and 1.5 cells of the top level.
MARGIN = 4 * GRID
_BLOCK_VALUES = 5_000_000  # pixels times channels, less margins

_LOCAL = "value", "edge", "upper", "lower", "to peak", "to trough"
_TEXTURES = "edges", "valleys", "ridges"
_POOLINGS = 2, 4  # the levels over which a texture is averaged
# Brightness, red against blue, and green against both.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, -1 / 2], [-1 / 4, 1 / 2, -1 / 4]], np.float32)


class Kind(NamedTuple):
    """A feature that every channel has."""

    name: str
    level: int
    pooling: int = 0


class Pixels(NamedTuple):
    features: Singles2
    """(pixels, features)."""
    labels: Ints1
    """From 0, or -1 where unmarked."""


def _kinds(level: int) -> list[Kind]:
    local = [Kind(name, level) for name in (_LOCAL if level else _LOCAL[:1])]
    pooled = [Kind(name, level, pooling) for pooling in _POOLINGS if level > pooling for name in _TEXTURES]
    return local + [Kind("coherence", level)] * (level > 1) + pooled


KINDS = [kind for level in range(LEVELS) for kind in _kinds(level)]
"""Feature number `n * channels + c` is kind n of channel c."""


def pyramid(channels: Bytes3, is_color: bool) -> list[Singles3]:
    """Each level's features, (features, rows, columns), from an image (rows, columns, channels)."""
    rows, columns, count = channels.shape
    levels = [
        np.empty((len(_kinds(level)) * count, -(-rows >> level), -(-columns >> level)), np.float32)
        for level in range(LEVELS)
    ]
    basis = _OPPONENTS if is_color else np.eye(count, dtype=np.float32)
    filters.mix(np.ascontiguousarray(channels), basis, levels[0])
    textures: dict[int, Singles3] = {}  # by the level that they come from
    peaks: list[Singles3] = []
    tensor = levels[0]
    for level, (finer, planes) in enumerate(pairwise(levels), 1):
        values, shapes, above, below, rest = np.split(planes, count * np.array([1, 4, 5, 6]))
        filters.halve(finer[:count], values)
        peaks = [filters.halve_peaks(each) for each in peaks] or [values, -values]
        filters.headroom(values, peaks[0], 1.0, above)
        filters.headroom(values, peaks[1], -1.0, below)
        if level > 1:
            textures = {source: _halved(each) for source, each in textures.items()}
            pooled = [textures[level - pooling] for pooling in _POOLINGS if level > pooling]
            np.concatenate([filters.coherence(_halved(tensor)), *pooled], out=rest)
        tensor = np.empty_like(shapes)
        filters.derivatives(values, shapes, tensor)
        if level + min(_POOLINGS) < LEVELS:
            textures[level] = texture = np.maximum(shapes, 0)
            texture[2 * count :] -= shapes[2 * count :]
    return levels


def _halved(planes: Singles3) -> Singles3:
    count, rows, columns = planes.shape
    halves = np.empty((count, (rows + 1) // 2, (columns + 1) // 2), np.float32)
    filters.halve(planes, halves)
    return halves


class Block(NamedTuple):
    """A part of an image whose pyramid is small enough to hold."""

    core: tuple[slice, ...]
    padded: tuple[slice, ...]
    """The core and its margin."""
    inner: tuple[slice, ...]
    """The core's place in that."""


def blocks(shape: tuple[int, ...]) -> Iterator[Block]:
    """Cores that cover an image of (rows, columns, channels)."""
    side = max(int((_BLOCK_VALUES / shape[2]) ** 0.5), 2 * MARGIN)

    def cuts(length: int) -> Iterator[tuple[slice, slice, slice]]:
        step = GRID * -(-length // (GRID * -(-length // side)))
        for start in range(0, length, step):
            stop, first = min(start + step, length), max(start - MARGIN, 0)
            yield slice(start, stop), slice(first, stop + MARGIN), slice(start - first, stop - first)

    for down, across in product(cuts(shape[0]), cuts(shape[1])):
        yield Block(*zip(down, across, strict=True))


def features_at(levels: list[Singles3], rows: Ints1, columns: Ints1) -> Singles2:
    """(pixels, features)."""
    return np.hstack([_interpolated(planes, level, rows, columns) for level, planes in enumerate(levels)])


@helper
def _taps(pixel: int, level: int, weights: Out[Singles1]) -> int:
    """The first of the three cells that a pixel draws on."""
    first, a, b, c = pixel, 1.0, 0.0, 0.0
    for _ in range(level):
        if first % 2:
            a, b, c = (3 * a + b) / 4, (a + 3 * b + 3 * c) / 4, c / 4
        else:
            a, b, c = a / 4, (3 * a + 3 * b + c) / 4, (b + 3 * c) / 4
        first = (first - 1) // 2
    weights[0], weights[1], weights[2] = a, b, c
    return first


@rare_kernel
def _interpolated(planes: Singles3, level: int, rows: Ints1, columns: Ints1) -> Singles2:
    count, height, width = planes.shape
    found = np.zeros((len(rows), count), np.float32)
    down, across = np.empty(3, np.float32), np.empty(3, np.float32)
    for pixel in range(len(rows)):
        top, left = _taps(rows[pixel], level, down), _taps(columns[pixel], level, across)
        for i in range(3):
            for j in range(3):
                weight = down[i] * across[j]
                if weight > 0:
                    row, column = min(max(top + i, 0), height - 1), min(max(left + j, 0), width - 1)
                    for plane in range(count):
                        found[pixel, plane] += weight * planes[plane, row, column]
    return found
