"""The second stage: merge superpixels, least likely border first, until no two regions touch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Out, Shorts2, Singles1
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.regions.cues import LENGTH, OUTLINE, Graph, measure
from ifsce.pipeline.regions.diffusion import diffuse
from ifsce.pipeline.regions.features import features
from ifsce.pipeline.regions.graph import Ids1, Ids2
from ifsce.pipeline.regions.network import Network, Networks, fitted
from ifsce.pipeline.regions.plain_ground import outlines
from ifsce.pipeline.regions.rounds import rounds
from ifsce.pipeline.stages import recipe
from ifsce.pipeline.units.histogram import Histogram

COARSE = 110
"""The committee takes over when no more than this many merges remain."""
FINE_SHARE, COARSE_SHARE = 0.35, 0.25


@dataclass(frozen=True, eq=False)
class Hierarchy:
    pairs: Shorts2
    """(merges, 2): a superpixel, from 0, of each of the two regions. Those regions touch."""
    odds: Singles1
    """(merges,): the highest odds of any border so far."""


@recipe("hierarchy", 3)
def hierarchy(picture: Picture, superpixels: Histogram, *, weights: str) -> Hierarchy:
    """`weights` is the hash of the fitted weights, and serves only the stage's key."""
    if not (measured := measure(picture, superpixels)):
        return Hierarchy(np.empty((0, 2), np.uint16), np.empty(0, np.float32))
    (graph, members), networks = measured, fitted()
    diffuse(graph, networks.strength.odds(features(graph)))
    if (outlined := outlines(graph)) is not None:
        graph.borders[:, OUTLINE] = outlined * graph.borders[:, LENGTH]
    return merges(graph, members, networks)


def merges(graph: Graph, members: Ids1, networks: Networks) -> Hierarchy:
    """`members` has a superpixel for each region of the graph."""
    pairs, odds = [], []
    for step in rounds(graph, [networks.fine], FINE_SHARE, COARSE):
        pairs.append(members.take(graph.pairs[step.chosen]))
        odds.append(step.odds[step.chosen])
        graph, members = step.after, members.take(np.unique(step.regions, return_index=True)[1])
    lengths = graph.borders[:, LENGTH].astype(float)
    last, chances = _average_linkage(graph.pairs.copy(), _verdicts(graph, networks.coarse) * lengths, lengths)
    pairs.append(members.take(last))
    odds.append((chances / (1 - chances)).astype(np.float32))
    return Hierarchy(np.concatenate(pairs).astype(np.uint16), np.maximum.accumulate(np.concatenate(odds)))


def _verdicts(graph: Graph, committee: Sequence[Network]) -> Doubles1:
    """Each border's probability at the moment that it is removed, as a mean over the committee.

    A greedy merge is never undone, so one hierarchy can hang on a close call. The mean of several does not.
    """
    odds = np.empty(len(committee) * len(graph.pairs))
    standing: Ids1 = np.arange(len(odds), dtype=np.int32)
    part_of = standing
    for step in rounds(graph, committee, COARSE_SHARE):
        odds[standing], part_of = step.odds[part_of], step.borders[part_of]
        standing, part_of = standing[part_of >= 0], part_of[part_of >= 0]
    return np.asarray((odds / (1 + odds)).reshape(len(committee), -1).mean(axis=0))


@kernel
def _average_linkage(
    pairs: Out[Ids2], totals: Out[Doubles1], lengths: Out[Doubles1]
) -> tuple[Ids2, Doubles1]:
    """Merge across the border with the least total / length until none is left: the pairs, and those means.

    The arguments are used up. A border that is gone has no length.
    """
    merged, means, count = np.empty((len(pairs), 2), np.int32), np.empty(len(pairs)), 0
    while True:
        best, least = -1, np.inf
        for border in range(len(pairs)):
            if lengths[border] > 0 and totals[border] < least * lengths[border]:
                best, least = border, totals[border] / lengths[border]
        if best < 0:
            return merged[:count], means[:count]
        stays, goes = pairs[best, 0], pairs[best, 1]
        merged[count, 0], merged[count, 1], means[count], lengths[best] = stays, goes, least, 0
        count += 1
        for border in range(len(pairs)):
            if lengths[border] > 0 and (pairs[border, 0] == goes or pairs[border, 1] == goes):
                neighbour = pairs[border, 0] + pairs[border, 1] - goes
                low, high = min(stays, neighbour), max(stays, neighbour)
                for twin in range(len(pairs)):
                    if pairs[twin, 0] == low and pairs[twin, 1] == high:
                        totals[border] += totals[twin]
                        lengths[border] += lengths[twin]
                        totals[twin] = lengths[twin] = 0
                pairs[border, 0], pairs[border, 1] = low, high
