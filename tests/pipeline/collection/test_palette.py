import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifsce import UsageError
from ifsce.pipeline.collection.fit import fit
from ifsce.pipeline.collection.kinds.table import Table
from ifsce.pipeline.collection.members import member
from ifsce.pipeline.collection.palette import Entry, Palette
from ifsce.pipeline.methods import method_for
from ifsce.pipeline.pixels.picture import picture
from ifsce.pipeline.segment import apply, segment
from ifsce.settings import Settings

ENTRIES = (Entry("été", "#102030", 1), Entry("dry soil", "#ffeedd", 2, note='"checked"'))
TABLE = Table("lab", ("10 0 -5 1", "70 9 9 0.5, 90 2 9 0.5"), 4.0, 9.0)
PALETTE = Palette(ENTRIES, TABLE, fit=(("k", "2"),))
TEXT = PALETTE.encode().decode()


@pytest.mark.parametrize(
    "file",
    [
        *(TEXT.replace("\n", "\r\n").encode(name) for name in ("utf-8", "utf-8-sig", "utf-16")),
        json.dumps(PALETTE.content(), sort_keys=True, indent="\t").replace(".0,", ",").encode(),
        TEXT.replace("été", " e\u0301te\u0301\u200b").replace("dry soil", "dry\u00a0soil ").encode(),
        TEXT.replace("#ffeedd", " #FED").replace('"#102030"', "[16, 32, 48]").encode(),
        TEXT.replace('"ignore": false,', "").encode(),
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
        (TEXT.replace("4.0", "4.0,,"), "a comma too many"),
        (TEXT.replace('"color"', '"colour"'), "class 1 has the key 'colour'"),
        (TEXT.replace('"id"', '"name"'), "gives 'name' twice"),
        (TEXT.replace("#ffeedd", "#ffeed"), "'color' in class 2 must be a colour"),
        (TEXT.replace("dry soil", " "), "'name' in class 2 must be"),
        (TEXT.replace("dry soil", "ÉTÉ"), "differ only in case"),
        (TEXT.replace("90 2", "NaN 2"), "'swatches' in the model must be"),
        (TEXT.replace('"ifsce_palette": 2', '"ifsce_palette": 3'), "upgrade ifsce"),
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
    assert len({method.stages["classified"].key for method in methods}) == 1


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
    return fit([member(picture(image), segment(image, k).labels) for image in images], k, space)
