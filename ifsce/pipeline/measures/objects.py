"""The measures of objects, which are those of scikit-image's `regionprops`.

To add one, give `Objects` a property and name it in `MEASURES`. The store, the tables and Python follow.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import UsageError
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles1, Doubles2, Ints1
from ifsce.pipeline.measures.calibration import Calibration, pixel_areas
from ifsce.pipeline.measures.convex_hulls import hull_pixels
from ifsce.pipeline.measures.frames import Frame
from ifsce.pipeline.measures.pieces import Pieces
from ifsce.pipeline.measures.zones import NO_ZONE, Zones, named, zones_at
from ifsce.settings.units import Area

MEASURES = ("row", "column", "length", "width", "perimeter", "solidity", "color", "on_edge")
"""The columns of `objects.csv` after `unit`."""

Columns = dict[str, NDArray[Any]]
"""By name: the MEASURES, `class`, `zone`, `pixels`, `area`, and `first`, the (n, 2) first pixels."""


@dataclass(frozen=True)
class Objects:
    """Each property has a value for each piece. Lengths are in the calibration's unit."""

    pieces: Pieces
    calibration: Calibration
    frame: Frame  # the image, less any crop

    @property
    def area(self) -> Doubles1:
        return self.pieces.pixels * pixel_areas(self._metrics)

    @property
    def row(self) -> Doubles1:
        return self.centroids[:, 0]

    @property
    def column(self) -> Doubles1:
        return self.centroids[:, 1]

    @property
    def length(self) -> Doubles1:
        return self._axes[0, :]

    @property
    def width(self) -> Doubles1:
        return self._axes[1, :]

    @property
    def perimeter(self) -> Doubles1:
        down, across, _ = self._metrics
        return np.asarray(np.vecdot(self.pieces.steps, np.sqrt([down, across, down + across]).T))

    @property
    def solidity(self) -> Doubles1:
        return self.pieces.pixels / hull_pixels(self.pieces)

    @property
    def color(self) -> Bytes2:
        return np.asarray(np.rint(self.pieces.rgb / self.pieces.pixels[:, None]), np.uint8)

    @property
    def on_edge(self) -> NDArray[np.bool_]:
        return np.asarray((self.pieces.box == self.frame).any(axis=1))

    @cached_property
    def centroids(self) -> Doubles2:
        return self.pieces.first + self.pieces.moments[:, :2] / self.pieces.pixels[:, None]

    @cached_property
    def _metrics(self) -> Doubles2:
        return self.calibration.at(self.centroids)

    @cached_property
    def _axes(self) -> Doubles2:
        """Of the ellipse with the same covariance C: 4 sqrt(eigenvalues of C G), for the pixel's metric G."""
        r, c, rr, cc, rc = self.pieces.moments.T / self.pieces.pixels
        rr, cc, rc = rr - r * r, cc - c * c, rc - r * c
        down, across, skew = self._metrics
        upper, lower = rr * down + rc * skew, cc * across + rc * skew
        gap = (upper - lower) ** 2 + 4 * (rr * skew + rc * across) * (rc * down + cc * skew)
        halves = (upper + lower + np.multiply.outer([1, -1], np.sqrt(gap.clip(0)))) / 2
        return np.asarray(4 * np.sqrt(halves.clip(0)))


@dataclass(frozen=True)
class Ruler:
    """How the pieces of one image are measured."""

    calibration: Calibration
    frame: Frame  # the image, less any crop
    least: Area | None = None
    zones: Zones | None = None

    def is_large(self, pieces: Pieces) -> NDArray[np.bool_]:
        if self.least is None:
            return np.ones(len(pieces), bool)
        areas = Objects(pieces, self.calibration, self.frame).area
        return self.calibration.reaches(self.least, pieces.pixels, areas)

    def measure(self, pieces: Pieces) -> Columns:
        """Those that are large enough."""
        pieces = pieces.take(self.is_large(pieces))
        objects = Objects(pieces, self.calibration, self.frame)
        zones: Ints1 = (
            zones_at(self.zones, objects.centroids) if self.zones else np.full(len(pieces), NO_ZONE)
        )
        known = {"first": pieces.first, "class": pieces.label, "zone": zones, "pixels": pieces.pixels}
        return known | {name: getattr(objects, name) for name in ("area", *MEASURES)}


def in_reading_order(parts: Sequence[Columns]) -> Columns:
    """Joined, and sorted by their first pixels, which is how scikit-image numbers objects."""
    order = np.lexsort(np.concatenate([part["first"] for part in parts]).T[::-1])
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def as_table(
    objects: Columns, first: int, names: Sequence[str], zone_names: Sequence[str], unit: str
) -> dict[str, Any]:
    """The columns of `objects.csv` after `path`, for objects that are numbered from `first`."""
    digits = objects["color"].tobytes().hex()
    return (
        {
            "object": first + np.arange(len(objects["class"])),
            "class": objects["class"],
            "name": np.array(names, object)[objects["class"] - 1],
            "zone": named(objects["zone"], zone_names),
            "pixels": objects["pixels"],
            "area": objects["area"],
            "unit": unit,
        }
        | {name: objects[name] for name in MEASURES}
        | {"color": np.array([f"#{digits[at : at + 6]}" for at in range(0, len(digits), 6)], object)}
    )


def class_labels(wanted: Sequence[str], names: Sequence[str], ignored: Sequence[int] = ()) -> list[int]:
    """The labels of classes that are given by name or number. `names` are those from label 1."""
    folded = [name.casefold() for name in names]
    labels = set()
    for given in wanted:
        if given in names or given.casefold() in folded:
            label = 1 + (names.index(given) if given in names else folded.index(given.casefold()))
        else:
            label = int(given) if given.isdecimal() else 0
        if not 1 <= label <= len(names):
            is_named = any(name != f"class {number}" for number, name in enumerate(names, 1))
            known = ", ".join(f"{number} ({name})" for number, name in enumerate(names, 1))
            numbered = f"numbered 1 to {len(names)}, from dark to light, and have no names"
            raise UsageError(
                f"objects has no class {given!r}; the classes are {known if is_named else numbered}."
            )
        if label in ignored:
            raise UsageError(f"The class {names[label - 1]} is ignored, so it has no objects.")
        labels.add(label)
    return sorted(labels)
