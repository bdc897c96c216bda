"""Joining the pieces that cross the seams between tiles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Ints2
from ifsce.pipeline.measures.frames import Frame
from ifsce.pipeline.measures.pieces import Pieces
from ifsce.pipeline.regions.graph import Ids2


class Crossing(NamedTuple):
    """The parts, within one tile, of pieces that go on in others."""

    pieces: Pieces
    links: Ints2  # (piece, pixel), for their pixels on either side of a seam; a pixel is row << 32 | column


def part_at_seams(pieces: Pieces, ids: Ids2, window: Frame, tile: Frame) -> tuple[Pieces, Crossing]:
    """Those that lie wholly in the tile, and the others. The first three arguments are as in `sum_pieces`."""
    ring, inner = tile.grown(1, window), tile.grown(-1, window)
    near = np.zeros(ids.shape, bool)
    near[ring.within(window)] = True
    near[inner.within(window)] = False
    rows, columns = np.nonzero(near)
    piece = ids[rows, columns] - 1
    rows, columns = rows + window.top, columns + window.left
    is_beyond = (rows < tile.top) | (rows >= tile.bottom) | (columns < tile.left) | (columns >= tile.right)
    crosses = np.zeros(len(pieces) + 1, bool)  # the last is for piece -1, which is none
    crosses[piece[is_beyond]] = True
    crosses &= np.append(pieces.pixels > 0, False)
    links = np.column_stack([(np.cumsum(crosses) - 1)[piece], rows << 32 | columns])[crosses[piece]]
    return pieces.take(~crosses[:-1] & (pieces.pixels > 0)), Crossing(pieces.take(crosses[:-1]), links)


def across_seams(tiles: Sequence[Crossing]) -> Pieces:
    """Whole pieces. Parts that share a pixel are one."""
    from scipy.sparse import coo_array, csgraph

    parts = Pieces.join([tile.pieces for tile in tiles])
    before = np.cumsum([0, *(len(tile.pieces) for tile in tiles)])
    links = np.concatenate(
        [np.add(tile.links, (start, 0)) for tile, start in zip(tiles, before, strict=False)]
    )
    part, pixel = links[np.argsort(links[:, 1])].T
    shared = pixel[1:] == pixel[:-1]
    graph = coo_array((np.ones(shared.sum()), (part[:-1][shared], part[1:][shared])), (len(parts),) * 2)
    return parts.merged(csgraph.connected_components(graph, directed=False)[1].astype(np.int64))
