"""Between an image's pixels and the Earth. rasterio, an extra, knows the coordinate systems."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from ifsce.errors import ImageError
from ifsce.pipeline.compiled.arrays import Doubles2

Georeference = tuple[str, tuple[float, ...]]
"""A CRS and (a, b, c, d, e, f), with x = a column + b row + c and y = d column + e row + f."""

_LONGITUDE_LATITUDE = "OGC:CRS84"
_STRAIGHT, _MOST_BENDS = 256, 64  # an edge gets a corner every so many pixels, since it may bend on the way
_FROM_EARTH_CENTRE = "EPSG:4978"


class MissingPartError(ImageError):
    """rasterio is not installed."""


class NoTransformError(ImageError):
    """A coordinate system is unknown, or is not tied to the Earth."""


def rings_in_pixels(rings: Sequence[Doubles2], crs: str, georeference: Georeference) -> list[Doubles2]:
    """Closed rings of (n, 2) x and y as (column, row). One that has no place on this map comes back empty.

    With no `crs` they are in longitude and latitude or, if they cannot be, in the map's own system.
    """
    points, ends = np.concatenate(rings), np.cumsum([len(ring) for ring in rings])
    if not crs:
        crs = _LONGITUDE_LATITUDE if (np.abs(points) <= (360, 90)).all() else georeference[0]
    placed = _to_pixels(points, crs, georeference)
    if crs != georeference[0]:
        with np.errstate(invalid="ignore"):
            lengths = np.nan_to_num(np.hypot(*np.diff(placed, axis=0, append=placed[-1:]).T), posinf=0)
        lengths[ends - 1] = 0
        corners = (1 + lengths // _STRAIGHT).clip(max=_MOST_BENDS).astype(int)
        along = np.append(0, np.repeat(1 / corners, corners).cumsum()[:-1]).round(6)
        points = np.column_stack([np.interp(along, np.arange(len(points)), axis) for axis in points.T])
        placed, ends = _to_pixels(points, crs, georeference), corners.cumsum()[ends - 1]
    return [ring if np.isfinite(ring).all() else ring[:0] for ring in np.split(placed, ends[:-1])]


def _to_pixels(points: Doubles2, crs: str, georeference: Georeference) -> Doubles2:
    """(n, 2) x and y in `crs`, as (column, row) from the image's corner. Not finite where that fails."""
    own, affine = georeference
    matrix = np.reshape(affine, (2, 3))
    placed = points if crs == own else _transform(crs, own, *points.T)
    with np.errstate(invalid="ignore"):
        return np.asarray((placed - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T)


def on_earth(points: Doubles2, georeference: Georeference) -> Doubles2:
    """(n, 2) (column, row) at sea level, in (n, 3) metres from the Earth's centre."""
    crs, affine = georeference
    matrix = np.reshape(affine, (2, 3))
    placed = points @ matrix[:, :2].T + matrix[:, 2]
    return _transform(crs, _FROM_EARTH_CENTRE, *placed.T, np.zeros(len(points)))


def crs_in(geotiff: bytes) -> str:
    """As WKT, for a system that has no code. Empty if there is none."""
    with _rasterio().MemoryFile(geotiff) as file, file.open() as raster:
        return str(raster.crs.to_wkt()) if raster.crs else ""


def _rasterio() -> Any:
    try:
        import_module("rasterio.warp")
    except ImportError:
        raise MissingPartError(
            'A map needs a part that is not installed; run pip install "ifsce[geo]".'
        ) from None
    return import_module("rasterio")


def _transform(source: str, target: str, *axes: Any) -> Doubles2:
    rasterio = _rasterio()
    try:
        with rasterio.Env():  # which keeps GDAL from printing its errors
            return np.array(rasterio.warp.transform(source, target, *axes), float).T
    except Exception as error:  # GDAL's errors have no public class
        raise NoTransformError(
            f"Its coordinates cannot be converted: {str(error)[:200].rstrip('.')}."
        ) from None
