"""The objects of an image that is taken a tile at a time. They are just those of the whole image.

1. Each tile measures the pieces that lie wholly in it, and keeps the sums of the others.
2. Those sums are joined across the seams.
3. Parting needs a piece's pixels, so joined pieces are then read again, a group of neighbours at a time.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.compiled.arrays import Bytes3, Ints1, Ints2
from ifsce.pipeline.measures.frames import Frame, by_tile
from ifsce.pipeline.measures.pieces import MARGIN, Pieces, number_pieces, sum_pieces
from ifsce.pipeline.measures.seams import Crossing, part_at_seams
from ifsce.pipeline.measures.splitting import split_pieces

LARGEST_PARTED = 100_000_000  # pixels in the frame around a piece
_GROUP_SIDE = 2048


def tile_pieces(
    labels: NDArray[Any], classes: Sequence[int], split: bool, image: Frame, tile: Frame, rgb: Bytes3 | None
) -> tuple[Pieces, Crossing]:
    """Those that lie wholly in a tile, and the others. `labels` cover it and its MARGIN."""
    window = tile.grown(MARGIN, image)
    ids = number_pieces(labels, classes)
    whole, crossing = part_at_seams(sum_pieces(ids, labels, window, tile, rgb), ids, window, tile)
    if split:
        whole = _parted(ids, whole.first, labels, image, window, tile, rgb)
    return whole, crossing


def groups_to_part(boxes: Ints2) -> list[Ints1]:
    """The indices of (n, 4) frames, in groups that can be read at once. The very largest are in none."""
    sides = boxes[:, 2:] - boxes[:, :2]
    small = np.flatnonzero(sides.max(axis=1) <= _GROUP_SIDE)
    large = np.flatnonzero((sides.max(axis=1) > _GROUP_SIDE) & (sides.prod(axis=1) <= LARGEST_PARTED))
    return [*(small[group] for group in by_tile(boxes[small, :2], _GROUP_SIDE)), *large[:, None]]


def parted(
    labels: NDArray[Any], classes: Sequence[int], firsts: Ints2, image: Frame, window: Frame, rgb: Bytes3
) -> Pieces:
    """The parts of the pieces that have these first pixels, and lie within the window."""
    return _parted(number_pieces(labels, classes), firsts, labels, image, window, window, rgb)


def _parted(
    ids: NDArray[np.int32],
    firsts: Ints2,
    labels: NDArray[Any],
    image: Frame,
    window: Frame,
    frame: Frame,
    rgb: Bytes3 | None,
) -> Pieces:
    kept = np.zeros(ids.max() + 1, np.int32)
    chosen = ids[*(firsts - window[:2]).T]
    kept[chosen] = chosen
    edges = np.subtract(image, window[:2] * 2)
    return sum_pieces(split_pieces(kept[ids], edges), labels, window, frame, rgb)
