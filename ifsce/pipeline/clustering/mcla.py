"""The meta-clustering algorithm of Strehl and Ghosh (section 3.3), over weighted points."""

from functools import lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from ifsce.pipeline.clustering.kmeans import kmeans
from ifsce.pipeline.clustering.spectral import embed
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1, Ints2
from ifsce.pipeline.compiled.kernels import kernel

CUT = "metis" if find_spec("pymetis") else "spectral"
"""What cuts the graph. The paper's METIS has no wheels for Windows, or for Linux on ARM."""

VARIANT = "" if CUT == "metis" else f"+{CUT}"
"""Ends the recipe's name of every stage that calls `mcla`, since the two cuts can give other labels."""

_RESOLUTION = 10_000  # METIS takes whole edge weights
_RESTARTS = 8


class Consensus(NamedTuple):
    labels: Ints1
    """(n,), from 0."""
    agreement: Doubles1
    """(n,), in 0..1: the share of a point's votes that went to its label."""


def mcla(members: Ints2, weights: Doubles1, k: int, *, seed: int) -> Consensus:
    """Combine partitions, (members, n) with labels from 0 and the most trusted first, into k classes.

    Each class of each member is a vertex, and edges carry the weighted Jaccard index. The graph is cut
    into k parts, and a point goes to the part that holds it most often. A tie goes to the earliest member.
    Where that leaves a part with no point, the member that agrees most with the others stands in.
    """
    vertices, similarity, are_identical = _meta_graph(members, weights)
    k = min(k, len(similarity))
    # Identical members leave nothing to cut.
    if are_identical:
        return Consensus(vertices[0], np.ones(len(weights)))
    cut = _metis_cut if CUT == "metis" else _spectral_cut
    parts = cut(similarity, k, seed) if k < len(similarity) else np.arange(k)
    labels, agreement, used = _vote(vertices, parts)
    if used < k:
        support = [(len(own), similarity[own].sum()) for own in map(np.unique, vertices)]
        member = support.index(max(support))
        own = np.unique(vertices[member])
        if len(own) > used:
            labels = np.searchsorted(own, vertices[member])
            parts = similarity[own].argmax(axis=0)
            parts[own] = np.arange(len(own))
            agreement = (parts[vertices] == labels).mean(axis=0)
    return Consensus(labels, agreement)


def _spectral_cut(similarity: Doubles2, k: int, seed: int) -> Ints1:
    """The part of each vertex, by k-means on the normalised-cut embedding."""
    count = len(similarity)
    block, ones = (similarity + np.eye(count)).astype(np.float32), np.ones(count)
    rows = embed(block, block[:, :0], np.arange(count), ones, k)
    return kmeans(rows, ones, k, seed=seed, restarts=_RESTARTS).labels


def _metis_cut(similarity: Doubles2, k: int, seed: int) -> Ints1:
    """The part of each vertex.

    METIS seeds and draws from C's one `rand`. Threads cannot disturb that, since pymetis holds the GIL.
    """
    import pymetis

    sources, targets = similarity.nonzero()
    graph = pymetis.CSRAdjacency(sources.searchsorted(np.arange(len(similarity) + 1)), targets.copy())
    weights = np.ceil(similarity[sources, targets] * _RESOLUTION).astype(np.int64)
    cut = pymetis.part_graph(k, graph, eweights=weights, recursive=True, options=_options(seed))
    return np.array(cut.vertex_part, np.int64)


@lru_cache(maxsize=8)
def _options(seed: int) -> Any:
    import pymetis

    return pymetis.Options(seed=seed % 2**31)


@kernel
def _meta_graph(members: Ints2, weights: Doubles1) -> tuple[Ints2, Doubles2, bool]:
    """Each point's vertex in each member, the Jaccard index between vertices, and whether all members agree.

    Vertices are numbered as they are met, so the graph does not depend on how members name their classes.
    """
    count, n = members.shape
    largest = 0
    for member in range(count):
        for point in range(n):
            largest = max(largest, members[member, point])
    vertices, numbers, found = np.empty((count, n), np.int64), np.zeros((count, largest + 1), np.int64), 0
    are_identical = True
    for member in range(count):
        for point in range(n):
            label = members[member, point]
            if numbers[member, label] == 0:
                found += 1
                numbers[member, label] = found
            vertices[member, point] = numbers[member, label] - 1
            are_identical &= vertices[member, point] - vertices[member, 0] == vertices[0, point]

    shared, jaccard = np.zeros((found, found)), np.zeros((found, found))
    for member in range(count):
        for other in range(member + 1):
            for point in range(n):
                shared[vertices[member, point], vertices[other, point]] += weights[point]
    for a in range(found):
        for b in range(a):
            jaccard[a, b] = jaccard[b, a] = shared[a, b] / (shared[a, a] + shared[b, b] - shared[a, b])
    return vertices, jaccard, are_identical


@kernel
def _vote(vertices: Ints2, parts: Ints1) -> tuple[Ints1, Doubles1, int]:
    """The labels, the agreement, and the number of parts that got a point."""
    count, n = vertices.shape
    is_used, used = np.zeros(len(parts), np.bool_), 0
    labels, agreement = np.empty(n, np.int64), np.empty(n)
    for point in range(n):
        most = 0
        for member in range(count):
            part, votes = parts[vertices[member, point]], 0
            for other in range(count):
                votes += parts[vertices[other, point]] == part
            if votes > most:
                most, labels[point] = votes, part
        agreement[point] = most / count
        used += not is_used[labels[point]]
        is_used[labels[point]] = True
    return labels, agreement, used
