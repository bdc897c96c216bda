import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifsce import UsageError
from ifsce.pipeline.collection.census import Census
from ifsce.pipeline.collection.fit import fit, palette_of
from ifsce.pipeline.collection.palette import Entry, Palette
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.segment import apply, segment
from ifsce.settings import Settings

ENTRIES = (
    Entry("été", "#102030", ((10.0, 0.0, -5.0),), (3.0,)),
    Entry("dry soil", "#ffeedd", ((70.0, 9.0, 9.0), (90.0, 2.0, 9.0)), (5.0, 4.0)),
)
PALETTE = Palette(
    ENTRIES, "lab", ((0.1, 0.0, 0.0), (0.1, 0.01, 0.0), (0.1, 0.0, 0.01)), 3.0, 9.0, None, (("k", "2"),)
)
TEXT = PALETTE.encode().decode()


@pytest.mark.parametrize(
    "file",
    [
        *(TEXT.replace("\n", "\r\n").encode(name) for name in ("utf-8", "utf-8-sig", "utf-16")),
        json.dumps(PALETTE.content(), sort_keys=True, indent="\t").replace(".0,", ",").encode(),
        TEXT.replace("été", " e\u0301te\u0301\u200b").replace("dry soil", "dry\u00a0soil ").encode(),
        TEXT.replace("#ffeedd", " #FED").replace('"#102030"', "[16, 32, 48]").encode(),
        TEXT.replace('"spreads"', '"note": "checked", "spreads"').encode(),
    ],
)
def test_any_editor_s_file_is_the_same_palette(file):
    assert Palette.decode(file, "it") == PALETTE


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (TEXT.encode("cp1252"), "save it again as UTF-8"),
        (b"", "line 1, column 1"),
        (b"[" * 900_000, "nest too deeply"),
        (TEXT.replace("4.0", "4.0,"), "a comma too many"),
        (TEXT.replace('"color"', '"colour"'), "class 1 has the key 'colour'"),
        (TEXT.replace('"spreads"', '"name"'), "gives 'name' twice"),
        (TEXT.replace("#ffeedd", "#ffeed"), "'color' in class 2 must be a colour"),
        (TEXT.replace("dry soil", " "), "'name' in class 2 must be"),
        (TEXT.replace("dry soil", "ÉTÉ"), "differ only in case"),
        (TEXT.replace("90.0", "NaN"), "'centers' in class 2 must be"),
        (TEXT.replace('"ifsce_palette": 1', '"ifsce_palette": 2'), "upgrade ifsce"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_an_unclear_file_is_refused_with_its_cause(file, message):
    with pytest.raises(UsageError, match=message):
        Palette.decode(file if isinstance(file, bytes) else file.encode(), "it")


def test_the_order_of_entries_numbers_the_classes_and_outdates_no_stage():
    image = np.array([[[16, 32, 48], [240, 225, 210]]], np.uint8)
    methods = [method_for(Settings(), PALETTE._replace(entries=each)) for each in (ENTRIES, ENTRIES[::-1])]
    assert [apply(method, image).labels.tolist() for method in methods] == [[[1, 2]], [[2, 1]]]
    assert len({method.stages["adaptation"].key for method in methods}) == 1


@given(st.integers(0, 2**16), st.integers(1, 5), st.integers(1, 6), st.sampled_from(["rgb", "lab"]))
def test_any_images_give_a_palette_that_reads_back_and_labels_them(seed, colors, k, space):
    rng = np.random.default_rng(seed)
    shades = rng.integers(0, rng.choice([2, 256]), (colors, 3), np.uint8)
    images = [shades[rng.integers(0, colors, rng.integers(1, 6, 2))] for _ in range(3)]
    palette = fitted(images, k, space)
    assert Palette.decode(palette.encode(), "it") == palette
    for image in images:
        result = apply(method_for(Settings(), palette), image)
        assert list(np.bincount(result.labels.ravel(), minlength=result.k + 1)) == [0, *result.pixels]
        assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
        assert ((result.bounds[:, 0] <= result.fractions) & (result.fractions <= result.bounds[:, 1])).all()


def fitted(images, k, space="lab"):
    census = Census()
    for number, image in enumerate(images):
        census.count(histogram := segment(image, 1).histogram)
        census.sample(str(number), histogram, k, space)
    return palette_of(fit(census, k=k, max_k=8, space=space, seed=0), None, ())


@pytest.mark.parametrize(("mottle", "is_joined"), [(225, True), (255, False)])
def test_shape_joins_two_colours_only_where_colour_leaves_the_choice_open(mottle, is_joined):
    rng = np.random.default_rng(0)
    zones = np.repeat([0, 1, 2, 2, 2], 16)[None].repeat(64, axis=0)
    shades = [zones + (zones == 2) * rng.integers(0, 2, (16, 20)).repeat(4, 0).repeat(4, 1) for _ in range(4)]
    greys = np.array([60, 110, 165, mottle])
    images = [(greys[each] + rng.normal(0, 2, each.shape)).clip(0, 255).astype(np.uint8) for each in shades]
    palette = fitted(images, 3)
    assert [len(entry.centers) for entry in palette.entries] == [1, 1, 1 + is_joined]
    assert np.array_equal(apply(method_for(Settings(), palette), images[0]).labels, zones + 1) == is_joined


def test_a_class_that_runs_away_under_a_wild_light_still_reads_back():
    night = np.zeros((20, 35, 3), np.uint8)
    night[0, 0] = 130, 250, 70
    palette = fitted([night, np.arange(120, 132, dtype=np.uint8)[None]], 12, "rgb")
    assert Palette.decode(palette.encode(), "it") == palette
