"""What a format is given: a run's images, as one stream."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from ifsce.storage.backends.folders import Folder
from ifsce.storage.store.catalog import Outcome

T = TypeVar("T")


class Segmented(NamedTuple):
    """One image that has a result."""

    path: str
    outcome: Outcome
    mask: bytes  # the PNG file, as the run paints it
    original: Callable[[], NDArray[Any]]  # the pixels that `read_image` gives
    picture: Callable[[], NDArray[np.uint8]]  # those as the methods see them: (rows, columns, 3), 8-bit


class Collection(Protocol):
    names: list[str]  # of the classes, from label 1
    originals: Folder
    image_url: str | None  # the address of that folder for a browser, if the user gave one

    def paths(self) -> Iterator[str]:
        """Those of all the inputs, the failed ones too."""

    def map(self, encode: Callable[[Segmented], T]) -> Iterator[T]:
        """Encode each image, on threads, in the order of the paths. There is at least one.

        An `ImageError` leaves that image out, and the user is told why.
        """

    def remark(self, path: str, sentence: str) -> None:
        """Tell the user something about an image that is exported all the same."""
