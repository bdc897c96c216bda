"""Fitting a table to the members: match their classes into shared ones, and let them vote on the colours."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ifsce.pipeline.classes import LUMA
from ifsce.pipeline.clustering.kmeans import group_means, kmeans
from ifsce.pipeline.collection.kinds.table import Table
from ifsce.pipeline.collection.members import Member, member
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.collection.swatches import FARTHEST, summarised
from ifsce.pipeline.pixels.color import in_space
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.scale import Scale
from ifsce.pipeline.result import Result


def fit(members: Sequence[Member], k: int | None, space: str, **others: Any) -> Palette:
    """The classes from dark to light. `others` are further fields of the palette."""
    points = [in_space(each.rgb.astype(float), space) for each in members]
    means = np.concatenate(
        [group_means(p, m.weights, m.labels)[0] for p, m in zip(points, members, strict=True)]
    )
    k = min(k or int(np.median([each.k for each in members])), len(np.unique(means, axis=0)))
    shared = kmeans(means, np.ones(len(means)), k, seed=0, restarts=16).labels
    starts = np.cumsum([0] + [each.k for each in members])
    labels = np.concatenate(
        [shared[start + each.labels] for start, each in zip(starts, members, strict=False)]
    )
    weights = np.concatenate([each.weights for each in members])
    colors = group_means(np.concatenate([each.shown for each in members]).astype(float), weights, labels)[0]
    order = np.argsort(colors @ LUMA, kind="stable")
    swatches = summarised(space, np.concatenate(points), weights, order.argsort()[labels])
    return Palette.for_model(Table.of(swatches, 15 + 3 * swatches.width), colors[order].round(), **others)


def palette_from(picture: Picture, result: Result, scale: Scale | None = None) -> Palette:
    """A table that extends a result, of at least one class, to all colours, and calls none unexplained."""
    sample = member(picture, result.labels, 2**15)
    swatches = summarised("lab", in_space(sample.rgb.astype(float), "lab"), sample.weights, sample.labels)
    return Palette.for_model(Table.of(swatches, FARTHEST), result.colors, scale=scale or picture.scale)
