"""Zones against shapely, and areas on the ground against closed formulas."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from ifsce.pipeline.measures.calibration import Calibration
from ifsce.pipeline.measures.frames import Frame
from ifsce.pipeline.measures.zones import Cover, LabelZones, PolygonZones, cover, grid, zones_at
from tests.earth import ground_area

FRAME = Frame(0, 0, 40, 50)
PIXELS = Calibration.of(None)


def star(random):
    """With a hole, and often partly outside the frame."""
    centre, angles = random.uniform(-10, 60, 2), np.linspace(0, 2 * np.pi, 9)[:-1]
    ways = np.column_stack([np.cos(angles), np.sin(angles)])
    return [centre + ways * random.uniform(low, high, (8, 1)) for low, high in ((8, 25), (1, 6))]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 999), st.integers(5, 50))
def test_a_zone_holds_the_pixels_whose_centres_it_covers(seed, side):
    random = np.random.default_rng(seed)
    shapes, labels = (
        [[star(random) for _ in range(parts)] for parts in (1, 3, 0, 2)],
        random.integers(0, 4, (40, 50)),
    )
    zones = PolygonZones("abcd", shapes)
    found = Cover.sum([cover(labels[t.within(FRAME)], 3, t, zones, PIXELS) for t in FRAME.tiles(side, side)])
    counts = dict(zip(found.zones.tolist(), found.pixels.tolist(), strict=True))
    rows, columns = np.mgrid[:40, :50] + 0.5
    assert counts[0] == np.bincount(labels.ravel()).tolist()
    for zone, shape in enumerate(shapes, 1):
        outline = shapely.union_all([shapely.Polygon(rings[0], rings[1:]) for rings in shape])
        inside = shapely.contains_xy(outline, columns, rows)
        assert counts.get(zone, [0] * 4) == np.bincount(labels[inside], minlength=4).tolist()


def test_a_grid_shares_out_every_pixel_of_its_frame_once():
    zones = grid(28, 4, Frame(3, 5, 38, 47))  # some lines pass through the centres of pixels
    found = cover(np.ones((40, 50), np.uint8), 1, FRAME, zones, PIXELS)
    assert found.pixels[1:].sum() == 35 * 42
    assert [zones.names[at] for at in (0, 3, 4, 103, 104, -1)] == ["A1", "A4", "B1", "Z4", "AA1", "AB4"]
    assert zones_at(zones, np.array([[3.0, 5], [3, 46], [37, 46], [2, 5]])).tolist() == [1, 4, 112, 0]


def test_a_point_is_in_the_smallest_zone_that_holds_it():
    square = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
    zones = PolygonZones("abc", [[[square * side]] for side in (20, 5, 10)])
    assert zones_at(zones, np.array([[2.0, 2], [7, 7], [15, 15], [30, 2]])).tolist() == [2, 3, 1, 0]


def test_the_zones_of_a_label_image_are_its_values():
    random = np.random.default_rng(0)
    values, labels = random.choice([-1, 0, 7, 70_000], (40, 50)), random.integers(0, 3, (40, 50))
    found = cover(labels, 2, FRAME, LabelZones(lambda frame: values[frame.within(FRAME)]), PIXELS)
    assert found.zones.tolist() == [0, 7, 70_000]
    assert found.pixels[1:].tolist() == [np.bincount(labels[values == zone]).tolist() for zone in (7, 70_000)]


def mercator_latitude(y):
    return np.degrees(np.arctan(np.sinh(y / 6378137)))


@pytest.mark.parametrize(
    ("crs", "transform", "latitude", "degrees_across"),
    [
        ("EPSG:4326", (0.1, 0, 177, 0, -0.5, 70), lambda y: y, 5.0),
        ("EPSG:4326", (1e-7, 0, -90, 0, -1e-7, -33), lambda y: y, 5e-6),
        ("EPSG:3857", (2e4, 0, 0, 0, -3e4, 9e6), mercator_latitude, np.degrees(1e6 / 6378137)),
        ("EPSG:3857", (0.05, 0, 1e6, 0, -0.05, 8e6), mercator_latitude, np.degrees(2.5 / 6378137)),
    ],
)
def test_areas_on_a_map_are_those_on_the_ground(crs, transform, latitude, degrees_across):
    labels = np.repeat([1, 2], 20)[:, None] * np.ones(50, np.uint8)
    found = cover(labels, 2, FRAME, None, Calibration.on_map((crs, transform), 40, 50))
    north, middle, south = latitude(transform[5] + transform[4] * np.array([0, 20, 40]))
    expected = [ground_area(middle, north, degrees_across), ground_area(south, middle, degrees_across)]
    assert found.areas[0, 1:].tolist() == pytest.approx(expected, rel=1e-4)


def test_a_map_that_is_not_tied_to_the_earth_has_no_ground_areas():
    assert Calibration.on_map(('LOCAL_CS["site",UNIT["metre",1]]', (1, 0, 0, 0, -1, 0)), 40, 50) is None
