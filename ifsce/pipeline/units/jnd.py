"""The scan of Algorithm 1: each pixel joins the earliest leader within a just noticeable difference.

While leaders are few, sixteen pixels at a time are compared with them all. Beyond that, one pixel at a time
is compared with the leaders near it, sixteen at a time: the colour cube is cut into cells, and each cell
lists the leaders that reach into it, earliest first, in a chain of pages with a leader in each lane.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Bytes1, Ints2, Out, Shorts1, Shorts2, Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import helper, rare_kernel
from ifsce.pipeline.compiled.simd import WIDTH, Lanes, first_true, greater, load, spread, store, where
from ifsce.pipeline.pixels.totals import color_at

_FEW = 64
_BLOCK = 32 * WIDTH
_UNMATCHED = -1
_NO_COLOR = 1e4
_NEXT, _FILLED = WIDTH, WIDTH + 1


class _Cells(NamedTuple):
    """Page 0 stays empty, and ends every chain."""

    shift: int
    """A cell's side is 2**shift."""
    heads: NDArray[np.uint32]
    """(cells,): the first page of each."""
    colors: Singles3
    """(pages, 3, lanes)."""
    links: NDArray[np.uint32]
    """(pages, lanes + 2): the leader in each lane, then _NEXT and _FILLED."""


@helper
def _squared(red: Lanes, green: Lanes, blue: Lanes) -> Lanes:
    return red * red + green * green + blue * blue


@helper
def _cell(red: Any, green: Any, blue: Any, shift: int) -> Any:
    return np.uint64((red << 2 * (8 - shift)) + (green << (8 - shift)) + blue)


@helper
def _gap(value: int, cell: int, shift: int) -> int:
    """The distance along one channel from a value to a cell."""
    return max((cell << shift) - value, value + 1 - ((cell + 1) << shift), 0)


@helper
def _clear(cells: _Cells, page: int) -> None:
    for channel in range(3):
        store(cells.colors, (page, channel), spread(_NO_COLOR))
    cells.links[page, _NEXT] = cells.links[page, _FILLED] = 0


@helper
def _empty_cells(limit: int, leaders: int) -> _Cells:
    shift = 3 if limit < 200 else 4 if limit < 800 else 5
    count = 1 << 3 * (8 - shift)
    # A leader reaches at most `span` cells along each channel, and only a cell's last page has empty lanes.
    span = min(2 * (int(np.sqrt(limit)) >> shift) + 3, 256 >> shift)
    pages = 2 + count + leaders * span**3 // WIDTH
    colors, links = np.empty((pages, 3, WIDTH), np.float32), np.empty((pages, WIDTH + 2), np.uint32)
    cells = _Cells(shift, np.zeros(count, np.uint32), colors, links)
    _clear(cells, 0)
    return cells


@helper
def _enlist(cells: _Cells, red: int, green: int, blue: int, leader: int, limit: int, used: int) -> int:
    """Append a leader to the cells that it reaches, and return the number of pages then in use."""
    shift, heads, colors, links = cells
    radius = int(np.sqrt(limit))
    for r in range(max(red - radius, 0) >> shift, (min(red + radius, 255) >> shift) + 1):
        for g in range(max(green - radius, 0) >> shift, (min(green + radius, 255) >> shift) + 1):
            for b in range(max(blue - radius, 0) >> shift, (min(blue + radius, 255) >> shift) + 1):
                if _squared(_gap(red, r, shift), _gap(green, g, shift), _gap(blue, b, shift)) >= limit:
                    continue
                page = np.int64(heads[_cell(r, g, b, shift)])
                while links[page, _NEXT]:
                    page = np.int64(links[page, _NEXT])
                if page == 0 or links[page, _FILLED] == WIDTH:
                    if page:
                        links[page, _NEXT] = used
                    else:
                        heads[_cell(r, g, b, shift)] = used
                    _clear(cells, used)
                    page, used = np.int64(used), used + 1
                lane = links[page, _FILLED]
                colors[page, 0, lane], colors[page, 1, lane], colors[page, 2, lane] = red, green, blue
                links[page, lane] = leader
                links[page, _FILLED] += 1
    return used


@helper
def _look_up(cells: _Cells, red: int, green: int, blue: int, limit: int) -> tuple[int, Lanes]:
    """One pixel's earliest leader or _UNMATCHED, and lanes that hold its squared distance to it."""
    shift, heads, colors, links = cells
    page = heads[_cell(red >> shift, green >> shift, blue >> shift, shift)]
    leader, distance = _UNMATCHED, spread(0.0)
    while page and leader == _UNMATCHED:
        r, g, b = load(colors, (page, 0)), load(colors, (page, 1)), load(colors, (page, 2))
        distance = _squared(r - red, g - green, b - blue)
        lane = first_true(distance < limit)
        if lane < WIDTH:
            leader = int(links[page, lane])
        page = links[page, _NEXT]
    return leader, where(distance < limit, distance, 0.0)


@helper
def _compare_all(block: Singles3, few: Singles2, leaders: int, limit: int, matches: Singles2) -> Lanes:
    """Write each pixel's earliest leader or _UNMATCHED, and return the largest squared distances to them.

    `block` is (3, rows, lanes) and `matches` is (rows, lanes). `few` is (4, _FEW): colours, then numbers.
    """
    farthest = spread(0.0)
    for row in range(len(matches)):
        red, green, blue = load(block, (0, row)), load(block, (1, row)), load(block, (2, row))
        match, reach = spread(_UNMATCHED), spread(0.0)
        for back in range(leaders):
            leader = np.uint64(leaders - 1 - back)
            distance = _squared(red - few[0, leader], green - few[1, leader], blue - few[2, leader])
            match = where(distance < limit, few[3, leader], match)
            reach = where(distance < limit, distance, reach)
        store(matches, (row,), match)
        farthest = greater(farthest, reach)
    return farthest


@helper
def _rename(matches: Singles1, renamed: Shorts2, numbers: Shorts1, start: int) -> int:
    """Give pixels their new units, up to the first that has no leader or no new unit yet. Return that one."""
    for pixel in range(start, _BLOCK):
        at = np.uint64(pixel)
        old, leader = numbers[at], np.int32(matches[at])
        if old:
            new = renamed[np.uint32(leader), old] if leader >= 0 else 0
            if new == 0:
                return pixel
            numbers[at] = new
    return _BLOCK


@rare_kernel
def scan(rgb: Bytes1, limit: int, units: int, most: int, index: Out[Shorts1]) -> tuple[Ints2, int]:
    """Cut the pixels' present units along the borders of the JND bins.

    `rgb` is (3n,). `index` is (n,): the unit of each pixel from 1 to `units`, or 0 to pass it over. In
    raster order, a pixel joins the earliest leader at a squared distance under `limit`, or becomes one. That
    equals the paper's repeated passes. Pixels that share both unit and leader form a new unit, whose number
    replaces the old one in `index`.

    Returns the old unit and the leader of each new unit, (new units, 2) and from 0, and a bound on the
    squared distance from a pixel to its leader. The scan gives up, with a bound of -1, above `most` units.
    """
    most = min(most, len(index))
    # No two leaders fit in a cube whose diagonal is the threshold.
    possible = min(most + 1, (int(256 / np.sqrt(limit / 3)) + 1) ** 3)
    cells = _empty_cells(limit, possible)
    renamed, origins = np.empty((possible, units + 1), np.uint16), np.empty((most, 2), np.int64)
    few, block = np.empty((4, _FEW), np.float32), np.empty((3, _BLOCK // WIDTH, WIDTH), np.float32)
    matches = np.empty((_BLOCK // WIDTH, WIDTH), np.float32)
    planes, flat_matches = block.reshape(3, _BLOCK), matches.reshape(_BLOCK)
    leaders, found, used, farthest = 0, 0, 1, spread(0.0)

    for start in range(0, len(index), _BLOCK):
        values, numbers = rgb[3 * start : 3 * (start + _BLOCK)], index[start : start + _BLOCK]
        compared = leaders <= _FEW and len(numbers) == _BLOCK
        if compared:
            for pixel in range(_BLOCK):
                hidden = np.float32(_NO_COLOR if numbers[pixel] == 0 else 0)
                for channel in range(3):
                    planes[channel, pixel] = np.float32(values[3 * pixel + channel]) + hidden
            farthest = greater(farthest, _compare_all(block, few, leaders, limit, matches))

        pixel = _rename(flat_matches, renamed, numbers, 0) if compared else 0
        while pixel < len(numbers):
            old = numbers[pixel]
            if old:
                red, green, blue = color_at(values, pixel)
                leader, distance = _look_up(cells, red, green, blue, limit)
                farthest = greater(farthest, distance)
                if leader == _UNMATCHED:
                    leader, leaders = leaders, leaders + 1
                    used = _enlist(cells, red, green, blue, leader, limit, used)
                    for unit in range(units + 1):
                        renamed[leader, unit] = 0
                    if leader < _FEW:
                        for field, value in enumerate((red, green, blue, leader)):
                            few[field, leader] = value
                if renamed[leader, old] == 0:
                    if found == most:
                        return origins[:0], -1
                    origins[found, 0], origins[found, 1] = old - 1, leader
                    found += 1
                    renamed[leader, old] = found
                numbers[pixel] = renamed[leader, old]
            pixel = _rename(flat_matches, renamed, numbers, pixel + 1) if compared else pixel + 1

    store(matches, (0,), farthest)
    bound = 0
    for lane in range(WIDTH):
        bound = max(bound, int(matches[0, lane]))
    return origins[:found], bound
