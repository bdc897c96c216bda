"""What a fit needs to know of a collection. Censuses add, in any order, to the same result."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2
from ifsce.pipeline.energy.graph import Graph, graph
from ifsce.pipeline.units.histogram import Histogram
from ifsce.pipeline.units.order_free import OrderFreeHistogram
from ifsce.settings import Settings

SAMPLE = 256
"""The most images from which the fit learns how classes move."""

_STEP = 8  # of the merged histogram's grid
_SIDE = 256 // _STEP
_WHOLE = 2**24  # each image adds this much, whatever its size; whole numbers add up exactly


def space_of(settings: Settings) -> str:
    return settings.space or "lab"


class Specimen(NamedTuple):
    histogram: OrderFreeHistogram
    """Without its map of pixels."""
    graph: Graph
    k: int
    """The number of classes that it has by itself."""


@dataclass
class Census:
    cells: Counter[int] = field(default_factory=Counter)
    specimens: dict[str, Specimen] = field(default_factory=dict)  # by the image's id
    images: int = 0

    def count(self, histogram: Histogram) -> None:
        if histogram.counts.size:
            cells = np.ravel_multi_index(tuple(histogram.colors.T.astype(int) // _STEP), (_SIDE,) * 3)
            shares = -(-histogram.counts * _WHOLE // histogram.counts.sum())
            for cell, share in zip(cells.tolist(), shares.tolist(), strict=True):
                self.cells[cell] += share
            self.images += 1

    def sample(self, image: str, histogram: OrderFreeHistogram, k: int, space: str) -> None:
        if histogram.counts.size:
            self.specimens[image] = Specimen(
                replace(histogram, index=np.zeros((0, 0), np.uint8)), graph(histogram, space=space), k
            )

    def __iadd__(self, other: Self) -> Self:
        self.cells.update(other.cells)
        self.specimens |= other.specimens
        self.images += other.images
        return self

    def merged(self) -> tuple[Doubles2, Doubles1]:
        """The whole collection as one histogram: RGB colours, and weights that sum to 1."""
        cells, shares = np.array(sorted(self.cells.items())).T
        corners = np.stack(np.unravel_index(cells, (_SIDE,) * 3), axis=1) * _STEP
        return corners.astype(float) + (_STEP - 1) / 2, shares / shares.sum()
