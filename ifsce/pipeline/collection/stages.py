"""The stages that apply a palette. Names, merges, colours and ignoring come after the stored one."""

from dataclasses import replace
from typing import Any

import numpy as np

from ifsce.pipeline.classes import Classes, doubt_bounds
from ifsce.pipeline.collection.empty_frames import tones_of
from ifsce.pipeline.collection.lighting import Lighting
from ifsce.pipeline.collection.model import Adaptation, Classified, model_of, model_text
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.pixels.color import from_hex
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.stages import Method, Stage, recipe

CLASSIFIED = "classified"


@recipe("classified", version=4)
def classify(picture: Picture, *, model: str, lighting: Lighting | None = None) -> Classified:
    """With `lighting`, the picture's light is found and taken out first."""
    if not (picture.keep.any() if any(picture.keep.strides) else picture.keep.flat[0]):
        return model_of(model).classify(picture)
    found = model_of(model).classify(lighting.relit(picture) if lighting else picture)
    return replace(found, tones=np.array(tones_of(picture), float))


@recipe("merged")
def merged(units: Any, found: Adaptation, *, groups: list[int]) -> Classes:
    """A class that the image lacks keeps its label, with no pixels. An empty image has no classes.

    `units` has the `counts` of the units that `found` describes.
    """
    k, group_of = (max(groups) + 1) * bool(units.counts.size), np.array(groups)
    labels = group_of[found.labels]
    confidence = (found.memberships * (group_of == labels[:, None])).sum(axis=1, dtype=float).clip(0, 1)
    pixels = np.bincount(labels, units.counts, k).astype(np.int64)
    return Classes(
        labels=(labels + 1).astype(np.uint8),
        confidence=confidence.astype(np.float32),
        colors=np.zeros((k, 3), np.uint8),
        pixels=pixels,
        summary=np.array([(confidence * units.counts).sum() / max(pixels.sum(), 1), np.inf, np.inf]),
        bounds=np.rint(doubt_bounds(labels, units.counts, confidence, k)).astype(np.int64),
    )


@recipe("colored")
def colored(classes: Classes, *, colors: list[str]) -> Classes:
    rgb = from_hex(colors)
    return replace(classes, colors=rgb[: len(classes.pixels)])


@recipe("without_ignored")
def without_ignored(units: Any, classes: Classes, *, ignored: list[int]) -> Classes:
    """Those labels become 0, and their classes keep their places, with no pixels."""
    kept = ~np.isin(classes.labels, ignored)
    counted = ~np.isin(np.arange(len(classes.pixels)) + 1, ignored)
    pixels, confidence = classes.pixels * counted, classes.confidence * kept
    mean = confidence @ units.counts / max(pixels.sum(), 1)
    return replace(
        classes,
        labels=classes.labels * kept,
        confidence=confidence,
        pixels=pixels,
        summary=np.array([mean, *classes.summary[1:]]),
        bounds=np.minimum(classes.bounds * counted[:, None], pixels.sum()),
    )


def classified(picture: Stage, palette: Palette, *, follow: bool) -> Method:
    """`follow` says whether each image's light is to be found."""
    options = {"model": model_text(palette.model), "lighting": palette.lighting if follow else None}
    found = Stage(CLASSIFIED, classify, (picture,), options)
    return Method(found, Stage("merge", merged, (found, found), {"groups": palette.groups}, cheap=True))


def recolored(method: Method, palette: Palette) -> Method:
    """The same method, in the palette's colours and without the classes that it ignores."""
    final = method.final
    if palette.ignored:
        final = Stage(
            "ignore", without_ignored, (method.units, final), {"ignored": palette.ignored}, cheap=True
        )
    return Method(method.units, Stage("palette", colored, (final,), {"colors": palette.colors}, cheap=True))
