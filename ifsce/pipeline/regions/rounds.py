"""Merging in rounds: judge every border, remove the least likely ones, and judge the rest again."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Singles1, Singles2
from ifsce.pipeline.regions.cues import LENGTH, OUTLINE, Graph
from ifsce.pipeline.regions.features import features
from ifsce.pipeline.regions.graph import Ids1, cheapest, components
from ifsce.pipeline.regions.network import Network

# A round takes any merge whose odds are below _SURE, and others only near the best one.
_SURE, _NEAR = 0.3, 2.0
# What a border gains in odds if all of it outlines an object on a plain ground.
_OUTLINED = 1.0


class Round(NamedTuple):
    """Some merges, made at once."""

    before: Graph
    features: Singles2
    odds: Singles1
    """Of every border."""
    chosen: np.ndarray
    """The borders that are removed, by rising odds."""
    after: Graph
    regions: Ids1
    """Where each region goes."""
    borders: Ids1
    """Where each border goes, or -1."""


def rounds(graph: Graph, judges: Sequence[Network], share: float, spare: int = 0) -> Iterator[Round]:
    """Each round makes up to this `share` of the merges that remain, until only `spare` do.

    Each judge merges its own copy of the graph. The copies lie side by side in one graph, since the cost of
    a small round is mostly that of its calls.
    """
    graph = graph.tiled(len(judges))
    starts: Ids1 = np.arange(len(judges), dtype=np.int32) * (len(graph.inside) // len(judges))
    islands = components(graph.pairs, len(graph.inside))[1]
    has_outlines = graph.borders[:, OUTLINE].any()
    while (remaining := len(graph.inside) - islands) > spare:
        seen = features(graph, len(judges))
        ends = pairwise([*graph.pairs[:, 0].searchsorted(starts).tolist(), None])
        odds = np.concatenate(
            [judge.odds(seen[:, slice(*own)]) for judge, own in zip(judges, ends, strict=True)]
        )
        if has_outlines:
            odds += _OUTLINED * (graph.borders[:, OUTLINE] / graph.borders[:, LENGTH]) ** 2
        chosen = cheapest(graph.pairs, odds, len(graph.inside), max(round(remaining * share), len(judges)))
        chosen = chosen[odds[chosen] <= max(_SURE, _NEAR * odds[chosen[0]])]
        step = Round(graph, seen, odds, chosen, *graph.merged(graph.pairs[chosen]))
        yield step
        graph, starts = step.after, step.regions.take(starts)
