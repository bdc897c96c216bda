"""Runs whose classes are taught by strokes."""

import json
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

import ifsce
from ifsce.cli.main import main
from ifsce.errors import UsageError
from ifsce.flows.jobs import headers
from ifsce.pipeline.taught import teacher
from ifsce.storage.inputs.examples import ExampleFolder
from tests.scenes import computed, masks, published, save, table
from tests.textures import NAMES, strokes_on, textured

COLORS = np.array([[0, 0, 0], [255, 0, 0], [0, 200, 0], [0, 0, 255]], np.uint8)


def lay_out(folder):
    for seed in range(5):
        image, truth = textured(seed)
        save(folder / f"in/{seed}.png", image)
        if seed < 2:
            save(folder / f"marks/{seed}.png", strokes_on(truth))
    (folder / "marks/classes.txt").write_text("\n".join(NAMES))
    return folder


def run(folder, **options):
    defaults = {"examples": folder / "marks", "workers": 0, "quiet": True}
    return ifsce.run(folder / "in", folder / "out", **defaults | options)


def palette(folder):
    return json.loads((folder / "out/palette.json").read_text())


@pytest.fixture
def job(tmp_path):
    return lay_out(tmp_path)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    run(folder := lay_out(tmp_path_factory.mktemp("plain")))
    return folder


def test_the_collection_gets_the_classes_and_the_palette_takes_them_elsewhere(plain, out):
    found = masks(plain / "out")
    assert all((found[f"{seed}.png"] == textured(seed)[1]).mean() > 0.93 for seed in range(5))
    assert [row["name"] for row in table(plain / "out", "areas.csv")[:3]] == list(NAMES)
    file = plain / "out/palette.json"
    np.testing.assert_array_equal(ifsce.segment(textured(4)[0], palette=file).labels, found["4.png"])
    assert published(ifsce.run(plain / "in", out, palette=file, workers=2).out) == published(plain / "out")


def test_the_run_says_how_well_it_holds_and_what_to_mark_next(job, capsys):
    save(
        job / "in/odd.png", np.random.default_rng(0).integers(0, 60, (96, 128, 3), np.uint8) + COLORS[3] // 2
    )
    words = ["run", job / "in", "--out", job / "out", "--examples", job / "marks", "--workers", "0"]
    assert main(list(map(str, words))) == 0
    said, summary = capsys.readouterr().out, ifsce.open_run(job / "out").summary
    assert "left out of the fit: smooth " in said
    assert "Most useful to mark next: odd.png, " in said
    assert sorted(summary["examples"]["mark_next"]) == ["2.png", "3.png", "4.png", "odd.png"]
    assert all(each["accuracy"] > 0.85 for each in summary["examples"]["left_out_accuracy"])
    assert [row["path"] for row in table(job / "out") if row["reason"]] == ["odd.png"]


def test_only_a_changed_stroke_fits_again_and_edits_outlast_it(job, monkeypatch):
    run(job)
    with monkeypatch.context() as patch:
        patch.delattr(teacher, "fit")
        save(job / "in/new.png", textured(9)[0])
        (job / "marks").rename(job / "moved")
        (job / "moved/classes.txt").write_text("\ufeffflat\r\nrough\r\n\r\nred\r\n", encoding="utf-8")
        assert run(job, examples=job / "moved").summary["classes"] == ["flat", "rough", "red"]
        assert computed(job / "out")["classified"] == 1
    edited = palette(job)
    edited["classes"][2] |= {"name": "rust", "color": "#123456"}
    (job / "out/palette.json").write_text(json.dumps(edited))
    save(job / "moved/3.png", strokes_on(textured(3)[1]))
    run(job, examples=job / "moved")
    assert computed(job / "out")["classified"] == 6
    assert palette(job)["classes"] == edited["classes"]


def test_a_sample_learns_from_all_the_strokes(job, plain):
    assert len(run(job, sample=1).images) == 1
    assert palette(job)["model"] == palette(plain)["model"]


def test_a_sample_finds_the_strokes_on_a_scenes_plane(tmp_path):
    save(tmp_path / "day/a.czi/s1/z00.png", strokes_on(textured(0)[1]))
    assert ExampleFolder(tmp_path, "").marked_files(["day/a.czi", "day/b.czi"]) == {"day/a.czi"}


def test_planes_of_many_bands_are_marked_by_name(tmp_path):
    scenes = [textured(seed) for seed in range(3)]
    stack = np.array([np.dstack([image, image[..., :2] // 2]) for image, _ in scenes], np.uint16) * 9
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in/a.tif", np.moveaxis(stack, 3, 1), imagej=True, metadata={"axes": "TCYX"})
    paths = ifsce.run(tmp_path / "in", tmp_path / "first", k=2, workers=0).images["path"]
    for path, (_, truth) in zip(paths[:2], scenes, strict=False):
        save(tmp_path / f"marks/{path}.png", strokes_on(truth))
    assert (run(tmp_path)[paths[2]].labels == scenes[2][1]).mean() > 0.9
    assert palette(tmp_path)["model"]["bands"] == 5


def test_a_tiled_image_is_taught_by_window_and_has_no_seams(tmp_path, monkeypatch):
    monkeypatch.setattr(headers, "LARGE", 500_000)
    image, truth = textured(1, (700, 1200))
    for folder, pixels in ("in", image), ("marks", strokes_on(truth)):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "slide.tif", pixels, tile=(256, 256))
    run(tmp_path, tile_size=512)
    labels = tifffile.imread(tmp_path / "out/masks/slide.tif.tif")
    np.testing.assert_array_equal(labels, ifsce.segment(image, palette=tmp_path / "out/palette.json").labels)
    assert (labels == truth).mean() > 0.97


def indexed(path, strokes, colors=COLORS, **options):
    image = Image.fromarray(strokes)
    image.putpalette(colors.tobytes())
    image.save(path, **options)


def layer(strokes, colors=COLORS):
    return np.dstack([colors[strokes], 255 * np.sign(strokes)])


def soft(strokes):
    """On black, with a fringe of every shade below each stroke."""
    painted, shades = COLORS[strokes], np.random.default_rng(0).uniform(0.1, 0.85, (*strokes.shape, 1))
    return np.where(strokes[..., None], painted, np.roll(painted, 1, axis=0) * shades).astype(np.uint8)


def recolored(label, color):
    return np.where(np.arange(4)[:, None] == label, color, COLORS).astype(np.uint8)


FORMS = {
    "indexed": lambda stem, s: indexed(f"{stem}.png", s),
    "napari": lambda stem, s: tifffile.imwrite(f"{stem}.tif", s.astype(np.int64), compression="zlib"),
    "ilastik": lambda stem, s: tifffile.imwrite(f"{stem}_Labels.tiff", s[..., None]),
    "fiji": lambda stem, s: tifffile.imwrite(f"{stem}.tif", s.astype(np.float32), imagej=True),
    "indexed tiff": lambda stem, s: indexed(f"{stem}.tif", s),
    "greys": lambda stem, s: save(stem.with_suffix(".png"), s * 85),
    "grey as rgb": lambda stem, s: save(stem.with_suffix(".png"), np.dstack([s] * 3)),
    "layer": lambda stem, s: save(stem.with_suffix(".png"), layer(s)),
    "black on a layer": lambda stem, s: save(stem.with_suffix(".png"), layer(s, recolored(3, 0))),
    "picked twice": lambda stem, s: save(stem.with_suffix(".png"), layer(s, COLORS ^ 3 * int(stem.name))),
    "soft": lambda stem, s: save(stem.with_suffix(".png"), soft(s)),
    "on white": lambda stem, s: save(stem.with_suffix(".png"), recolored(0, 255)[s]),
    "optimised": lambda stem, s: indexed(f"{stem}.png", 3 - s, COLORS[::-1], transparency=3),
    "mixed": lambda stem, s: FORMS["layer" if stem.name == "0" else "indexed"](stem, s),
}


@pytest.fixture
def taught_with(monkeypatch):
    """Runs a job only as far as the strokes that reach the classifier."""

    def strokes(job):
        seen = []
        monkeypatch.setattr(teacher, "study", lambda picture, marks, **_: seen.append(marks.tobytes()))
        with pytest.raises(UsageError, match="only on pixels that are left out"):
            run(job)
        return sorted(seen)

    return strokes


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_strokes_means_the_same(job, form, taught_with):
    strokes = [strokes_on(textured(seed)[1]) for seed in range(2)]
    for seed in range(2):
        (job / f"marks/{seed}.png").unlink()
        FORMS[form](job / f"marks/{seed}", strokes[seed])
    save(job / "marks/4.png", 0 * strokes[0])  # all erased
    assert taught_with(job) == sorted(each.tobytes() for each in strokes)


def test_classes_txt_may_say_which_colour_is_which(job, taught_with):
    strokes = [strokes_on(textured(seed)[1]) for seed in range(2)]
    for seed in range(2):
        save(job / f"marks/{seed}.png", layer(strokes[seed], COLORS[[0, 3, 1, 2]]))
    (job / "marks/classes.txt").write_text("smooth #0000ff\nrough, #FF0000\nred\t#00c800\n")
    assert taught_with(job) == sorted(each.tobytes() for each in strokes)


def test_our_own_masks_serve_as_examples(job, plain):
    shutil.rmtree(job / "marks")
    shutil.copytree(plain / "out/masks", job / "marks")
    assert (run(job)["4.png"].labels == textured(4)[1]).mean() > 0.93
    assert [each["color"] for each in palette(job)["classes"]] == [
        e["color"] for e in palette(plain)["classes"]
    ]


def both(change, names=None):
    def apply(marks):
        for seed in range(2):
            save(marks / f"{seed}.png", change(strokes_on(textured(seed)[1])))
        (marks / "classes.txt").write_text(names or "")

    return apply


MISTAKES = {
    r"0.png and the other examples mark only one class": both(np.sign),
    r"marks.? has no strokes": both(np.zeros_like),
    r"png is 127 x 96 pixels, but \d.png is 128 x 96": both(lambda s: s[:, 1:]),
    r"0.png has class 3, but class 2 has no stroke": both(lambda s: s * (s != 2)),
    r"classes.txt names 'd', class 4, which has no stroke": both(np.copy, "a\nb\nc\nd"),
    r"0.png has class 3, but classes.txt names only 2": both(np.copy, "a\nb"),
    r"classes.txt cannot be used: two names": both(np.copy, "a\nA\nb"),
    r"0.png is mostly white": both(lambda s: recolored(0, 255)[s]),
    r"png has the colour #0000ff, which is no class's": both(layer, "a #ff0000\nb #00c800"),
    r"7.png pairs with no image": lambda marks: shutil.copy(marks / "0.png", marks / "7.png"),
    r"0.png and 0.tif both mark 0.png": lambda marks: shutil.copy(marks / "0.png", marks / "0.tif"),
    r"2.jpg cannot be used: the file is a lossy JPEG": lambda marks: save(marks / "2.jpg", textured(2)[1]),
    r"2.png cannot be used": lambda marks: (marks / "2.png").write_bytes(b"\x89PNG"),
    r"1.png marks 1.png, which cannot be used": lambda marks: (marks / "../in/1.png").write_text("?"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gets_one_sentence_that_names_the_file(job, message):
    MISTAKES[message](job / "marks")
    with pytest.raises(UsageError, match=message):
        run(job)
    assert not (job / "out/masks").exists()


@pytest.mark.parametrize("change", ["a line", "a line and a stroke", "a class", "a first classes.txt"])
def test_edits_to_a_class_outlast_changes_to_the_others(job, change):
    names, strokes = list(NAMES), strokes_on(textured(3)[1])
    if change == "a first classes.txt":  # as the brush writes it
        (job / "marks/classes.txt").unlink()
        names = ["class 1", "class 2", "class 3"]
    run(job)
    edited = palette(job)
    edited["classes"][0] |= {"name": "soil", "color": "#123456", "ignore": True}
    (job / "out/palette.json").write_text(json.dumps(edited))
    if change == "a class":
        names.append("new")
        strokes[:4, :30] = 4
    elif "line" in change:
        names[1] = "coarse"
    if change != "a line":
        save(job / "marks/3.png", strokes)
    (job / "marks/classes.txt").write_text("\n".join(names))
    run(job)
    assert palette(job)["classes"][0] == edited["classes"][0]
    assert [each["name"] for each in palette(job)["classes"]] == ["soil", *names[1:]]


@pytest.mark.parametrize(
    ("lines", "labels", "heir"),
    [
        (["smooth", "coarse", "red"], [1, 2, 3], "coarse"),
        (["a", "b", "c"], [1, 2, 3], "b"),
        (["coarse", "red"], [0, 1, 2], "coarse"),
        (["red", "smooth", "coarse"], [2, 3, 1], "coarse"),
        (["smooth", "rust"], [1, 0, 2], None),
        ([], [0, 1, 2], "class 1"),
    ],
)
def test_edits_follow_a_class_whose_line_and_strokes_change_together(job, lines, labels, heir):
    run(job)
    edited = palette(job)
    edited["classes"][1] |= {"color": "#123456", "ignore": True}
    (job / "out/palette.json").write_text(json.dumps(edited))
    for seed in range(3):
        save(job / f"marks/{seed}.png", np.array([0, *labels], np.uint8)[strokes_on(textured(seed)[1])])
    (job / "marks/classes.txt").write_text("\n".join(lines))
    run(job)
    kept = [(e["name"], e["color"]) for e in palette(job)["classes"] if e["ignore"]]
    assert kept == [(heir, "#123456")] * bool(heir)


def test_a_named_cluster_s_edits_pass_to_the_taught_class_of_its_name(job):
    run(job, examples=None, classes="collection", k=2)
    edited = palette(job)
    edited["classes"][0] |= {"name": "red", "color": "#123456", "ignore": True}
    edited["classes"][1] |= {"ignore": False, "color": "#654321"}
    (job / "out/palette.json").write_text(json.dumps(edited))
    (job / "marks/classes.txt").write_text("smooth\nclass 2\nred")
    run(job)
    _, unnamed, red = palette(job)["classes"]
    assert (red["color"], red["ignore"]) == ("#123456", True)
    assert unnamed["color"] != "#654321"
