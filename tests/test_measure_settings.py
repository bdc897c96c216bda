"""Units, grids and name patterns as people type them."""

import pytest

from ifsce import UsageError
from ifsce.settings import RunSettings, units
from ifsce.settings.name_patterns import NamePattern


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *(
            (typed, (0.5, 0.5, "um"))
            for typed in ("0.5um", "0.5 µm", "0,5 \u03bcm", ".5 Microns/pixel", "500 nm")
        ),
        *((typed, (0.5, 0.5, "mm")) for typed in ("0,5 mm", "0.05cm", "2 px/mm", "5e-1\u00a0MM per px")),
        *((typed, (25.4 / 300, 25.4 / 300, "mm")) for typed in ("300 DPI", "300ppi", "300 pixels per inch")),
        ("0,125 m", (0.125, 0.125, "m")),
        ("0.2x0.3mm", (0.2, 0.3, "mm")),
        ("200 um \u00d7 0.3 mm", (0.2, 0.3, "mm")),
        ("254x127dpi", (0.1, 0.2, "mm")),
        ("px", (1, 1, "px")),
    ],
)
def test_pixel_sizes(typed, expected):
    assert units.pixel_size(typed) == pytest.approx(expected)
    assert RunSettings.of(RunSettings(pixel_size=typed).as_dict()).given_size == pytest.approx(expected)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *((typed, (30, "px")) for typed in (30, "30", "30 px", "29.5 pixels")),
        *((typed, (2.5, "mm")) for typed in ("2.5mm2", "2,5 mm²", "2.5 mm^2", "2.5 sq mm", "0.025cm2")),
        ("1.234 µm²", (1.234, "um")),
    ],
)
def test_least_areas(typed, expected):
    given = RunSettings(objects=2, min_area=typed)
    assert RunSettings.of(given.as_dict()).least_area == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"pixel_size": typed}, "a size with its unit")
            for typed in (0.5, "0mm", "-1mm", "0dpi", "2 mm2", "2px")
        ),
        ({"pixel_size": "1,200 dpi"}, "one meaning, with 1200 or 1.2000"),
        ({"pixel_size": "1.200 dpi"}, "one meaning"),
        ({"objects": 1, "min_area": "2mm"}, "an area such as 2mm2"),
        ({"zones": "grid:4"}, "rows x columns"),
        ({"zones": "grid:0x5"}, "rows x columns"),
        ({"objects": "1,,2"}, "by name or number"),
        ({"split": True}, "split is for objects"),
        ({"zones": "grid:2x2", "zone_field": "id"}, "GeoJSON"),
        ({"names": "genotype_date"}, "a pattern such as"),
        ({"names": "{a}_{b"}, "a pattern such as"),
        ({"names": "{a}{b}"}, "text between two columns"),
        ({"names": "{a}_{a}"}, "each column once"),
    ],
)
def test_what_is_unclear_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        RunSettings.of(options)


def test_a_config_file_tells_a_grid_from_a_path(tmp_path):
    for typed, expected in ("Grid: 4 X 5", "grid:4x5"), ("plots.geojson", str(tmp_path / "plots.geojson")):
        (tmp_path / "a.toml").write_text(f'zones = "{typed}"\nobjects = [2, "leaf"]')
        found = RunSettings.of({"config": tmp_path / "a.toml"})
        assert (found.zones, found.objects) == (expected, ("2", "leaf"))


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("{genotype}_{date}", "trays/wt_2026-03-01.JPG", [("wt", "2026-03-01")]),
        ("{day}/{genotype}_*", "trays/3/wt_a_b.ome.tif", [("3", "wt")]),
        ("{day}\\{genotype}.jpg", "3/wt.jpg", [("3", "wt")]),
        ("{genotype}_{dose}", "wt_0.5.png", [("wt", "0.5")]),
        ("{letter:1}{number}_x", "B12_x.png", [("B", "12")]),
        ("{genotype}_{date:4}", "col_0_0301.png", [("col_0", "0301")]),
        ("{genotype}_{date}", "col_0_0301.png", [("col", "0_0301"), ("col_0", "0301")]),
        ("{genotype}_{date}", "wt_1/leaf.png", []),
        ("Bl\u00fcte (x){n}", "Blu\u0308te (x)3.png", [("3",)]),
    ],
)
def test_name_patterns(pattern, path, expected):
    assert NamePattern(pattern).readings(path) == expected


def test_a_pattern_may_name_the_plane_or_leave_it():
    assert NamePattern("{well}_{dye}").values("a/B2_dapi.tif", "/t03") == ("B2", "dapi")
    assert NamePattern("{well}_{dye}/t{hour}").values("a/B2_dapi.tif", "/t03") == ("B2", "dapi", "03")
