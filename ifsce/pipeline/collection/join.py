"""Letting one of a collection's classes have two colours."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ifsce.pipeline.clustering.kmeans import squared_distances
from ifsce.pipeline.collection.adapt import adapt, weighted
from ifsce.pipeline.collection.census import Specimen
from ifsce.pipeline.collection.model import Model
from ifsce.pipeline.energy.descent import descend

# Shape only settles what colour leaves open. Alone, it would join plants to the soil that they lie on.
_TIE = 1.25  # times the distance of the closest pair
_SMOOTHER = 0.85  # of the plain model's roughness


def joined(finer: Model, plain: Model, specimens: Sequence[Specimen]) -> Model | None:
    """`finer`, which has one class more than `plain`, with two joined; or None if `plain` is as good."""
    centers, numbers = np.array(finer.centers), np.arange(finer.k)
    gaps = np.sqrt(squared_distances(centers, centers))
    pairs = list(combinations(range(finer.k), 2))
    closest = min(gaps[pair] for pair in pairs)
    rivals = [
        finer._replace(classes=tuple(np.where(numbers == j, i, numbers - (numbers > j)).tolist()))
        for i, j in pairs
        if gaps[i, j] <= _TIE * closest
    ]
    roughness, best = min((_roughness(model, specimens), model) for model in rivals)
    return best if roughness < _SMOOTHER * _roughness(plain, specimens) else None


def _roughness(model: Model, specimens: Sequence[Specimen]) -> float:
    total = 0.0
    for histogram, graph, _ in specimens:
        labels = np.take(model.classes, adapt(*weighted(histogram, model.space), model).labels)
        present, compact = np.unique(labels, return_inverse=True)
        total += descend(graph, compact[None], len(present)).roughness[0]
    return total
