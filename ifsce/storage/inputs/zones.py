"""Zones from GeoJSON, as QGIS and QuPath write it."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError, UsageError
from ifsce.settings.config import decode_text

SUFFIXES = (".geojson", ".json")
# Anything else, GDAL might take for a file or an address to fetch.
_CRS = re.compile(r"\b(EPSG|ESRI|OGC)(?:[:/][\d.]*(?=[:/]))?[:/](\w+)$", re.IGNORECASE)
_FARTHEST = 1e12

Polygon = list[NDArray[np.float64]]  # closed rings of (n, 2) x and y: the outline, and then its holes


class Features(NamedTuple):
    names: list[str]
    shapes: list[list[Polygon]]  # a point or a line has none
    crs: str  # empty if the file names none


def is_geojson(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def parse_geojson(data: bytes, field: str | None) -> Features:
    """A feature is named by its property `field`, else by `name`, else by its number from 1."""
    try:
        content = json.loads(decode_text(data, "It"))
        listed = content if isinstance(content, list) else content.get("features", [content])
        properties = [dict(each.get("properties") or {}) for each in listed]
        shapes = [list(_polygons(each.get("geometry", each))) for each in listed]
        crs = _crs(content.get("crs") if isinstance(content, dict) else None)
    except (ImageError, UsageError) as error:
        raise ImageError(str(error)) from None
    except json.JSONDecodeError as error:
        raise ImageError(f"It is not valid JSON at line {error.lineno}: {error.msg}.") from None
    except AttributeError, IndexError, KeyError, OverflowError, RecursionError, TypeError, ValueError:
        raise ImageError("It is not GeoJSON, or its coordinates are not pairs of numbers.") from None
    if not any(shapes):
        raise ImageError("It has no polygons; points and lines have no area.")
    known = list(dict.fromkeys(key for each in properties for key in each))
    keys = [_key(known, wanted) for wanted in (field, "name") if wanted]
    if field and not keys[0]:
        others = f"its properties are {', '.join(known)}" if known else "it has no properties"
        raise ImageError(f"No feature has a property {field!r}; {others}.")
    names = [
        next(filter(None, (_text(each.get(key)) for key in keys)), str(number))
        for number, each in enumerate(properties, 1)
    ]
    return Features(names, shapes, crs)


def _key(known: list[str], wanted: str) -> str | None:
    """In any case, as shapefiles and KML leave `NAME` and `Name`."""
    return wanted if wanted in known else next((key for key in known if key.lower() == wanted.lower()), None)


def _text(value: Any) -> str:
    if isinstance(value, dict):  # QuPath's `classification`
        value = value.get("name") or ": ".join(value.get("names", []))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()


def _polygons(geometry: Any) -> Iterator[Polygon]:
    kind = geometry and geometry["type"]
    if kind == "GeometryCollection":
        for each in geometry["geometries"]:
            yield from _polygons(each)
    elif kind in ("Polygon", "MultiPolygon"):
        for rings in geometry["coordinates"] if kind == "MultiPolygon" else [geometry["coordinates"]]:
            polygon = [np.array([(x, y) for x, y, *_ in [*ring, ring[0]]], float) for ring in rings if ring]
            if not all((np.abs(ring) < _FARTHEST).all() for ring in polygon):
                raise ValueError
            if polygon:
                yield polygon


def _crs(member: Any) -> str:
    if not member:
        return ""
    given = member if isinstance(member, str) else member["properties"]
    name = given if isinstance(given, str) else given.get("name") or f"EPSG:{given.get('code', '')}"
    if not (code := _CRS.search(name.strip())):
        raise ImageError("Its CRS has no EPSG code; save it again in longitude and latitude (EPSG:4326).")
    return f"{code[1]}:{code[2]}".upper()
