"""The stage that follows a colour method under `smooth`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ifsce.pipeline.classes import Classes, classes, merged_units
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles1, Doubles2, Ints1, Unsigned, narrowed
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


@dataclass(frozen=True, eq=False)
class SmoothedShared(Smoothed):
    counts: Ints1
    """(units,): pixels."""


@dataclass(frozen=True, eq=False)
class _Units:
    colors: Doubles2
    counts: Ints1
    labels: Ints1
    confidence: Doubles1
    index: Unsigned

    @property
    def shown(self) -> Doubles2:
        return self.colors


@recipe("smooth", version=2)
def smooth(picture: Picture, units: Any, plain: Classes, *, shared: bool = False) -> Smoothed:
    """`units` is any `Units` with an `index`. No class that has pixels loses them all.

    A pixel that changes class does so against its colour, so its confidence c becomes min(c, 1 - c). The
    bounds move with the areas, and the validity indices stay, since they judge the colours. `shared` is
    only a part of the key that stores have.
    """
    if not plain.pixels.size:
        return Smoothed(**vars(plain), index=units.index)
    before = paint(units.index, plain.labels)
    means, areas = merged_units(units, plain.labels)
    after = despeckled(picture.rgb, before, means)
    # A class that comes back can take the last pixels of another.
    while lost := [label for label in areas.nonzero()[0].tolist() if label not in after]:
        np.copyto(after, before, where=np.isin(before, lost))

    graded = _graded(picture, units.index, plain, before, after)
    mxb, mpbm = plain.summary[1:]
    bounds = _moved(plain, graded)[1][: graded.labels.max()]
    found = classes(
        graded, graded.labels - 1, graded.confidence, mxb=mxb, mpbm=mpbm, bounds=bounds, reason=plain.reason
    )
    return Smoothed(**vars(found), index=graded.index)


@recipe("smooth_shared")
def smooth_shared(
    picture: Picture, units: Any, plain: Classes, *, means: list[list[float]]
) -> SmoothedShared:
    """The same for a palette's classes, which keep their numbers. `means` is their usual RGB, (k, 3).

    A label depends on those and on the pixels nearby alone, so tiles have no seams. A class may vanish.
    """
    if not plain.pixels.size:
        return SmoothedShared(**vars(plain), index=units.index, counts=units.counts)
    before = paint(units.index, plain.labels)
    after = despeckled(picture.rgb, before, np.array([[0.0] * 3, *means]), local=True)
    graded = _graded(picture, units.index, plain, before, after)
    pixels, bounds = _moved(plain, graded)
    found = replace(
        plain,
        labels=narrowed(graded.labels, len(pixels)),
        confidence=graded.confidence.astype(np.float32),
        pixels=pixels,
        summary=np.array([graded.confidence @ graded.counts / pixels.sum(), *plain.summary[1:]]),
        bounds=bounds,
    )
    return SmoothedShared(**vars(found), index=graded.index, counts=graded.counts)


def _graded(picture: Picture, index: Unsigned, plain: Classes, before: Bytes2, after: Bytes2) -> _Units:
    steps = paint(index, np.rint(plain.confidence * _STEPS).astype(np.uint8))
    np.minimum(steps, _STEPS - steps * (after != before), out=steps)

    # A code is a label and a step. Those that are in use become the units.
    codes = np.multiply(after, _STEPS + 1, dtype=np.uint16).reshape(-1)
    codes += steps.reshape(-1)
    del steps
    totals = unit_totals(picture.shown.reshape(-1), codes, (len(plain.pixels) + 1) * (_STEPS + 1))[0]
    used = np.flatnonzero(totals[:, 3]) + 1
    renumber(codes, used.searchsorted(np.arange(len(totals) + 1), side="right").astype(np.uint16))
    totals = totals[used - 1]
    return _Units(
        colors=totals[:, :3] / totals[:, 3:],
        counts=totals[:, 3].copy(),
        labels=used // (_STEPS + 1),
        confidence=used % (_STEPS + 1) / _STEPS,
        index=narrowed(codes, len(used)).reshape(index.shape),
    )


def _moved(plain: Classes, graded: _Units) -> tuple[Ints1, Any]:
    """The classes' new pixels, and their bounds."""
    pixels = np.bincount(graded.labels - 1, graded.counts, len(plain.pixels)).astype(np.int64)
    return pixels, (plain.bounds + (pixels - plain.pixels)[:, None]).clip(0, pixels.sum())
