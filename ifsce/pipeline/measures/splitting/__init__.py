"""Parting objects that touch.

Where two round things meet, the outline has a *notch* on either side. So a piece is parted only between two
notches: at a neck between two bulges or, for things that lie side by side, where a cut leaves ellipses. A rod
or a worm has no such pair. No size is assumed, but a notch needs some pixels.

A hole may be a gap in a heap, which parts objects, or a speck in one object, which must not. So a piece is
parted again with its holes filled if its rim is smooth where the parts meet, or if they are unlikely objects.
"""

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.measures.splitting.cuts import cut_parts
from ifsce.pipeline.measures.splitting.necks import part_at_necks
from ifsce.pipeline.measures.splitting.shapes import ELLIPSE, ROUND, holds, misfit, notch, sum_shapes
from ifsce.pipeline.regions.graph import Ids2

_MOST_CUT = 0.6  # the share of a likely object's outline that may lie against other parts
_STRAIGHT = 0.54  # a `notch` of less than this is none at all
_SCALLOPED = 0.8  # the share of the places where a heap's parts meet on its rim that have one
_LIKELY_HEAP = 0.5  # the share of a piece in likely objects, from which its holes are taken for gaps


def split_pieces(ids: Ids2, image: Ints1 | None = None) -> Ids2:
    """Number the parts from 1. A piece's depend only on its shape, and on where it meets the image's edge.

    If `ids` are a window, `image` is the whole as a Frame, counted from the window's corner.
    """
    from scipy.ndimage import find_objects, label

    image = np.array((0, 0, *ids.shape) if image is None else image, np.int64)
    parts, likely = _parted(ids, image)
    areas = likely[:, 1].copy()
    count, boxes = int(parts.max()), find_objects(ids)
    owners = np.zeros(count + 1, np.int32)
    owners[parts] = ids
    in_likely, in_all = (np.bincount(owners, pixels) for pixels in likely.T)
    for piece in np.flatnonzero(np.bincount(owners) > 1).tolist():
        box = boxes[piece - 1]
        assert box
        own = ids[box] == piece
        outside = label(np.pad(~own, 1, constant_values=True))[0]
        if outside.max() == 1:
            continue
        filled, share = (outside != 1)[1:-1, 1:-1].astype(np.int32), in_likely[piece] / in_all[piece]
        is_smooth = _notched_share(filled, parts[box] * own, areas) < _SCALLOPED
        if is_smooth or share < _LIKELY_HEAP:
            others, fit = _parted(filled, image - np.tile([box[0].start, box[1].start], 2))
            if is_smooth or fit[:, 0].sum() / fit[:, 1].sum() > share:
                parts[box][own] = others[own] + count
                count += len(fit)
    is_used = np.zeros(count + 1, bool)
    is_used[0] = is_used[parts] = True
    return np.asarray((np.cumsum(is_used, dtype=np.int32) - 1)[parts])


def _parted(ids: Ids2, image: Ints1) -> tuple[Ids2, Doubles2]:
    """The parts and, by number, each one's pixels if it is a likely object, and its pixels in any case."""
    parts, radii = part_at_necks(ids, image)
    cut_parts(ids, parts, radii)
    return parts, _judge(ids, parts, sum_shapes(parts, int(parts.max())))


@rare_kernel
def _judge(ids: Ids2, parts: Ids2, sums: Doubles2) -> Doubles2:
    sides, pixels = np.zeros((len(sums), 2)), np.zeros((len(sums), 2))  # sides that are free, and cut
    for row in range(len(parts)):
        for column in range(parts.shape[1]):
            part = parts[row, column]
            for near in range(1, 9 if part else 0, 2):
                r, c = row + near // 3 - 1, column + near % 3 - 1
                if not holds(parts, part, r, c):
                    sides[part, int(holds(ids, ids[row, column], r, c))] += 1
    for part in range(1, len(sums)):
        is_free = sides[part, 1] <= _MOST_CUT * (sides[part, 0] + sides[part, 1])
        pixels[part, 1] = sums[part, 0]
        pixels[part, 0] = sums[part, 0] * (misfit(sums[part]) < (ELLIPSE if is_free else ROUND))
    return pixels


@rare_kernel
def _notched_share(filled: Ids2, parts: Ids2, areas: Doubles1) -> float:
    """Of the pixels on a filled piece's rim where two of its parts meet, the share that are in a notch."""
    total, count, everywhere = 0.0, 0, np.array([-1, -1, 1, 1]) * 2**30
    for row in range(len(parts)):
        for column in range(parts.shape[1]):
            part, other, dr, dc = parts[row, column], 0, 0, 0
            for near in range(9 if part else 0):
                r, c = row + near // 3 - 1, column + near % 3 - 1
                if holds(filled, 1, r, c):
                    other = parts[r, c] if parts[r, c] and parts[r, c] != part else other
                elif near % 2:
                    dr, dc = r - row, c - column
            if other and (dr or dc):
                radius = (areas[part] * areas[other]) ** 0.25 / np.sqrt(np.pi)
                total += notch(filled, everywhere, row, column, dr / 2, dc / 2, radius) >= _STRAIGHT
                count += 1
    return total / max(count, 1)
