"""The exact outlines of a mask's pixels, as polygons that are valid by the OGC's rules.

A corner of an outline ends one horizontal and one vertical edge. So the corners, sorted by row, pair off into
the horizontal edges, and sorted by column into the vertical ones. Following those pairs gives the rings.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

Numbers = NDArray[np.intp]


class Outlines(NamedTuple):
    """A polygon for each 4-connected piece: its outer ring, and then its holes.

    Outer rings have a positive signed area in x and y, and holes a negative one.
    """

    corners: Numbers  # (n, 2): x and y, ring after ring; a ring's first corner is not repeated
    rings: Numbers  # where each ring starts among the corners, and then n
    polygons: Numbers  # where each polygon starts among the rings, and then their number


def outlines(inside: NDArray[np.bool_]) -> Outlines:
    """Of (rows, columns) pixels, of which at least one is inside."""
    padded = np.pad(inside, 1)
    pieces = ndimage.label(padded)[0]
    y, x, goes_down = _corners(padded, pieces)
    # Edge e joins corners 2e and 2e + 1. It runs to the right if the inside is below it.
    below, above = pieces[y[::2] + 1, x[::2] + 1], pieces[y[::2], x[::2] + 1]
    starts = np.arange(0, len(x), 2) + (below == 0)
    by_column = np.lexsort((goes_down, y, x))
    partner = np.empty_like(by_column)
    partner[by_column[::2]], partner[by_column[1::2]] = by_column[1::2], by_column[::2]
    following = partner[starts ^ 1] // 2

    ring = connected_components(_graph(following), directed=False)[1]
    # A ring's first edge is at its top, so a piece's outer ring comes before its holes.
    heads = np.sort(np.unique(ring, return_index=True)[1])
    heads = heads[np.argsort((below + above)[heads], kind="stable")]
    order = _in_order(following, heads)
    corners = np.column_stack([starts[order], starts[order] ^ 1]).ravel()
    rings = np.append(0, 2 * np.bincount(ring)[ring[heads]].cumsum())
    return Outlines(
        np.column_stack([x[corners], y[corners]]), rings, np.append(np.flatnonzero(below[heads]), len(heads))
    )


def _corners(padded: NDArray[np.bool_], pieces: NDArray[Any]) -> tuple[Numbers, Numbers, NDArray[np.bool_]]:
    """Their rows and columns, by row; and at a point with two, whether this one's vertical edge goes down.

    There are two where pixels meet only at a point. The first ends the edge that comes from the left. The
    outline goes round each pixel if they are of two pieces, and else round each gap, lest it touch itself.
    """
    across = padded[:, :-1] ^ padded[:, 1:]
    is_crossing = across[:-1] & across[1:] & (padded[:-1, :-1] ^ padded[1:, :-1])
    y, x = np.divmod(np.flatnonzero((across[:-1] ^ across[1:]) | is_crossing), across.shape[1])
    counts = 1 + is_crossing[y, x]
    is_falling = padded[y, x]  # the two that are inside are at the top left and the bottom right
    is_one_piece = pieces[y, x + ~is_falling] == pieces[y + 1, x + is_falling]
    goes_down = (is_falling == is_one_piece).repeat(counts)
    goes_down[counts.cumsum()[counts == 2] - 1] ^= True
    return y.repeat(counts), x.repeat(counts), goes_down


def _graph(following: Numbers) -> Any:
    count = len(following)
    return csr_array((np.ones(count), following, np.arange(count + 1)), (count, count))


def _in_order(following: Numbers, heads: Numbers) -> Numbers:
    """The edges of every ring in turn. Each ring's last edge is led to the next ring, to make one path."""
    detour = np.arange(len(following))
    detour[heads] = np.roll(heads, -1)
    return np.asarray(breadth_first_order(_graph(detour[following]), int(heads[0]), True, False), np.intp)
