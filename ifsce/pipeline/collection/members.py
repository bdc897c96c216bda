"""What a fit learns from each image: some of its pixels, with the classes that the image has by itself."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.collection.empty_frames import Tones, tones_of
from ifsce.pipeline.collection.lighting import scattered
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles1, Ints1, Unsigned
from ifsce.pipeline.pixels.light import evenly_lit, has_falloff
from ifsce.pipeline.pixels.picture import Picture

_PIXELS = 2048
_MOST_SEEN = 2**20


class Colors(NamedTuple):
    rgb: Bytes2
    """(n, 3). Each class has about as many as any other, so that a small one is known as well."""
    scattered: Bytes2
    """(m, 3): those by which the image's light is judged."""


class Member(NamedTuple):
    """One image, as a member of the ensemble."""

    plain: Colors
    even: Colors
    """The same pixels, without the light's fall-off across the frame."""
    has_falloff: bool
    shown: Bytes2
    """(n, 3)."""
    labels: Ints1
    """(n,), from 0 without gaps."""
    weights: Doubles1
    """(n,): the share of the image that each pixel stands for."""
    tones: Tones

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


def member(picture: Picture, labels: Unsigned) -> Member:
    """The picture's light is as it was taken. `labels` is (rows, columns), from 1, and is not all 0."""
    places, classes, weights = drawn(labels, _PIXELS)
    even = Picture(evenly_lit(picture.rgb, picture.keep, "follow"), picture.keep)
    plain, flat = (Colors(each.rgb.reshape(-1, 3)[places], scattered(each)) for each in (picture, even))
    is_uneven, shown = has_falloff(picture.rgb, picture.keep), picture.shown.reshape(-1, 3)[places]
    return Member(plain, flat, is_uneven, shown, classes, weights, tones_of(picture))


def drawn(labels: Unsigned, count: int) -> tuple[Ints1, Ints1, Doubles1]:
    """About so many flat places, alike for each label but 0, with their classes from 0 and their weights."""
    rng, flat = np.random.default_rng(0), labels.reshape(-1)
    step = len(flat) // _MOST_SEEN | 1
    areas = np.bincount(flat)
    areas[0] = 0
    classes = []
    for label in np.flatnonzero(areas):
        own = np.flatnonzero(flat[::step] == label) * step
        own = own if len(own) >= count or step == 1 else np.flatnonzero(flat == label)
        classes.append(
            rng.choice(own, min(len(own), count // int(np.count_nonzero(areas)) + 1), replace=False)
        )
    sizes = [len(each) for each in classes]
    weights = areas[areas > 0] / areas.sum() / sizes
    return np.concatenate(classes), np.repeat(np.arange(len(sizes)), sizes), np.repeat(weights, sizes)


class Pool(NamedTuple):
    """The members' pixels in a row. A *part* is one class of one member."""

    parts: Ints1
    """(pixels,), from 0."""
    weights: Doubles1
    """(pixels,)."""
    owners: Ints1
    """(parts,): the member of each, rising."""


def pooled(members: Sequence[Member]) -> Pool:
    counts = [each.k for each in members]
    firsts = np.cumsum(counts) - counts
    return Pool(
        np.concatenate([first + each.labels for first, each in zip(firsts, members, strict=True)]),
        np.concatenate([each.weights for each in members]),
        np.repeat(np.arange(len(members)), counts),
    )
