"""Cues from the whole picture: what spreads between superpixels when strong borders hold it back."""

import numpy as np

from ifsce.pipeline.compiled import simd
from ifsce.pipeline.compiled.arrays import Singles1, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.regions import cues
from ifsce.pipeline.regions.graph import Ids2

# Cycles are in radians per side of the picture, down and across.
_WAVES = 5 * np.array([[1, 0, 1, 1, 2, 0, 0.5, 0], [0, 1, 1, -1, 0, 2, 0, 0.5]])
_NEAR_STEPS, _FAR_STEPS = 8, 48


def diffuse(graph: cues.Graph, odds: Singles1) -> None:
    """Record the odds of each border between superpixels, and the cues that follow from them.

    Plane waves lose all but the slowest modes of the graph's random walk, so distances between them are
    those of a spectral embedding, at no eigensolver's cost.
    """
    inside, length = graph.inside, graph.borders[:, cues.LENGTH]
    root = np.sqrt(odds)
    graph.borders[:, cues.STRENGTH] = (np.stack([1 / root, np.sqrt(root), odds / (1 + odds)]) * length).T

    area = inside[:, cues.AREA, None]
    flows = (length / (1 + 20 * odds * odds)).astype(np.float32)
    inertia = (np.sqrt(area[:, 0]) / 10).astype(np.float32)

    def spread(values: Singles2, steps: int) -> Singles2:
        blocks = values.reshape(len(values), -1, simd.WIDTH)
        return _walk(blocks, inertia, graph.pairs, flows, steps).reshape(values.shape)

    scale = area * np.sqrt(area.sum(dtype=float))
    phases = (inside[:, cues.ROW, None] * _WAVES[0] + inside[:, cues.COLUMN, None] * _WAVES[1]) / scale
    start = [inside[:, cues.COLORS] / area, inside[:, cues.TEXTONS] / area, np.sin(phases), np.cos(phases)]
    near = spread(np.hstack(start, dtype=np.float32), _NEAR_STEPS)
    inside[:, cues.SPREAD_COLORS.start : cues.NEAR_WAVES.stop] = near * area
    inside[:, cues.FAR_WAVES] = spread(near[:, -simd.WIDTH :].copy(), _FAR_STEPS) * area


@kernel
def _walk(start: Singles3, inertia: Singles1, pairs: Ids2, flows: Singles1, steps: int) -> Singles3:
    """Again and again, give each node the weighted mean of its own values and its neighbours'."""
    count, blocks, _ = start.shape
    values, totals = np.empty(start.shape, np.float32), np.empty(start.shape, np.float32)
    degrees = np.zeros(count, np.float32)
    for pair in range(len(pairs)):
        degrees[pairs[pair, 0]] += flows[pair]
        degrees[pairs[pair, 1]] += flows[pair]
    for block in range(blocks):
        for node in range(count):
            simd.store(
                totals, (node, block), simd.load(start, (node, block)) * (degrees[node] + inertia[node])
            )
        for step in range(steps + 1):
            for node in range(count):
                mean = simd.load(totals, (node, block)) * (np.float32(1) / (degrees[node] + inertia[node]))
                # Values that fade away would become subnormal, which is slow.
                mean = mean + 1.0 - 1.0
                simd.store(values, (node, block), mean)
                simd.store(totals, (node, block), mean * inertia[node])
            for pair in range(len(pairs) * (step < steps)):
                one, other = (np.uint32(pairs[pair, 0]), block), (np.uint32(pairs[pair, 1]), block)
                simd.store(totals, one, simd.load(totals, one) + simd.load(values, other) * flows[pair])
                simd.store(totals, other, simd.load(totals, other) + simd.load(values, one) * flows[pair])
    return values
