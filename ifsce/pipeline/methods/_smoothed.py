"""Any colour method, with one more stage that removes its speckle."""

import numpy as np

from ifsce.pipeline.clustering.kmeans import group_means
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.smoothing.stage import smooth, smooth_shared
from ifsce.pipeline.stages import Method, Stage


def smoothed(method: Method) -> Method:
    stage = Stage("smooth", smooth, _parents(method), {"shared": False})
    return Method(units=stage, final=stage)


def smoothed_under(method: Method, palette: Palette) -> Method:
    """For a method that applies this palette."""
    means = group_means(palette.model.colors, np.ones(palette.model.k), np.array(palette.groups))[0]
    stage = Stage("smooth", smooth_shared, _parents(method), {"means": means.round().tolist()})
    return Method(units=stage, final=stage)


def _parents(method: Method) -> tuple[Stage, ...]:
    return method.stages["picture"], method.units, method.final
