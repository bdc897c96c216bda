"""Each format, read back by the library that its tool uses."""

import base64
import io
import json
import shutil
import zipfile
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
import zarr
from label_studio_sdk.label_interface import LabelInterface
from PIL import Image

import ifsce
from ifsce.flows.export import export
from tests.exports import readers
from tests.exports.readers import by_name
from tests.exports.runs import painted, speckle
from tests.scenes import masks, save, scene

NAMES = ["background", 'a: "b", <c> & d', "#1 葉", "absent", " {two\nlines\\"]

# Each path, with its name in a VOC image set.
PATHS = {
    "a/1.png": "a/1.png",
    "a/1.jpg": "a/1.jpg",
    "a/1.jpg.png": "a/1.jpg.png",
    "b/1.png": "b/1",
    "b/c/é 葉,'\"<b>&#%[1]}.png": "b/c/é 葉,'\"<b>&#%[1]}",
    "#2.png": "./#2",
    "space .png": "space .png",
    "turned.jpg": "turned",
    "half.png": "half",
    "clear.png": "clear",
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By kind, a run's OUT and what a reader should find."""
    root = tmp_path_factory.mktemp("real")
    for seed, path in enumerate(PATHS):
        save(root / "photos" / path, scene(seed))
    exif = Image.Exif()
    exif[274] = 6
    save(root / "photos/turned.jpg", scene(20), exif=exif)
    alpha = np.tril(np.full((24, 36), 255, np.uint8), 15)
    save(root / "photos/half.png", np.dstack([scene(21), alpha]))
    save(root / "photos/clear.png", np.dstack([scene(22), 0 * alpha]))
    (root / "photos/broken.png").write_text("no image")
    ifsce.run(root / "photos", root / "out", k=3, workers=0, quiet=True)
    real = masks(root / "out")
    assert real.keys() == PATHS.keys()
    assert (real["turned.jpg"].shape, real["half.png"].min(), real["clear.png"].max()) == ((36, 24), 0, 0)

    named = {"1.png": np.array([0, 1, 2, 3, 5])[speckle(1, 4)], "2.png": np.full((1, 1), 2)}
    many = {f"{k}.png": speckle(k, k, (20, 16)) for k in (2, 255, 300)}
    numbered = [f"class {label}" for label in range(1, 301)]
    made = {
        "real": (root / "out", real, numbered),
        "named": (painted(tmp_path_factory.mktemp("named"), named, NAMES), named, NAMES),
        "many": (painted(tmp_path_factory.mktemp("many"), many), many, numbered),
    }
    return {
        kind: (out, {path: by_name(labels, names) for path, labels in found.items()})
        for kind, (out, found, names) in made.items()
    }


@pytest.mark.parametrize("kind", ["real", "named", "many"])
@pytest.mark.parametrize("format", ["coco", "label-studio", "ome-zarr"])
def test_a_reader_finds_the_same_masks_and_names(runs, tmp_path, format, kind):
    out, expected = runs[kind]
    exported = export(out, format, tmp_path / "export")
    assert getattr(readers, format.replace("-", "_"))(tmp_path / "export") == expected
    assert (exported.images, exported.remarks) == (len(expected), {})
    assert [remark.examples for remark in exported.left_out.values()] == [["broken.png"]] * (kind == "real")
    assert [path.name for path in tmp_path.iterdir()] == ["export"]


@pytest.mark.parametrize(("format", "name"), [("coco", "coco.json"), ("voc", "voc"), ("voc", "voc.zip")])
def test_the_advice_keeps_cvat_from_making_polygons(runs, tmp_path, format, name):
    advice = export(runs["named"][0], format, tmp_path / name).advice
    assert 'switch off "Convert masks to polygons"' in advice[-1]


def test_datumaro_finds_the_same_masks_and_names(runs, tmp_path):
    exported = {kind: export(out, "voc", tmp_path / kind) for kind, (out, _) in runs.items()}
    shutil.copytree(
        tmp_path / "named", tmp_path / "plain", ignore=shutil.ignore_patterns("dataset_meta.json")
    )
    (tmp_path / "coco/images").mkdir(parents=True)
    export(runs["named"][0], "coco", tmp_path / "coco/annotations/instances_default.json")
    real, whole, named, plain, many, coco = readers.datumaro(
        ("voc_segmentation", tmp_path / "real"),
        ("voc", tmp_path / "real"),
        ("voc_segmentation", tmp_path / "named"),
        ("voc_segmentation", tmp_path / "plain"),
        ("voc_segmentation", tmp_path / "many"),
        ("coco_instances", tmp_path / "coco/annotations/instances_default.json"),
    )
    assert (
        real["images"] == whole["images"] == {PATHS[path]: found for path, found in runs["real"][1].items()}
    )
    assert real["names"] == ["background", "class 1", "class 2", "class 3"]
    (unmatched,) = exported["real"].remarks.values()
    assert unmatched.examples == ["#2.png", "a/1.jpg", "a/1.jpg.png", "a/1.png", "space .png"]

    assert named["images"] == coco["images"] == {path[:-4]: found for path, found in runs["named"][1].items()}
    assert (named["names"], coco["names"]) == (["left out", *NAMES], NAMES)
    assert plain["names"][1:] == ["background", 'a%3A "b", <c> & d', "%231 葉", "absent", "%20{two%0Alines\\"]
    assert list(plain["images"]["1"].values()) == list(named["images"]["1"].values())
    assert [label["name"] for label in json.loads((tmp_path / "named/cvat-labels.json").read_text())][
        1:
    ] == NAMES

    assert (
        many["images"]["300"].pop("background") == np.flatnonzero(speckle(300, 300, (20, 16)) == 0).tolist()
    )
    assert many["images"] == {path[:-4]: found for path, found in runs["many"][1].items()}


def test_voc_masks_hold_the_labels_as_indices_and_the_archive_holds_the_folder(runs, tmp_path):
    out = runs["real"][0]
    export(out, "voc", tmp_path / "voc")
    export(out, "voc", tmp_path / "voc.ZIP")
    with Image.open(tmp_path / "voc/SegmentationClass/half.png") as image:
        assert np.array_equal(image, masks(out)["half.png"])
        assert "transparency" not in image.info
    with zipfile.ZipFile(tmp_path / "voc.ZIP") as archive:
        zipped = {name: archive.read(name) for name in archive.namelist()}
    paths = (path for path in (tmp_path / "voc").rglob("*") if ".ifsce-export" not in path.parts)
    assert zipped == {
        p.relative_to(tmp_path / "voc").as_posix(): p.read_bytes() for p in paths if p.is_file()
    }


def test_label_studio_accepts_the_tasks_under_the_configuration_that_is_printed(runs, tmp_path):
    advice = export(runs["named"][0], "label-studio", tmp_path / "tasks.json").advice
    interface = LabelInterface("\n".join(advice[advice.index("<View>") : advice.index("</View>") + 1]))
    interface.validate()
    assert interface.get_control("label").labels == NAMES
    for task in json.loads((tmp_path / "tasks.json").read_text()):
        assert interface.validate_task({"data": task["data"]})
        assert interface.validate_prediction(task["predictions"][0], return_errors=True) == []
        assert task["predictions"][0]["score"] == 0.5


def test_label_studio_takes_hundreds_of_labels_from_each_task(runs, tmp_path):
    advice = export(runs["many"][0], "label-studio", tmp_path / "tasks.json").advice
    assert len("".join(advice)) < 1000
    interface = LabelInterface("\n".join(advice[advice.index("<View>") : advice.index("</View>") + 1]))
    interface.validate()
    key = interface.get_control("label").attr["value"].removeprefix("$")
    for task in json.loads((tmp_path / "tasks.json").read_text()):
        assert interface.validate_task({"data": task["data"]})
        assert interface.validate_prediction(task["predictions"][0], return_errors=True) == []
        assert [label["value"] for label in task["data"][key]] == list(runs["many"][1][task["data"]["path"]])


def test_label_studio_can_fetch_and_show_every_image(runs, tmp_path):
    def addresses(out, **options):
        export(out, "label-studio", tmp_path / "tasks.json", **options)
        return {
            t["data"]["path"]: t["data"]["image"] for t in json.loads((tmp_path / "tasks.json").read_text())
        }

    out = runs["real"][0]
    for path, address in addresses(out).items():
        assert urlsplit(address).path == "/data/local-files/"
        assert Path("/", *parse_qs(urlsplit(address).query)["d"]) == out.parent / "photos" / path
    assert addresses(out, image_url="https://example.org/x")["#2.png"] == "https://example.org/x/%232.png"
    assert addresses(out, image_url="/data/local-files/?d=")["a/1.png"] == "/data/local-files/?d=a/1.png"

    twelve_bits = np.linspace(0, 4095, 9 * 14).reshape(9, 14).astype(np.uint16)
    images = {"12.TIF": twelve_bits, "12.png": twelve_bits, "16.png": 16 * twelve_bits}
    found = addresses(painted(tmp_path, dict.fromkeys(images, speckle(0)), images=images))
    assert found.pop("16.png").startswith("/data/")
    for address in found.values():
        kind, _, data = address.partition(",")
        assert kind == "data:image/jpeg;base64"
        with Image.open(io.BytesIO(base64.b64decode(data)), formats=["JPEG"]) as shown:
            assert np.abs(np.array(shown)[..., 1] - twelve_bits / 4095 * 255).max() < 8


def test_label_studio_gets_upright_copies_where_a_browser_might_not_show_or_turn_the_original(tmp_path):
    exif = Image.Exif()
    for exif[274] in (1, 6):
        for suffix in ("jpg", "png", "webp"):
            save(tmp_path / f"photos/{exif[274]}.{suffix}", scene(0), exif=exif)
    save(tmp_path / "photos/1.tif", scene(0)).rename(tmp_path / "photos/tiff.lsm")
    ifsce.run(tmp_path / "photos", tmp_path / "out", k=3, workers=0, quiet=True)
    export(tmp_path / "out", "label-studio", tmp_path / "tasks.json")
    sizes = {}
    for data in (task["data"] for task in json.loads((tmp_path / "tasks.json").read_text())):
        if data["image"].startswith("data:"):
            sizes[data["path"]] = Image.open(io.BytesIO(base64.b64decode(data["image"].split(",")[1]))).size
    assert sizes == {"6.png": (24, 36), "6.webp": (24, 36), "tiff.lsm": (36, 24)}


def test_ome_zarr_holds_the_upright_pixels_and_the_classes_colours(runs, tmp_path):
    out = runs["real"][0]
    export(out, "ome-zarr", tmp_path / "zarr")
    for path in ("turned.jpg", "half.png"):
        group = zarr.open_group(tmp_path / "zarr" / f"{path}.ome.zarr", mode="r")
        assert np.array_equal(
            np.moveaxis(group["0"][:], 0, 2), ifsce.read_image(out.parent / "photos" / path)[..., :3]
        )
        colors = group["labels/classes"].attrs["ome"]["image-label"]["colors"]
        expected = [[0, 0, 0, 0], *([*color, 255] for color in ifsce.open_run(out)[path].colors.tolist())]
        assert colors == [{"label-value": label, "rgba": rgba} for label, rgba in enumerate(expected)]


def test_a_large_deep_image_gets_a_pyramid(tmp_path):
    labels = speckle(0, 3, (5, 2101))
    grey = (labels * 1000 + 7).astype(np.uint16)
    export(painted(tmp_path, {"1.png": labels}, images={"1.png": grey}), "ome-zarr", tmp_path / "zarr")
    assert list(readers.ome_zarr(tmp_path / "zarr")) == ["1.png"]
    group = zarr.open_group(tmp_path / "zarr/1.png.ome.zarr", mode="r")
    levels = group.attrs["ome"]["multiscales"][0]["datasets"]
    assert [group[level["path"]].shape for level in levels] == [(1, 5, 2101), (1, 3, 1051), (1, 2, 526)]
    assert [level["coordinateTransformations"][0]["scale"] for level in levels] == [
        [1, n, n] for n in (1, 2, 4)
    ]
    assert np.array_equal(group["0"][0], grey)
    assert group["1"][0, 1, 1030] == grey[2:4, 2060:2062].mean()
    assert np.array_equal(group["labels/classes/2"][:], labels[::4, ::4])
    assert group.attrs["ome"]["omero"]["channels"][0]["window"]["end"] == 3007
