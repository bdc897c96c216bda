"""What a format is given: a run's images, as one stream."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ifsce.storage.backends.folders import Folder
from ifsce.storage.inputs.sources import Scene, Window
from ifsce.storage.inputs.sources.source import Values
from ifsce.storage.store.catalog import Item, Outcome


class Original(NamedTuple):
    scene: Scene
    read: Callable[[Window | None], Values]  # every channel of the image's plane, at the run's level


class Segmented(Protocol):
    """One image that has a result. What is read whole raises `ImageError` if the image is too large."""

    item: Item
    path: str
    outcome: Outcome
    shape: tuple[int, int]
    level: int

    @property
    def reduction(self) -> tuple[float, float]:
        """Down and across: the pixels of the full size to one of the run's level."""

    @property
    def pixel_size(self) -> tuple[float, float] | None:
        """Down and across, in metres."""

    def png(self) -> bytes:
        """The mask, as the run paints one."""

    def labels(self) -> NDArray[Any]: ...

    def label_windows(self, windows: Iterable[Window]) -> Iterator[NDArray[Any]]: ...

    def original(self) -> AbstractContextManager[Original]: ...

    def picture(self) -> NDArray[np.uint8]:
        """(rows, columns, 3): the original as the report shows it."""


class Collection(Protocol):
    names: list[str]  # of the classes, from label 1
    ignored: set[int]  # the labels that no pixel has, since their classes are left out
    originals: Folder
    image_url: str | None  # the address of that folder for a browser, if the user gave one

    def paths(self) -> Iterator[str]:
        """Those of all the inputs, the failed ones too."""

    def map[T](self, encode: Callable[[Segmented], T]) -> Iterator[T]:
        """Encode each image, on threads, in the order of the paths. There is at least one.

        An `ImageError` leaves that image out, and the user is told why.
        """

    def remark(self, path: str, sentence: str) -> None:
        """Tell the user something about an image that is exported all the same."""


def remark_on_parts(collection: Collection, image: Segmented) -> None:
    """For a format that names each image's file, and cannot say which part of it is meant."""
    if image.item.plane or image.level:
        collection.remark(
            image.path,
            "It is a plane or a level of a file; other tools need that saved as an image of its own.",
        )


def windows_of(shape: tuple[int, int], rows: int, columns: int) -> list[Window]:
    """Windows of at most this size that cover an image, row by row."""
    return [
        Window(top, left, min(rows, shape[0] - top), min(columns, shape[1] - left))
        for top in range(0, shape[0], rows)
        for left in range(0, shape[1], columns)
    ]
