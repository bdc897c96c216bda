"""The second stage: merge superpixels, least likely border first, until no two regions touch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.arrays import Shorts2, Singles1, Singles2
from ifsce.pipeline.histogram import Histogram
from ifsce.pipeline.picture import Picture
from ifsce.pipeline.regions.cues import Graph, measure
from ifsce.pipeline.regions.diffusion import diffuse
from ifsce.pipeline.regions.features import features
from ifsce.pipeline.regions.graph import Ids1, Ids2, cheapest, components
from ifsce.pipeline.regions.network import Networks, fitted

COARSE = 100
"""The coarse network takes over when this many merges remain."""
_SHARE_FINE, _SHARE_COARSE = 0.35, 0.17
# A round takes any merge whose odds are below _SURE, and others only near the best one.
_SURE, _NEAR = 0.3, 1.5


@dataclass(frozen=True, eq=False)
class Hierarchy:
    pairs: Shorts2
    """(merges, 2): a superpixel, from 0, of each of the two regions. Those regions touch."""
    odds: Singles1
    """(merges,): the highest odds of any border so far."""


class Round(NamedTuple):
    """Some merges, made at once."""

    graph: Graph
    coarse: bool
    features: Singles2
    pairs: Ids2
    odds: Singles1
    """Rising."""
    groups: Ids1
    """Where each region of the graph goes."""


def hierarchy(picture: Picture, superpixels: Histogram, *, weights: str) -> Hierarchy:
    """`weights` is the hash of the fitted weights, and serves only the stage's key."""
    if not (measured := measure(picture, superpixels)):
        return Hierarchy(np.empty((0, 2), np.uint16), np.empty(0, np.float32))
    (graph, members), networks = measured, fitted()
    diffuse(graph, networks.strength.odds(features(graph)))
    return recorded(rounds(graph, networks), members)


def recorded(steps: Iterable[Round], members: Ids1) -> Hierarchy:
    """`members` has a superpixel for each region of the first graph."""
    pairs, odds = [], []
    for step in steps:
        pairs.append(members.take(step.pairs))
        odds.append(step.odds)
        members = members.take(np.unique(step.groups, return_index=True)[1])
    return Hierarchy(np.concatenate(pairs).astype(np.uint16), np.maximum.accumulate(np.concatenate(odds)))


def rounds(graph: Graph, networks: Networks) -> Iterator[Round]:
    """Judge every border, remove the least likely ones, and judge the rest again."""
    islands = components(graph.pairs, len(graph.inside))[1]
    while remaining := len(graph.inside) - islands:
        coarse = remaining <= COARSE
        seen = features(graph)
        odds = (networks.coarse if coarse else networks.fine).odds(seen)
        most = round(remaining * (_SHARE_COARSE if coarse else _SHARE_FINE))
        chosen = cheapest(graph.pairs, odds, len(graph.inside), max(most, 1))
        chosen = chosen[odds[chosen] <= max(_SURE, _NEAR * odds[chosen[0]])]
        after, groups = graph.merged(graph.pairs[chosen])
        yield Round(graph, coarse, seen, graph.pairs[chosen], odds[chosen], groups)
        graph = after
