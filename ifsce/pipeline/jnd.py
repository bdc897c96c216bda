"""The scan of Algorithm 1: each pixel joins the earliest leader within a just noticeable difference."""

import numpy as np

from ifsce.pipeline.arrays import Bytes2, Ints2, Out, Shorts1
from ifsce.pipeline.kernels import helper, kernel

# The colour cube is cut into cells, and each lists the leaders that reach into it, earliest first. A list
# is a chain of links; a link holds a leader's colour and number, and the next link or 0.
_RED, _GREEN, _BLUE, _LEADER, _NEXT = range(5)
_CLOSED = -1


@helper
def _gaps(value: int, cell: int, shift: int) -> tuple[int, int]:
    """The squared distances along one channel to the nearest and the farthest value of a cell."""
    low = cell << shift
    high = low + (1 << shift) - 1
    return max(low - value, value - high, 0) ** 2, max(value - low, high - value) ** 2


@helper
def _enlist(
    color: tuple[int, int, int], leader: int, limit: int, shift: int, ends: Ints2, links: Ints2, used: int
) -> int:
    """Append a leader to the cells that it reaches, and return the number of links then in use.

    `ends` is (2, cells): the first and the last link. A cell that a leader covers whole takes no more.
    """
    red, green, blue = color
    radius, bits = int(np.sqrt(limit)), 8 - shift
    for r in range(max(red - radius, 0) >> shift, (min(red + radius, 255) >> shift) + 1):
        near_r, far_r = _gaps(red, r, shift)
        for g in range(max(green - radius, 0) >> shift, (min(green + radius, 255) >> shift) + 1):
            near_g, far_g = _gaps(green, g, shift)
            if near_r + near_g >= limit:
                continue
            reach = int(np.sqrt(limit - 1 - near_r - near_g))
            for b in range(max(blue - reach, 0) >> shift, (min(blue + reach, 255) >> shift) + 1):
                cell = (r << bits | g) << bits | b
                last = ends[1, cell]
                if last == _CLOSED:
                    continue
                links[used, _RED], links[used, _GREEN], links[used, _BLUE] = color
                links[used, _LEADER], links[used, _NEXT] = leader, 0
                if last:
                    links[last, _NEXT] = used
                else:
                    ends[0, cell] = used
                ends[1, cell] = _CLOSED if far_r + far_g + _gaps(blue, b, shift)[1] < limit else used
                used += 1
    return used


@kernel
def scan(pixels: Bytes2, limit: int, units: int, most: int, index: Out[Shorts1]) -> tuple[Ints2, int]:
    """Cut the pixels' present units along the borders of the JND bins.

    `pixels` is (n, 3). `index` is (n,): the unit of each pixel from 1 to `units`, or 0 to pass it over. In
    raster order, a pixel joins the earliest leader at a squared distance under `limit`, or becomes one. That
    equals the paper's repeated passes. Pixels that share both unit and leader form a new unit, whose number
    replaces the old one in `index`.

    Returns the old unit and the leader of each new unit, (new units, 2) and from 0, and the largest squared
    distance from a pixel to its leader. The scan gives up, with a distance of -1, above `most` new units.
    """
    shift = 2 if limit < 100 else 3 if limit < 1000 else 4
    bits = 8 - shift
    reach = (2 * (int(np.sqrt(limit)) >> shift) + 3) ** 3
    ends = np.zeros((2, 1 << 3 * bits), np.int32)
    links = np.empty((4096 + 16 * reach, 5), np.int32)
    renamed = np.zeros((64, units + 1), np.uint16)
    origins = np.empty((most, 2), np.int64)
    leaders, found, farthest, used, start = 0, 0, 0, 1, 0

    while start < len(pixels):
        # The tables grow out here, so that the loop over pixels holds no reference counting.
        if used + reach > len(links):
            links = np.concatenate((links, links))
        if leaders == len(renamed):
            renamed = np.concatenate((renamed, np.zeros(renamed.shape, np.uint16)))
        for pixel in range(np.uint64(start), np.uint64(len(pixels))):
            old = index[pixel]
            if old == 0:
                continue
            red, green, blue = (
                np.int64(pixels[pixel, 0]),
                np.int64(pixels[pixel, 1]),
                np.int64(pixels[pixel, 2]),
            )
            cell = (red >> shift << bits | green >> shift) << bits | blue >> shift
            link, distance = np.uint32(ends[0, np.uint64(cell)]), 0
            while link:
                r, g, b = red - links[link, _RED], green - links[link, _GREEN], blue - links[link, _BLUE]
                distance = r * r + g * g + b * b
                if distance < limit:
                    break
                link = np.uint32(links[link, _NEXT])
            if not link:
                used = _enlist((int(red), int(green), int(blue)), leaders, limit, shift, ends, links, used)
                leaders, start = leaders + 1, np.int64(pixel)
                break
            farthest = max(farthest, distance)
            leader = np.uint32(links[link, _LEADER])
            if renamed[leader, old] == 0:
                if found == most:
                    return origins[:0], -1
                origins[found, 0], origins[found, 1] = old - 1, leader
                found += 1
                renamed[leader, old] = found
            index[pixel] = renamed[leader, old]
        else:
            break
    return origins[:found], farthest
