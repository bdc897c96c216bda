import json

import numpy as np
import pytest

from ifsce import UsageError
from ifsce.pipeline.collection.kinds.table import Table
from ifsce.pipeline.collection.palette import Entry, Palette
from ifsce.pipeline.methods import method_for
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
        (TEXT.replace('"id": 2', '"id": 1'), "each 'id' from 1 to 2 once"),
        (TEXT.replace("false", '"yes"'), "'ignore' in class 1 must be true or false"),
        (TEXT.replace('"table"', '"os"'), "no model of the kind 'os'"),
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


RELEASED = {
    "ifsce_palette": 1,
    "note": "spring",
    "classes": [
        {"name": "flower", "color": "gold", "centers": [[84.6, -11.8, 61.2]], "spreads": [2], "note": "rare"},
        {"name": "soil", "color": "#967355", "centers": [[51.2, 9.6, 21.9], [20, 4, 9]], "spreads": [6, 5]},
        {"name": "plant", "color": "#3c8232", "centers": [[48.4, -38.4, 36.0]], "spreads": [5]},
    ],
    "space": "lab",
    "light": [[0.0908, 0, 0], [0.0892, 0.0169, 0], [0.0892, 0.0084, 0.0147]],
    "drift": 3.0,
    "reach": 13.6,
    "bit_depth": 12,
    "fit": {"k": "3"},
}


@pytest.mark.parametrize("gain", [0.7, 1, 1.1])
def test_a_released_palette_applies_with_its_names_colours_and_notes(tmp_path, gain):
    (file := tmp_path / "palette.json").write_text(json.dumps(RELEASED))
    image = np.array([[[225, 215, 90], [150, 115, 85], [60, 130, 50], [58, 46, 36]]]) * gain
    for values in image.astype(np.uint8), (image * 16).astype(np.uint16):
        result = segment(values, palette=file)
        assert (result.labels.tolist(), result.mean_confidence > 0.9) == ([[1, 2, 3, 2]], True)
    palette = Palette.of(RELEASED)
    assert Palette.decode(palette.encode(), "it") == palette
    assert (palette.names, palette.colors[0], palette.groups) == (
        ["flower", "soil", "plant"],
        "#ffd700",
        [1, 2, 0],
    )
    assert (palette.content()["note"], palette.content()["classes"][0]["note"]) == ("spring", "rare")
