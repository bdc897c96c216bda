"""Moving the borders between an image's classes to where the default method would draw them."""

import numpy as np

from ifsce.pipeline.clustering.kmeans import group_means, squared_distances
from ifsce.pipeline.collection.model import Model
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints1
from ifsce.pipeline.energy.descent import descend
from ifsce.pipeline.energy.graph import graph
from ifsce.pipeline.energy.search import search
from ifsce.pipeline.units.order_free import OrderFreeHistogram


def polished(
    histogram: OrderFreeHistogram, points: Doubles2, weights: Doubles1, labels: Ints1, model: Model
) -> Ints1:
    """The labels of least energy that are still these classes: each stays nearest to its own mean colour.

    So a class of a few pixels cannot grow into a part of its neighbour, nor a strange colour take a class.
    `points` (units, 3), `weights` and `labels` describe the units.
    """
    present, compact = np.unique(labels, return_inverse=True)
    if (k := len(present)) < 2:
        return labels
    centers = group_means(points, weights, compact)[0]
    leeway = np.sort(squared_distances(centers, centers), axis=1)[:, 1]
    units, starts = graph(histogram, space=model.space), [compact]
    if model.k == len(model.centers):  # a search knows no class of two colours
        starts.append(search(histogram, units, k, spaces=[model.space], binned=False, seed=0).labels)
    found = descend(units, np.array(starts), k)
    for rival in found.labels[found.energy.argsort(kind="stable")]:
        moves = squared_distances(group_means(points, weights, rival)[0], centers)
        near = (moves == moves.min(axis=1, keepdims=True)) & (moves < leeway)
        if (near.sum(axis=0) == 1).all() and near.any(axis=1).all():
            return np.asarray(present[near.argmax(axis=1)][rival])
    return labels
