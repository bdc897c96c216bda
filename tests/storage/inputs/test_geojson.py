import json

import pytest

from ifsce import ImageError
from ifsce.storage.inputs.zones import parse_geojson

SQUARE = {"type": "Polygon", "coordinates": [[[0, 0], [4, 0], [4, 4, 120.5], [0, 4]]]}


def feature(geometry=SQUARE, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties or None}


def parsed(content, field=None, encoding="utf-8"):
    return parse_geojson(json.dumps(content, ensure_ascii=False).encode(encoding), field)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_features_are_named_by_field_then_name_then_number(encoding):
    features = [
        feature(Plot=7.0, name="a"),
        feature(name="Süd", Plot=None),
        feature({"type": "Point", "coordinates": [1, 2]}),
        feature(None, Plot=0),
        feature(Plot={"name": "Tumor", "color": [200, 0, 0]}),
    ]
    found = parsed({"type": "FeatureCollection", "features": features}, "plot", encoding)
    assert found.names == ["7", "Süd", "3", "0", "Tumor"]
    assert list(map(len, found.shapes)) == [1, 1, 0, 0, 1]


@pytest.mark.parametrize(
    "content",
    [
        SQUARE,
        feature(),
        [feature()],
        feature({"type": "MultiPolygon", "coordinates": [SQUARE["coordinates"]]}),
        feature({"type": "GeometryCollection", "geometries": [SQUARE]}),
    ],
)
def test_every_wrapping_gives_the_same_closed_ring(content):
    [[[ring]]] = parsed(content).shapes
    assert ring.tolist() == [[0, 0], [4, 0], [4, 4], [0, 4], [0, 0]]


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("EPSG:32614", "EPSG:32614"),
        ("urn:ogc:def:crs:EPSG::32615", "EPSG:32615"),
        ("urn:ogc:def:crs:EPSG:6.6:4326", "EPSG:4326"),
        ("urn:ogc:def:crs:OGC:1.3:CRS84", "OGC:CRS84"),
        ("www.opengis.net/def/crs/EPSG/0/3857", "EPSG:3857"),
    ],
)
def test_a_crs_comes_down_to_its_code(name, crs):
    assert parsed({"features": [feature()], "crs": {"type": "name", "properties": {"name": name}}}).crs == crs


@pytest.mark.parametrize(
    ("content", "field", "message"),
    [
        ({"features": []}, None, "no polygons"),
        ({"classes": [1]}, None, "not GeoJSON"),
        (3, None, "not GeoJSON"),
        ({"type": "Polygon", "coordinates": [[[0, None], [1, 1], [2, 0]]]}, None, "pairs of numbers"),
        ([feature(ID=1)], "plot", "No feature has a property 'plot'; its properties are ID"),
        ({"features": [feature()], "crs": {"properties": {"name": "site.prj"}}}, None, "no EPSG code"),
    ],
)
def test_bad_files_name_their_fault(content, field, message):
    with pytest.raises(ImageError, match=message):
        parsed(content, field)
