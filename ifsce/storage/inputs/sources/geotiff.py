"""A GeoTIFF's place on the map, read from its tags and written to a mask's (OGC GeoTIFF 1.1).

The keys that define the CRS are carried as they are, so no library of projections is needed to place a mask.
"""

import json
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from math import cos, cosh, hypot, isclose, isfinite, pi, radians, sin, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from ifsce.storage.inputs.decoding.orientation import stored_grid
from ifsce.storage.inputs.sources.scene import Georeference

if TYPE_CHECKING:
    from tifffile import TiffPage

_SCALE, _TIEPOINT, _MATRIX, _DIRECTORY, _DOUBLES, _TEXT = 33550, 33922, 34264, 34735, 34736, 34737
# Keys, and their values.
_MODEL, _RASTER, _GEOGRAPHIC, _ANGLE, _PROJECTED, _UNIT, _UNIT_SIZE = 1024, 1025, 2048, 2054, 3072, 3076, 3077
_IS_PROJECTED, _IS_GEOGRAPHIC, _IS_POINT, _DEGREE, _USER_DEFINED = 1, 2, 2, 9102, 32767
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
_UTM = range(32601, 32761)
_WEB_MERCATOR = (3857, 3785)
_RADIUS, _ECCENTRICITY_SQUARED = 6378137.0, 0.00669437999014  # WGS 84

Keys = dict[int, Any]  # each a whole number, a list of floats or a text
Tag = tuple[int, str, Any]  # a code, a `struct` format letter, and the values


def georeference_of(page: TiffPage, orientation: int) -> Georeference | None:
    """Of the upright picture, where GDAL puts its pixels. None for a file with only control points."""
    scale, tie, matrix = (page.tags.valueof(code) for code in (_SCALE, _TIEPOINT, _MATRIX))
    if scale is not None and tie is not None and len(tie) >= 6 and scale[0] and scale[1]:
        a, b, d, e = scale[0], 0, 0, -abs(scale[1])  # GDAL takes a negative scale for a slip
        c, f = tie[3] - tie[0] * a, tie[4] - tie[1] * e
    elif matrix is not None and len(matrix) == 16:
        a, b, _, c, d, e, _, f = matrix[:8]
    else:
        return None
    if not isfinite(a + b + c + d + e + f) or a * e == b * d:
        return None
    keys = _keys(page)
    if keys.pop(_RASTER, None) == _IS_POINT:  # the tags place the centre of a pixel
        c, f = c - (a + b) / 2, f - (d + e) / 2
    is_projected = _PROJECTED in keys or keys.get(_MODEL) == _IS_PROJECTED
    code = keys.get(_PROJECTED if is_projected else _GEOGRAPHIC, 0)
    is_named = 0 < code < _USER_DEFINED and not (is_projected and _overrides_unit(code, _unit_of(keys)))
    transform = np.array([[a, b, c], [d, e, f]], float) @ stored_grid(
        page.imagelength, page.imagewidth, orientation
    )
    return Georeference(
        f"EPSG:{code}" if is_named else "",
        tuple(transform.ravel().tolist()),
        json.dumps(keys, separators=(",", ":")),
    )


def _unit_of(keys: Keys) -> float:
    """The metres in a projection's unit; 0 if the keys state none."""
    return _METRES.get(keys.get(_UNIT, 0)) or float(keys.get(_UNIT_SIZE, [0])[0])


@cache
def _overrides_unit(code: int, metres: float) -> bool:
    """As when a State Plane zone has the code for metres, and coordinates in feet. Only `geo` knows most."""
    if not metres or code in _UTM or code in _WEB_MERCATOR:
        return metres not in (0, 1)
    if not find_spec("rasterio"):
        return False
    import rasterio

    with suppress(rasterio.errors.CRSError), rasterio.Env():  # which keeps GDAL from printing its errors
        return not isclose(rasterio.CRS.from_epsg(code).linear_units_factor[1], metres)
    return False


def _keys(page: TiffPage) -> Keys:
    directory = page.tags.valueof(_DIRECTORY, ())
    doubles, text = page.tags.valueof(_DOUBLES, ()), page.tags.valueof(_TEXT, "")
    doubles = [doubles] if isinstance(doubles, float) else list(doubles)
    keys: Keys = {}
    for key, place, count, value in zip(*(directory[4 + at :: 4] for at in range(4)), strict=False):
        if place == _DOUBLES:
            keys[int(key)] = [float(number) for number in doubles[value : value + count]]
        elif place == _TEXT:
            stored = text.encode() if isinstance(text, str) else text
            keys[int(key)] = stored[value : value + count].decode(errors="replace").removesuffix("|")
        elif key and not place:
            keys[int(key)] = int(value)
    return keys


def _keys_of(place: Georeference) -> Keys:
    return {int(key): value for key, value in json.loads(place.keys or "{}").items()}


def tags_of(place: Georeference | None) -> list[Tag]:
    """The tags that put another TIFF of the same pixels in the same place."""
    if place is None:
        return []
    a, b, c, d, e, f = place.transform
    tags: list[Tag] = [(_MATRIX, "d", (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1))]
    if b == d == 0 and e < 0 < a:
        tags = [(_SCALE, "d", (a, -e, 0)), (_TIEPOINT, "d", (0, 0, 0, c, f, 0))]
    if not (keys := _keys_of(place)):
        return tags
    keys[_RASTER] = 1
    directory, doubles, text = [1, 1, 0, len(keys)], list[float](), b""
    for key, value in sorted(keys.items()):
        if isinstance(value, str):
            directory += [key, _TEXT, len(value.encode()) + 1, len(text)]
            text += value.encode() + b"|"
        elif isinstance(value, list):
            directory += [key, _DOUBLES, len(value), len(doubles)]
            doubles += value
        else:
            directory += [key, 0, 1, value]
    tags += [(_DIRECTORY, "H", directory), (_DOUBLES, "d", doubles), (_TEXT, "s", text)]
    return [tag for tag in tags if tag[2]]


def pixel_size_of(place: Georeference, rows: int, columns: int) -> tuple[float, float] | None:
    """Down and across, in metres; None if the unit is unknown.

    Degrees and Web Mercator's units are no lengths on the ground. They are converted at the image's centre.
    """
    keys = _keys_of(place)
    a, b, _, d, e, f = place.transform
    y = d * columns / 2 + e * rows / 2 + f
    code = keys.get(_PROJECTED)
    if keys.get(_MODEL) == _IS_GEOGRAPHIC and keys.get(_ANGLE, _DEGREE) == _DEGREE and abs(y) < 90:
        east, north = (radius * pi / 180 for radius in _radii(sin(radians(y)), cos(radians(y))))
    elif code in _WEB_MERCATOR and abs(y) < 4 * _RADIUS:
        cosine = 1 / cosh(y / _RADIUS)
        east, north = (radius / _RADIUS for radius in _radii(sqrt(1 - cosine**2), cosine))
        north *= cosine
    elif unit := _unit_of(keys) or float(code in _UTM):
        east = north = unit
    else:
        return None
    return hypot(b * east, e * north), hypot(a * east, d * north)


def _radii(sine: float, cosine: float) -> tuple[float, float]:
    """Metres to a radian of longitude and of latitude, at a latitude of this sine and cosine."""
    root = sqrt(1 - _ECCENTRICITY_SQUARED * sine**2)
    return _RADIUS * cosine / root, _RADIUS * (1 - _ECCENTRICITY_SQUARED) / root**3
