"""The stages of a run with collection classes. Names, merges and colours come after the last stored one."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.classes import Classes, doubt_bounds
from ifsce.pipeline.clustering.kmeans import squared_distances
from ifsce.pipeline.collection.adapt import adapt, weighted
from ifsce.pipeline.collection.model import NOTICEABLE, Model
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.collection.polish import polished
from ifsce.pipeline.collection.strays import strayness
from ifsce.pipeline.compiled.arrays import Bytes1, Doubles1
from ifsce.pipeline.stages import Method, Stage, recipe
from ifsce.pipeline.units.histogram import Histogram
from ifsce.pipeline.units.order_free import OrderFreeHistogram

ADAPTATION = "adaptation"


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The model's classes in one image."""

    labels: Bytes1
    """(units,), from 0."""
    memberships: Annotated[NDArray[np.float16], 2]
    """(units, classes): each row sums to 1, or to 0 for a colour that no class explains."""
    unexplained: Doubles1
    """(1,): the share of the pixels in such rows."""


@recipe("adaptation")
def adaptation(histogram: OrderFreeHistogram, *, model: Model) -> Adaptation:
    """The memberships are those of fuzzy c-means with m = 2, among the centres that the image has."""
    if not histogram.counts.size:
        return Adaptation(np.zeros(0, np.uint8), np.zeros((0, model.k), np.float16), np.zeros(1))
    (points, weights), owners = weighted(histogram, model.space), np.array(model.classes)
    found = adapt(points, weights, model)
    labels = polished(histogram, points, weights, owners[found.labels], model)
    explained = strayness(points, found.light, model) <= model.reach
    present = np.bincount(found.labels, minlength=len(owners)) > 0
    nearness = present / (squared_distances(points, found.centers) + NOTICEABLE[model.space] ** 2 / 100)
    memberships = np.zeros((len(points), model.k))
    np.add.at(memberships.T, owners, nearness.T * (explained / nearness.sum(axis=1)))
    unexplained = (histogram.counts * ~explained).sum(keepdims=True) / histogram.counts.sum()
    return Adaptation(labels.astype(np.uint8), memberships.astype(np.float16), unexplained)


@recipe("merged")
def merged(histogram: Histogram, adapted: Adaptation, *, groups: list[int]) -> Classes:
    """A class that the image lacks keeps its label, with no pixels. An empty image has no classes."""
    k, group_of = (max(groups) + 1) * bool(histogram.counts.size), np.array(groups)
    labels = group_of[adapted.labels]
    confidence = (adapted.memberships * (group_of == labels[:, None])).sum(axis=1, dtype=float).clip(0, 1)
    pixels = np.bincount(labels, histogram.counts, k).astype(np.int64)
    return Classes(
        labels=(labels + 1).astype(np.uint8),
        confidence=confidence.astype(np.float32),
        colors=np.zeros((k, 3), np.uint8),
        pixels=pixels,
        summary=np.array([(confidence * histogram.counts).sum() / max(pixels.sum(), 1), np.inf, np.inf]),
        bounds=np.rint(doubt_bounds(labels, histogram.counts, confidence, k)).astype(np.int64),
    )


@recipe("colored")
def colored(classes: Classes, *, colors: list[str]) -> Classes:
    rgb = np.frombuffer(bytes.fromhex("".join(colors).replace("#", "")), np.uint8).reshape(-1, 3)
    return replace(classes, colors=rgb[: len(classes.pixels)])


def classified(histogram: Stage, palette: Palette) -> Method:
    adapted = Stage(ADAPTATION, adaptation, (histogram,), {"model": palette.model})
    return Method(
        histogram, Stage("merge", merged, (histogram, adapted), {"groups": palette.groups}, cheap=True)
    )


def recolored(method: Method, palette: Palette) -> Method:
    return Method(
        method.units, Stage("palette", colored, (method.final,), {"colors": palette.colors}, cheap=True)
    )
