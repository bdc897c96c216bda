"""What the networks are told about each border. Every feature is positive, and they take its logarithm."""

import numpy as np

from ifsce.pipeline.compiled import simd
from ifsce.pipeline.compiled.arrays import Ints2, Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import kernel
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
_HISTOGRAMS = slice(cues.COLORS.start, cues.SPREAD_TEXTONS.stop)
_SIDES, _SCALES = ("smaller", "larger"), (1, 2, 4, 8)
_COMPARED = ("colours", "textons", "lightness step", "chroma step", "strength")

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
_FLOORS = np.array(list(FLOORS.values()), np.float32)[:, None]


def features(graph: cues.Graph, copies: int = 1) -> Singles2:
    """(features, borders), as named in FLOORS. Sizes are relative to one of the picture's `copies`."""
    inside, count = graph.inside, len(graph.inside)
    area, frame = inside[:, cues.AREA], inside[:, cues.FRAME]
    turned = area.take(graph.pairs[:, 0]) > area.take(graph.pairs[:, 1])
    pairs = np.where(turned[:, None], graph.pairs[:, ::-1], graph.pairs)
    sides = pairs.T.astype(np.intp)

    # Two more rows stand for the whole picture, and for what touches its frame.
    means = np.empty((count + 2, inside.shape[1]), np.float32)
    np.divide(inside, area[:, None], out=means[:count])
    weights = np.stack([area, frame + np.float32(1e-6)])
    means[count:] = np.einsum("wn,nc->wc", weights / weights.sum(axis=1, keepdims=True), means[:count])
    np.sqrt(means[:, _HISTOGRAMS], out=means[:, _HISTOGRAMS])  # for Hellinger's distance
    blocks = means.reshape(count + 2, -1, simd.WIDTH)
    gaps = _gaps(blocks, pairs, _BLOCKS)
    wholes = np.empty((count, 2, 2), np.int32)
    wholes[..., 0], wholes[..., 1] = np.arange(count)[:, None], (count, count + 1)
    rarity = _gaps(blocks, wholes.reshape(-1, 2), _BLOCKS[:2]).reshape(2, count, 2)

    color = means[:count, cues.COLOR].T
    color = np.concatenate([color, color[1:] * (50 / (color[0] + 10))])
    shift = np.square(color.take(sides[0], axis=1) - color.take(sides[1], axis=1))

    length = graph.borders[:, cues.LENGTH].copy()
    along = np.divide(graph.borders.T, length, order="C")
    np.square(along[cues.SIGNED], out=along[cues.SIGNED])
    step, contrast = along[cues.STEP].reshape(4, 3, -1), along[cues.CONTRAST].reshape(4, 3, -1)
    chroma_step, strength = step[:, 1] + step[:, 2], along[cues.STRENGTH]

    compared = np.sqrt(np.concatenate([gaps[:2], step[1:2, 0], chroma_step[1:2], strength[2:]]))
    totals, least, inner = _around(compared, length, pairs, count)
    totals, inner, frames = totals.take(sides, axis=1), inner.take(sides), frame.take(sides)
    outer = np.maximum(inner[0] + inner[1] - 2 * length, 1)
    perimeters, whole = inner + frames, area.sum() / np.float32(copies)
    side = np.sqrt(whole)

    rows = np.concatenate(
        [
            gaps,
            shift[:1],
            shift[1::2] + shift[2::2],
            step[:, 0],
            chroma_step,
            along[cues.TEXTURE_STEP].reshape(2, 5, -1).sum(axis=1),
            contrast[:, 0],
            contrast[:, 1] + contrast[:, 2],
            along[:1] + along[1:2],
            strength,
            np.maximum(totals[:, 0] + totals[:, 1] - 2 * compared * length, 0) / outer,
            totals[:, 0] / inner[0],
            least.take(sides, axis=1).reshape(-1, len(pairs)),
            rarity.take(sides, axis=1).transpose(0, 1, 3, 2).reshape(-1, len(pairs)),
            area.take(sides) / whole,
            perimeters / side,
            (outer + frames[:1] + frames[1:]) / side,
            frames / perimeters,
            length[None] / side,
            np.broadcast_to(np.array([[count / copies], [side]], np.float32), (2, len(pairs))),
        ]
    )
    rows += _FLOORS
    return rows


@kernel
def _gaps(means: Singles3, pairs: Ids2, spans: Ints2) -> Singles2:
    """(spans, pairs): squared distances within each span of blocks."""
    gaps, spare = np.empty((len(spans), len(pairs)), np.float32), np.empty((1, simd.WIDTH), np.float32)
    for pair in range(len(pairs)):
        one, other = np.uint32(pairs[pair, 0]), np.uint32(pairs[pair, 1])
        for span in range(len(spans)):
            squares = simd.spread(0.0)
            for block in range(spans[span, 0], spans[span, 1]):
                gap = simd.load(means, (one, block)) - simd.load(means, (other, block))
                squares += gap * gap
            gaps[span, pair] = simd.lane_sum(squares, spare)
    return gaps


@kernel
def _around(
    values: Singles2, lengths: Singles1, pairs: Ids2, count: int
) -> tuple[Singles2, Singles2, Singles1]:
    """For each region: the sums of values along its borders, their least, and the length of those borders."""
    totals, least = np.zeros((len(values), count), np.float32), np.empty((len(values), count), np.float32)
    perimeters = np.zeros(count, np.float32)
    for pair in range(len(pairs)):
        for side in range(2):
            node = np.uint32(pairs[pair, side])
            for row in range(len(values)):
                value = values[row, pair]
                totals[row, node] += value * lengths[pair]
                least[row, node] = min(least[row, node], value) if perimeters[node] else value
            perimeters[node] += lengths[pair]
    return totals, least, perimeters
