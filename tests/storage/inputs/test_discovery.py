import os

import pytest

from ifsce import UsageError
from ifsce.storage.inputs.discovery import discover


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()

    return make


def found(*inputs, out="out", references=()):
    return [entry.path for entry in discover(inputs, out, references).entries]


def test_a_folder_is_searched_and_the_rest_counted(make):
    images = ["a/1.jpg", "a/1.png", "b/1.JPG", "b/c/2.TIF", "raw.cr2", "x.jpeg"]
    others = ["._a.tif", ".DS_Store", "Thumbs.db", "notes.txt", ".ipynb_checkpoints/1.png"]
    make(*(f"in/{name}" for name in images + others))
    assert found("in") == found("in/") == found("./in/a/..") == images
    assert discover(["in"], "out").passed_over == len(others)


def test_paths_start_at_the_folder_that_holds_every_input(make):
    make("x/a/1.png", "x/ab/1.png")
    assert found("x/a/1.png") == ["1.png"]
    assert found("x/a", "x/ab") == found("x/ab/1.png", "x/a", "x") == ["a/1.png", "ab/1.png"]


def test_globs(make):
    make("in [1]/1.png", "in [1]/2.jpg", "in [1]/a/3.png", "in [1]/a/b/4.png", "in [1]/[5].png")
    assert found("in [1]/?.png") == ["1.png"]
    assert found("in [1]/[12].*") == ["1.png", "2.jpg"]
    assert found("in [1]/[5].png") == ["[5].png"]
    assert found("in [1]/**/?.png") == ["1.png", "a/3.png", "a/b/4.png"]
    assert found("in [1]/a*") == ["a/3.png", "a/b/4.png"]


def test_outputs_and_references_are_not_inputs(make):
    make("in/1.png", "in/out/masks/1.png.png", "in/out/mine.png", "in/truth/1.png")
    make("in/earlier/store.zarr/zarr.json", "in/earlier/masks/1.png.png")
    assert found("in", out="in/out", references=["in/truth"]) == ["1.png"]
    assert found("in/out", out="in/out") == ["mine.png"]
    with pytest.raises(UsageError, match="part of the output"):
        found("in/out/masks", out="in/out")
    with pytest.raises(UsageError, match="part of the output"):
        found("in", out="in/out", references=["in/out/masks"])


def test_a_shell_s_glob_may_take_in_notes_but_a_faulty_list_is_still_refused(make, tmp_path):
    make("in/1.png", "in/a/2.png", "in/paths.csv")
    (text := tmp_path / "in/notes.txt").write_text("By the river, 12/03\nhttps://example.org\n")
    assert found("in/1.png", text) == ["1.png"]
    assert discover(["in/1.png", text], "out").passed_over == 1
    for lines in "gone.png", "gone\na":
        text.write_text(lines)
        with pytest.raises(UsageError, match="line 1"):
            found("in/1.png", text)
    with pytest.raises(UsageError, match=r"\.txt file of paths"):
        found("in/paths.csv")


def test_links_are_followed_but_not_in_circles(make, tmp_path):
    make("in/a/1.png", "far/2.png", "outside.png")
    links = {"in/far": "../far", "far/back": "../in", "in/a/up": "../..", "in/self.png": "self.png"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    os.mkfifo("in/pipe.png")
    assert found("in") == ["a/1.png", "far/2.png"]


def test_a_broken_link_is_listed_if_it_may_be_an_image_or_a_folder(make, tmp_path):
    make("in/1.png")
    for name in "2.png", "day2", "notes.txt":
        (tmp_path / "in" / name).symlink_to("gone")
    assert found("in") == ["1.png", "2.png", "day2"]


@pytest.mark.parametrize("given", ["nowhere", "in/nothing.png", "in", "in/*.png", "nowhere/*.png"])
def test_no_images_is_an_error_that_names_the_path(make, given):
    make("in/notes.md")
    with pytest.raises(UsageError) as error:
        found(given)
    assert given in str(error.value)


@pytest.mark.parametrize(
    "text",
    [
        "in/é 1.png\nin/b/2.png",
        "\ufeffin/é 1.png\r\n\r\nin/b/2.png\r\n",
        "  in/é 1.png \t\r \r./in/b\r",
        '"in\\é 1.png"\r\nin\\b\\2.png\r\n',
        "'in/e\u0301 1.png'\n\xa0in/b/2.png\n",
        "../in/é 1.png\n../in/b/2.png\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_list_as_people_save_it(make, tmp_path, text, encoding):
    make("in/é 1.png", "in/b/2.png", "in/unlisted.png", "lists/paths.txt")
    (tmp_path / "lists/paths.txt").write_bytes(text.encode(encoding))
    assert found("lists/paths.txt") == ["b/2.png", "é 1.png"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"both.png\0both.png\0", "UTF-8"),
        ("é.png".encode("cp1252"), "UTF-8"),
        ("é.png\ngone.png".encode(), "line 2"),
        (b"both.png", "could be"),
        (b"\n", "no images"),
    ],
)
def test_a_doubtful_list_is_refused(make, tmp_path, content, message):
    make("é.png", "both.png", "lists/both.png")
    (tmp_path / "lists/paths.txt").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        found("lists/paths.txt")
