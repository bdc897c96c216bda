"""What there is to show of an image, for any part of it and at any reduction."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ifsce.pipeline.metrics import shared_pixels
from ifsce.pipeline.result import Pair, Result

_BACKDROP = 230  # the grey that stands for transparent pixels

Pick = Callable[[NDArray[Any]], NDArray[Any]]


class Patch(NamedTuple):
    """A rectangle inside an image, in its pixels. One value stands for `step` x `step` of them."""

    top: int
    left: int
    rows: int
    columns: int
    step: int = 1

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.rows), slice(self.left, self.left + self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        """That of its values."""
        return -(-self.rows // self.step), -(-self.columns // self.step)

    def inside(self, outer: Patch) -> Patch:
        """The same, from the corner of another."""
        return self._replace(top=self.top - outer.top, left=self.left - outer.left)

    def pick(self, whole: NDArray[Any]) -> NDArray[Any]:
        return thinned(whole[self.slices], self.step)


class Layers(NamedTuple):
    """Arrays of a patch's shape."""

    photo: NDArray[np.uint8]  # RGB
    labels: NDArray[Any]
    confidence: NDArray[Any] | None = None
    truth: NDArray[Any] | None = None  # numbered like the labels, with 0 where it is not marked
    objects: NDArray[Any] | None = None  # 0, or a number that differs between objects
    zoning: NDArray[Any] | None = None  # 1 on the edges of zones, if a label image gives them


class Subject(Protocol):
    """An image with its result."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def colors(self) -> NDArray[np.uint8]:
        """(k, 3)"""

    @property
    def pixels(self) -> list[int]:
        """The area of each class."""

    @property
    def zones(self) -> list[dict[str, Any]]:
        """Each has a `name`, and its `rings` of [x, y] in pixels, or else one `corner`."""

    def layers(self, patch: Patch) -> Layers: ...

    def members(self, pick: Pick) -> Mapping[Pair, NDArray[Any]]: ...


@dataclass
class WholeImage:
    """A subject that fits in memory."""

    photo: NDArray[np.uint8]
    result: Result
    truth: NDArray[Any] | None = None  # as `renumbered` gives it
    objects: NDArray[Any] | None = None
    zoning: NDArray[Any] | None = None
    zones: list[dict[str, Any]] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.photo.shape[:2]
        return rows, columns

    @property
    def colors(self) -> NDArray[np.uint8]:
        return self.result.colors

    @property
    def pixels(self) -> list[int]:
        return list(self.result.pixels.tolist())

    def layers(self, patch: Patch) -> Layers:
        photo = np.asarray(Image.fromarray(self.photo[patch.slices]).reduce(patch.step))
        result = self.result.at(patch.pick)
        truth, objects = (None if each is None else patch.pick(each) for each in (self.truth, self.objects))
        zoning = None if self.zoning is None else any_in_block(self.zoning[patch.slices], patch.step)
        return Layers(photo, result.labels, result.confidence, truth, objects, zoning)

    def members(self, pick: Pick) -> Mapping[Pair, NDArray[Any]]:
        return getattr(self.result.at(pick), "members", {})


def photo_of(shown: NDArray[np.uint8], valid: NDArray[np.bool_] | None) -> NDArray[np.uint8]:
    return shown if valid is None else np.where(valid[..., None], shown, np.uint8(_BACKDROP))


def thinned(values: NDArray[Any], step: int) -> NDArray[Any]:
    """The middle value of each block that `Image.reduce` would average."""
    for axis, size in enumerate(values.shape if step > 1 else ()):
        values = values.take(np.arange(0, size, step) + step // 2, axis, mode="clip")
    return values


def any_in_block(lines: NDArray[Any], step: int) -> NDArray[Any]:
    """Reduce a map of thin lines without breaking them."""
    for axis, size in enumerate(lines.shape):
        lines = np.maximum.reduceat(lines, np.arange(0, size, step), axis)
    return lines


def renumbered(truth: NDArray[Any], labels: NDArray[Any], k: int, void: int | None) -> NDArray[Any]:
    """The truth, with each of its classes numbered like the class that mIoU pairs it with.

    Those without a partner follow from k + 1. Pixels that are not scored are 0.
    """
    from scipy.optimize import linear_sum_assignment

    scored = (labels > 0) & (truth != void)
    ours, theirs = np.unique(labels[scored]), np.unique(truth[scored])
    shared = shared_pixels(labels, truth, left_out=0, void=void)
    union = shared.sum(axis=1)[:, None] + shared.sum(axis=0) - shared
    rows, columns = linear_sum_assignment(shared / union, maximize=True)
    numbers = np.zeros(len(theirs), np.min_scalar_type(k + len(theirs)))
    numbers[columns] = ours[rows]
    numbers[numbers == 0] = k + 1 + np.arange(len(theirs) - len(rows))
    return np.where(scored, numbers.take(np.searchsorted(theirs, truth), mode="clip"), 0)
