"""The stage that follows a colour method under `smooth`."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ifsce.pipeline.classes import Classes, classes, merged_units
from ifsce.pipeline.compiled.arrays import Doubles2, Ints1, Unsigned, narrowed
from ifsce.pipeline.pixels.paint import paint, renumber
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.totals import unit_totals
from ifsce.pipeline.smoothing.speckle import despeckled
from ifsce.pipeline.stages import recipe

# Confidence is rounded to so many steps, which keeps the stored index small.
_STEPS = 20


@dataclass(frozen=True, eq=False)
class Smoothed(Classes):
    """Classes over units of their own: the pixels that share a class and a step of confidence."""

    index: Unsigned
    """(rows, columns): the unit of each pixel from 1, or 0 where it is left out."""


class _Units(NamedTuple):
    colors: Doubles2
    counts: Ints1


@recipe("smooth", version=2)
def smooth(picture: Picture, units: Any, plain: Classes, *, shared: bool) -> Smoothed:
    """`units` is any `Units` with an `index`. No class that has pixels loses them all.

    A pixel that changes class does so against its colour, so its confidence c becomes min(c, 1 - c). The
    bounds move with the areas, and the validity indices stay, since they judge the colours.
    """
    k = len(plain.pixels)
    if k == 0:
        return Smoothed(**vars(plain), index=units.index)
    before = paint(units.index, plain.labels)
    means, areas = merged_units(units, plain.labels)
    after = despeckled(picture.rgb, before, means, areas.nonzero()[0].tolist())
    steps = paint(units.index, np.rint(plain.confidence * _STEPS).astype(np.uint8))
    np.minimum(steps, _STEPS - steps * (after != before), out=steps)
    del before

    # A code is a label and a step. Those that are in use become the units.
    codes = np.multiply(after, _STEPS + 1, dtype=np.uint16).reshape(-1)
    codes += steps.reshape(-1)
    del after, steps
    totals = unit_totals(picture.rgb.reshape(-1), codes, (k + 1) * (_STEPS + 1))[0]
    used = np.flatnonzero(totals[:, 3]) + 1
    renumber(codes, used.searchsorted(np.arange(len(totals) + 1), side="right").astype(np.uint16))
    totals = totals[used - 1]
    labels, confidence = used // (_STEPS + 1), used % (_STEPS + 1) / _STEPS
    graded = _Units(totals[:, :3] / totals[:, 3:], totals[:, 3])
    pixels = np.bincount(labels - 1, graded.counts, k).astype(np.int64)
    bounds = (plain.bounds + (pixels - plain.pixels)[:, None]).clip(0, pixels.sum())

    mxb, mpbm = plain.summary[1:]
    found = classes(graded, labels - 1, confidence, mxb=mxb, mpbm=mpbm, bounds=bounds[: labels.max()])
    if shared:
        found = replace(found, labels=narrowed(labels, k), colors=plain.colors, pixels=pixels, bounds=bounds)
    return Smoothed(**vars(found), index=narrowed(codes, len(used)).reshape(units.index.shape))
