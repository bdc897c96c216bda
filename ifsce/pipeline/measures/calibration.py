"""How large an image's pixels are. On a map, that changes from place to place."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Doubles3, Ints1
from ifsce.pipeline.measures import maps
from ifsce.settings.units import METRES, PIXEL, Area, PixelSize

_EVEN = 1e-5  # pixels that differ by less than this share are taken as equal
_PLACES = 129, 33


@dataclass(frozen=True, eq=False)
class Calibration:
    unit: str
    metrics: Doubles3
    """(3, rows, columns): d.d, a.a and d.a, for the steps d down and a across one pixel, in square units.

    They hold at places spread evenly from the image's first pixel to its last, or at one place for all.
    """
    spacing: tuple[float, float] = (np.inf, np.inf)  # between those places, in rows and in columns

    @classmethod
    def of(cls, size: PixelSize | None) -> Calibration:
        width, height, unit = size or (1.0, 1.0, PIXEL)
        return cls(unit, np.array([height**2, width**2, 0.0]).reshape(3, 1, 1))

    @classmethod
    def on_map(cls, georeference: maps.Georeference, rows: int, columns: int) -> Calibration | None:
        """In metres on the WGS 84 ellipsoid. None if the map is not tied to the Earth."""
        with suppress(maps.NoTransformError):
            metrics = _ground_metrics(georeference, rows, columns, (3, 3))
            if np.ptp(metrics, axis=(1, 2)).max() < _EVEN * metrics[:2].min():
                return cls("m", metrics[:, 1:2, 1:2])
            metrics = _ground_metrics(georeference, rows, columns, _PLACES)
            if np.isfinite(metrics).all():
                spacing = max(rows - 1, 1) / (_PLACES[0] - 1), max(columns - 1, 1) / (_PLACES[1] - 1)
                return cls("m", metrics, spacing)
        return None

    @property
    def is_even(self) -> bool:
        return self.metrics.shape[1:] == (1, 1)

    @property
    def areas(self) -> Doubles2:
        """A pixel's area at each of the places."""
        return pixel_areas(self.metrics)

    def at(self, points: Doubles2) -> Doubles2:
        """(3, n): the metrics at (n, 2) rows and columns."""
        if self.is_even:
            return np.broadcast_to(self.metrics[:, 0], (3, len(points)))
        from scipy.ndimage import map_coordinates

        places = (points / self.spacing).T
        return np.array([map_coordinates(each, places, order=1, mode="nearest") for each in self.metrics])

    def reaches(self, least: Area, pixels: Ints1, areas: Doubles1) -> NDArray[np.bool_]:
        """Which things of these sizes are at least so large."""
        if least.unit == PIXEL:
            return pixels >= least.size
        if self.unit == PIXEL:
            raise ImageError(
                f"It has no calibration, which a least area of {least} needs; give a pixel size."
            )
        return areas * (1 + 1e-9) >= least.size * (METRES[least.unit] / METRES[self.unit]) ** 2


def pixel_areas(metrics: Doubles2) -> Doubles1:
    down, across, skew = metrics
    return np.asarray(np.sqrt(down * across - skew**2))


def _ground_metrics(
    georeference: maps.Georeference, rows: int, columns: int, places: tuple[int, int]
) -> Doubles3:
    row, column = np.meshgrid(
        np.linspace(0.5, rows - 0.5, places[0]), np.linspace(0.5, columns - 0.5, places[1]), indexing="ij"
    )
    sides = np.stack([column, row], axis=-1) + np.reshape([0, 0.5, 0, -0.5, 0.5, 0, -0.5, 0], (4, 1, 1, 2))
    below, above, right, left = maps.on_earth(sides.reshape(-1, 2), georeference).reshape(4, *places, 3)
    with np.errstate(invalid="ignore"):
        down, across = below - above, right - left
        return np.array([np.vecdot(down, down), np.vecdot(across, across), np.vecdot(down, across)])
