"""What the networks are told about each border. Every feature is positive, and they take its logarithm."""

from typing import Any

import numpy as np

from ifsce.pipeline.compiled import simd
from ifsce.pipeline.compiled.arrays import Out, Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import helper, kernel
from ifsce.pipeline.regions import cues
from ifsce.pipeline.regions.graph import Ids2

_GAPS = {
    "colours": cues.COLORS,
    "textons": cues.TEXTONS,
    "energies": cues.ENERGIES,
    "spread colours": cues.SPREAD_COLORS,
    "spread textons": cues.SPREAD_TEXTONS,
    "near waves": cues.NEAR_WAVES,
    "far waves": cues.FAR_WAVES,
}
_BLOCKS = np.array([(span.start // simd.WIDTH, -(-span.stop // simd.WIDTH)) for span in _GAPS.values()])
# Kernels take no slices as constants.
_FIRST_HISTOGRAM, _PAST_HISTOGRAMS = cues.COLORS.start, cues.SPREAD_TEXTONS.stop
_NORMAL, _STEP, _TEXTURE_STEP, _CONTRAST, _STRENGTH = (
    span.start for span in (cues.NORMAL, cues.STEP, cues.TEXTURE_STEP, cues.CONTRAST, cues.STRENGTH)
)
# Where no region touches the frame, all stand in for it alike.
_ANY_FRAME = 1e-6
_SIDES, _SCALES = ("smaller", "larger"), (1, 2, 4, 8)
# These features are also taken along all the borders of a region.
_COMPARED = {
    "colours": "gap in colours",
    "textons": "gap in textons",
    "lightness step": "lightness step at 2",
    "chroma step": "chroma step at 2",
    "strength": "strength by probability",
}

# In the order of the rows. Each name has the floor that is added before the logarithm, to drown noise.
FLOORS = {
    **{f"gap in {name}": 0.002 for name in _GAPS},
    **{f"gap in {name}": 0.3 for name in ("lightness", "chroma", "chromaticity")},
    **{f"{name} step at {scale}": 0.02 for name in ("lightness", "chroma") for scale in _SCALES},
    **{f"texture step at {scale}": 0.005 for scale in _SCALES[2:]},
    **{f"{name} contrast at {scale}": 0.2 for name in ("lightness", "chroma") for scale in _SCALES},
    "straightness": 0.02,
    **{f"strength by {name}": 0.001 for name in ("weakest parts", "typical parts", "probability")},
    **{f"{name} around the union": 0.01 for name in _COMPARED},
    **{f"{name} around the smaller": 0.01 for name in _COMPARED},
    **{f"least {name} around the {side}": 0.01 for name in _COMPARED for side in _SIDES},
    **{
        f"{name} of the {side} against the {whole}": 0.03
        for name in ("colours", "textons")
        for side in _SIDES
        for whole in ("picture", "frame")
    },
    **{f"area of the {side}": 1e-5 for side in _SIDES},
    **{f"perimeter of the {side}": 1e-3 for side in (*_SIDES, "union")},
    **{f"frame share of the {side}": 0.05 for side in _SIDES},
    "length": 1e-3,
    "regions": 0.0,
    "side of the picture": 16.0,
}
_FLOORS = np.array(list(FLOORS.values()), np.float32)
_OWN = list(FLOORS).index("colours around the union")
"""So many features come from a border and its two regions alone."""
_COMPARED_ROWS = np.array([list(FLOORS).index(name) for name in _COMPARED.values()])


def features(graph: cues.Graph, copies: int = 1) -> Singles2:
    """(features, borders), as named in FLOORS. Sizes are relative to one of the picture's `copies`."""
    rows, means = np.empty((len(graph.pairs), len(FLOORS)), np.float32), _means(graph.inside)
    _own(means, graph.pairs, graph.borders, rows)
    _in_context(graph.inside, means, graph.pairs, graph.borders, copies, rows)
    return rows.T


@kernel
def _means(inside: Singles2) -> Singles3:
    """(regions + 2, blocks, lanes). The last two stand for the whole picture, and for what touches its frame.

    Histograms are replaced by their roots, for Hellinger's distance.
    """
    count, columns = inside.shape
    blocks, whole, rim = np.zeros((count + 2, columns // simd.WIDTH, simd.WIDTH), np.float32), 0.0, 0.0
    means = blocks.reshape(count + 2, columns)
    for region in range(count):
        whole, rim = whole + inside[region, cues.AREA], rim + inside[region, cues.FRAME] + _ANY_FRAME
    for region in range(count):
        area = inside[region, cues.AREA]
        of_whole, of_rim = (
            np.float32(area / whole),
            np.float32((inside[region, cues.FRAME] + _ANY_FRAME) / rim),
        )
        for column in range(columns):
            means[region, column] = inside[region, column] / area
        for block in range(blocks.shape[1]):
            mean = simd.load(blocks, (region, block))
            simd.store(blocks, (count, block), simd.load(blocks, (count, block)) + mean * of_whole)
            simd.store(blocks, (count + 1, block), simd.load(blocks, (count + 1, block)) + mean * of_rim)
    for region in range(count + 2):
        for column in range(_FIRST_HISTOGRAM, _PAST_HISTOGRAMS):
            means[region, column] = np.sqrt(means[region, column])
    return blocks


@helper
def _gap(means: Singles3, one: Any, other: Any, span: int, spare: Singles2) -> Any:
    """The squared distance between two regions, in one of _GAPS."""
    squares = simd.spread(0.0)
    for block in range(_BLOCKS[span, 0], _BLOCKS[span, 1]):
        gap = simd.load(means, (one, block)) - simd.load(means, (other, block))
        squares += gap * gap
    return simd.lane_sum(squares, spare)


@helper
def _put(rows: Singles2, pair: int, at: int, value: Any) -> int:
    """Write a border's feature, and return the place of its next."""
    rows[pair, np.uint64(at)] = value
    return at + 1


@helper
def _squares(values: Singles1, first: int, count: int) -> Any:
    total = np.float32(0)
    for place in range(first, first + count):
        total += values[place] * values[place]
    return total


@kernel
def _own(means: Singles3, pairs: Ids2, borders: Singles2, rows: Out[Singles2]) -> None:
    """The first _OWN features, with no floors yet."""
    spare, along, f = (
        np.empty((1, simd.WIDTH), np.float32),
        np.empty(borders.shape[1], np.float32),
        np.float32,
    )
    shift = np.empty(5, np.float32)
    for pair in range(len(pairs)):
        one, other, at = np.uint32(pairs[pair, 0]), np.uint32(pairs[pair, 1]), 0
        for span in range(len(_BLOCKS)):
            at = _put(rows, pair, at, _gap(means, one, other, span, spare))
        # Lightness, two chromas, and two chromaticities. The colour comes first in `inside`.
        ours, theirs = f(50) / (means[one, 0, 0] + f(10)), f(50) / (means[other, 0, 0] + f(10))
        for axis in range(3):
            shift[axis] = means[one, 0, axis] - means[other, 0, axis]
        for axis in range(1, 3):
            shift[2 + axis] = means[one, 0, axis] * ours - means[other, 0, axis] * theirs
        for first, count in (0, 1), (1, 2), (3, 2):
            at = _put(rows, pair, at, _squares(shift, first, count))

        length = borders[pair, cues.LENGTH]
        for column in range(len(along)):
            along[column] = borders[pair, column] / length
        for scale in range(4):
            at = _put(rows, pair, at, _squares(along, _STEP + 3 * scale, 1))
        for scale in range(4):
            at = _put(rows, pair, at, _squares(along, _STEP + 3 * scale + 1, 2))
        for scale in range(2):
            at = _put(rows, pair, at, _squares(along, _TEXTURE_STEP + 5 * scale, 5))
        for scale in range(4):
            at = _put(rows, pair, at, along[_CONTRAST + 3 * scale])
        for scale in range(4):
            at = _put(rows, pair, at, along[_CONTRAST + 3 * scale + 1] + along[_CONTRAST + 3 * scale + 2])
        at = _put(rows, pair, at, _squares(along, _NORMAL, 2))
        for kind in range(3):
            at = _put(rows, pair, at, along[_STRENGTH + kind])


@kernel
def _in_context(
    inside: Singles2, means: Singles3, pairs: Ids2, borders: Singles2, copies: int, rows: Out[Singles2]
) -> None:
    """The features that follow those, and then the floors of all."""
    count, kinds, f = len(inside), len(_COMPARED_ROWS), np.float32
    # Along each region's borders: the sums of what is compared, its least, and their length.
    totals, least = np.zeros((count, kinds), np.float32), np.empty((count, kinds), np.float32)
    inner, compared = np.zeros(count, np.float32), np.empty((len(pairs), kinds), np.float32)
    rarity, spare, area = np.empty((count, 2, 2), np.float32), np.empty((1, simd.WIDTH), np.float32), 0.0
    for region in range(count):
        area += inside[region, cues.AREA]
        for kind in range(kinds):
            least[region, kind] = np.inf
        for span in range(2):
            for against in range(2):
                rarity[region, span, against] = _gap(means, region, count + against, span, spare)
    for pair in range(len(pairs)):
        length = borders[pair, cues.LENGTH]
        for kind in range(kinds):
            compared[pair, kind] = np.sqrt(rows[pair, np.uint64(_COMPARED_ROWS[kind])])
        for end in range(2):
            own = np.uint32(pairs[pair, end])
            inner[own] += length
            for kind in range(kinds):
                totals[own, kind] += compared[pair, kind] * length
                least[own, kind] = min(least[own, kind], compared[pair, kind])

    whole = f(area / copies)
    side = np.sqrt(whole)
    for pair in range(len(pairs)):
        turned = int(inside[pairs[pair, 0], cues.AREA] > inside[pairs[pair, 1], cues.AREA])
        small, large = both = np.uint32(pairs[pair, turned]), np.uint32(pairs[pair, 1 - turned])
        length, at = borders[pair, cues.LENGTH], _OWN
        outer = max(inner[small] + inner[large] - f(2) * length, f(1))
        for kind in range(kinds):
            around = totals[small, kind] + totals[large, kind] - f(2) * compared[pair, kind] * length
            at = _put(rows, pair, at, max(around, f(0)) / outer)
        for kind in range(kinds):
            at = _put(rows, pair, at, totals[small, kind] / inner[small])
        for kind in range(kinds):
            for end in range(2):
                at = _put(rows, pair, at, least[both[end], kind])
        for span in range(2):
            for end in range(2):
                for against in range(2):
                    at = _put(rows, pair, at, rarity[both[end], span, against])
        frames = inside[small, cues.FRAME], inside[large, cues.FRAME]
        perimeters = inner[small] + frames[0], inner[large] + frames[1]
        sizes = (
            inside[small, cues.AREA] / whole,
            inside[large, cues.AREA] / whole,
            perimeters[0] / side,
            perimeters[1] / side,
            (outer + frames[0] + frames[1]) / side,
            frames[0] / perimeters[0],
            frames[1] / perimeters[1],
            length / side,
            f(count / copies),
            side,
        )
        for each in range(len(sizes)):
            at = _put(rows, pair, at, sizes[each])
        for each in range(len(_FLOORS)):
            rows[pair, each] += _FLOORS[each]
