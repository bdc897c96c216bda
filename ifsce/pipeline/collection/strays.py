"""Colours that a collection's classes do not explain."""

from collections.abc import Iterable

import numpy as np

from ifsce.pipeline.collection.adapt import adapt, weighted
from ifsce.pipeline.collection.model import NOTICEABLE, Model
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2
from ifsce.pipeline.units.histogram import Histogram

_USUAL_LIGHT = 2.5  # standard deviations; a stronger light could explain almost any colour
_REACH = 2.5  # times the usual distance


def strayness(points: Doubles2, light: Doubles1, model: Model) -> Doubles1:
    """(n,): each point's distance from the nearest mixture of two centres, under the image's light."""
    usual = light / max(1.0, float(np.linalg.norm(light)) / _USUAL_LIGHT)
    centers = np.array(model.centers) + (model.responses() * usual).sum(axis=2)
    starts, ends = centers[np.array(np.triu_indices(len(centers)))]
    offsets, lines = points[:, None] - starts, ends - starts
    along = np.einsum("nla,la->nl", offsets, lines) / np.maximum(np.square(lines).sum(axis=1), 1e-12)
    offsets -= along.clip(0, 1)[..., None] * lines
    return np.asarray(np.sqrt(np.einsum("nla,nla->nl", offsets, offsets).min(axis=1)))


def with_reach(model: Model, histograms: Iterable[Histogram]) -> Model:
    """Measure the reach on some images. Their upper quartile stands for all, so a few odd ones do no harm."""
    squares: list[float] = []
    for histogram in histograms:
        points, weights = weighted(histogram, model.space)
        distances = strayness(points, adapt(points, weights, model).light, model)
        squares.append(float(np.average(distances**2, weights=histogram.counts)))
    usual = float(np.quantile(squares or [0.0], 0.75, method="lower") + NOTICEABLE[model.space] ** 2) ** 0.5
    return model._replace(reach=round(_REACH * usual, 4))
