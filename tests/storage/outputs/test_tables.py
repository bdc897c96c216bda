import codecs

import pandas as pd
import pytest

import ifsce
from ifsce.storage.inputs.path_lists import is_path_list, read_path_list
from ifsce.storage.outputs.csv_files import to_csv
from tests.scenes import save, scene, table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("leaf.jpg", b"path\r\nleaf.jpg\r\n"),
        ("Blüte.jpg", b"\xef\xbb\xbfpath\r\nBl\xc3\xbcte.jpg\r\n"),
        ("Bl\udcfcte.jpg", b"path\r\nBl\\udcfcte.jpg\r\n"),
    ],
)
def test_only_a_table_that_is_not_ascii_has_a_byte_order_mark(text, expected):
    assert to_csv([["path"], [text]]) == expected


def test_the_mark_comes_and_goes_with_the_names_of_a_run(tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    save(photos / "a.png", scene(0))
    save(photos / "b.png", scene(1))
    flower = save(photos / "Blüte.png", scene(2))
    for names, start in (["Blüte.png"], codecs.BOM_UTF8), (["Bluete.png"], b""):
        flower = flower.rename(photos / names[0])
        ifsce.run(photos, out, k=3, workers=0, quiet=True)
        for name in "images.csv", "areas.csv":
            assert (out / name).read_bytes().startswith(start + b"path,")
            assert set(pd.read_csv(out / name)["path"]) == {*names, "a.png", "b.png"}
            assert table(out, name)[0]["path"] == names[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_of_marked_images_may_have_a_byte_order_mark(tmp_path, encoding):
    flower = save(tmp_path / "Blüte.png", scene(0)).as_posix()
    (marked := tmp_path / "marked.txt").write_text(f"{flower}\n", encoding)
    assert is_path_list(str(marked))
    assert read_path_list(str(marked)) == [flower]
