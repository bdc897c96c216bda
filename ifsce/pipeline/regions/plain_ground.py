"""Borders that need no judge: those of objects that stand out from a plain ground.

The judges learnt from photographs, where a field of small like objects is a texture, and nothing is quite
flat. In a micrograph, a scan or a drawing, each such object is a region.
"""

import numpy as np

from ifsce.pipeline.compiled.arrays import Singles1, Singles2
from ifsce.pipeline.regions.cues import AREA, COLOR, LENGTH, STEP, Graph
from ifsce.pipeline.regions.graph import Ids1, Ids2, components

# Colour distances, in units like CIELAB's.
_ALIKE, _APART, _STEP = 1.5, 6.0, 4.0
# Shares of the picture: that of one ground, and that of all together.
_LEAST_GROUND, _LEAST_PLAIN = 0.05, 0.4
# An object must also differ by this many times the mean gap between the superpixels of its ground.
_ROUGHNESSES = 12
_LEAST_PIXELS, _GROWTHS = 12, 2


def outlines(graph: Graph) -> Singles1 | None:
    """1 for each border between a ground and what stands out from it, else 0; None if no ground prevails.

    A ground is a large set of superpixels that are joined by steps too small to see.
    """
    area = graph.inside[:, AREA]
    colors = graph.inside[:, COLOR] / area[:, None]
    one, other = graph.pairs.T
    gaps = np.linalg.norm(colors[one] - colors[other], axis=1)
    zones, _ = components(graph.pairs[gaps < _ALIKE], len(area))
    is_ground = (np.bincount(zones, area) >= _LEAST_GROUND * area.sum())[zones]
    if area[is_ground].sum() < _LEAST_PLAIN * area.sum():
        return None

    ground = np.where(is_ground, zones, -1)
    for _ in range(_GROWTHS):
        _grow(ground, colors, graph.pairs, gaps)
        # What joins a ground brings along all that is just like it.
        joined = np.full(len(area), -1, np.int32)
        np.maximum.at(joined, zones, ground)
        ground = joined[zones]
    lengths, owners = graph.borders[:, LENGTH], np.maximum(ground[one], ground[other]) + 1
    inner = lengths * (is_ground[one] & (zones[one] == zones[other]))
    roughness = np.bincount(owners, inner * gaps) / np.maximum(np.bincount(owners, inner), 1)
    apart = np.maximum(_ROUGHNESSES * roughness, _APART)[owners]
    # Shading has no step at the border itself, and the mean of a few pixels is mostly noise.
    steps = np.linalg.norm(graph.borders[:, STEP][:, 3:6], axis=1) / lengths
    is_sure = (
        (gaps >= apart)
        & (steps >= _STEP)
        & (np.where(ground[one] < 0, area[one], area[other]) >= _LEAST_PIXELS)
    )
    return np.asarray(is_sure & (ground[one] != ground[other]), np.float32)


def _grow(ground: Ids1, colors: Singles2, pairs: Ids2, gaps: Singles1) -> None:
    """Give the grounds their neighbours that barely differ, or lie under half way up a blurred edge."""
    sides, across, steps = pairs.T.ravel(), pairs.T[::-1].ravel(), np.tile(gaps, 2)
    onto = np.flatnonzero((ground[sides] < 0) & (ground[across] >= 0))
    onto = onto[steps[onto].argsort(kind="stable")]
    rim, first = np.unique(sides[onto], return_index=True)
    nearest, heights = np.arange(len(ground)), np.zeros(len(ground), np.float32)
    nearest[rim] = across[onto[first]]
    np.maximum.at(heights, sides, np.linalg.norm(colors[across] - colors[nearest[sides]], axis=1))
    low = rim[steps[onto[first]] < np.maximum(heights[rim] / 2, _APART)]
    ground[low] = ground[nearest[low]]
