"""What a fit learns from one image: some of its pixels, with the classes that the image has by itself."""

from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes2, Doubles1, Ints1, Unsigned
from ifsce.pipeline.pixels.picture import Picture

_PIXELS = 2048
_MOST_SEEN = 2**20


class Member(NamedTuple):
    """Each class has about as many pixels as any other, so that a small one is known as well."""

    rgb: Bytes2
    """(n, 3)."""
    shown: Bytes2
    """(n, 3): the same pixels as they are shown."""
    labels: Ints1
    """(n,), from 0 without gaps."""
    weights: Doubles1
    """(n,): the share of the image that each stands for."""

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


def member(picture: Picture, labels: Unsigned, pixels: int = _PIXELS) -> Member:
    """`labels` is (rows, columns), from 1, and is not all 0."""
    rng, flat = np.random.default_rng(0), labels.reshape(-1)
    kept = np.flatnonzero(flat)
    kept = rng.choice(kept, _MOST_SEEN) if len(kept) > _MOST_SEEN else kept
    seen = flat[kept]
    classes = [kept[seen == label] for label in np.flatnonzero(np.bincount(seen))]
    drawn = [rng.choice(own, min(len(own), pixels // len(classes) + 1), replace=False) for own in classes]
    places, sizes = np.concatenate(drawn), [len(each) for each in drawn]
    return Member(
        rgb=picture.rgb.reshape(-1, 3)[places],
        shown=picture.shown.reshape(-1, 3)[places],
        labels=np.repeat(np.arange(len(classes)), sizes),
        weights=np.repeat(np.divide([len(own) for own in classes], sizes) / len(kept), sizes),
    )
