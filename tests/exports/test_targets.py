"""An export replaces an earlier one, touches nothing else, and never looks complete before it is."""

import itertools
import os
import shutil
import tracemalloc
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from ifsce import UsageError
from ifsce.flows.export import export
from ifsce.storage.backends.disk import PARTIAL, Disk
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.outputs.exports import _tree
from ifsce.storage.store import catalog
from ifsce.storage.store.commits import Store
from tests.exports.runs import files, painted, speckle

FILES = [("coco", "to.json"), ("label-studio", "to.json"), ("voc", "to.zip")]
FOLDERS = [("voc", "to"), ("ome-zarr", "to"), ("geojson", "to")]
LAST = {"voc": "ImageSets/Segmentation/default.txt", "ome-zarr": "images.json", "geojson": "images.json"}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return painted(tmp_path_factory.mktemp("old"), {"a/1.png": speckle(1), "gone/2.png": speckle(2)})


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return painted(tmp_path_factory.mktemp("new"), {"a/1.png": speckle(3, k=2), "b.png": speckle(4, k=2)})


@pytest.mark.parametrize(("format", "name"), FILES + FOLDERS)
def test_a_repeated_export_is_like_a_first_one(old, new, tmp_path, format, name):
    export(old, format, tmp_path / "twice" / name)
    export(new, format, tmp_path / "twice" / name)
    export(new, format, tmp_path / "once" / name)
    assert files(tmp_path / "twice") == files(tmp_path / "once")
    assert not list(tmp_path.rglob("gone"))


@pytest.mark.parametrize(("format", "name"), FILES + FOLDERS)
def test_other_peoples_things_are_refused(old, tmp_path, format, name):
    places = [tmp_path / kind / name for kind in ("file", "folder", "pipe", "link")]
    for place in places:
        place.parent.mkdir()
    places[0].write_text("[]")
    (places[1] / "deep").mkdir(parents=True)
    (places[1] / "deep/notes.txt").write_text("mine")
    os.mkfifo(places[2])
    places[3].symlink_to("nowhere")
    before = files(tmp_path), files(old.parent)
    for place in [*places, old, old.parent / "photos", old / "masks" / name, old / "run.json"]:
        with pytest.raises(UsageError):
            export(old, format, place)
    assert (files(tmp_path), files(old.parent)) == before
    assert (places[2].is_fifo(), places[3].is_symlink()) == (True, True)


@pytest.mark.parametrize(("format", "name"), FILES + FOLDERS)
@pytest.mark.parametrize("where", [0, -1])
def test_an_edited_export_is_kept_whole(old, new, tmp_path, format, name, where):
    export(old, format, to := tmp_path / name)
    edited = to / sorted(path for path in files(to) if "ifsce" not in path)[where]
    content = bytearray(edited.read_bytes())
    content[where] ^= 1
    edited.write_bytes(content)
    before = files(tmp_path)
    with pytest.raises(UsageError, match="changed since") as refusal:
        export(new, format, to)
    assert str(edited) in str(refusal.value)
    assert files(tmp_path) == before


def test_files_that_a_user_adds_to_an_export_stay(old, new, tmp_path):
    export(old, "voc", tmp_path)
    mine = [tmp_path / "SegmentationClass/gone/notes.txt", tmp_path / "SegmentationClass/b.png"]
    for file in mine:
        file.write_text("mine")
    for _ in range(2):
        with pytest.raises(UsageError, match=r"b\.png was not exported by ifsce"):
            export(new, "voc", tmp_path)
    assert not (tmp_path / LAST["voc"]).exists()
    mine[1] = mine[1].rename(tmp_path / "b.png")
    export(new, "voc", tmp_path)
    assert [file.read_text() for file in mine] == ["mine", "mine"]


def test_a_file_that_appears_during_an_export_stays(old, tmp_path, monkeypatch):
    read = Disk.read

    def meanwhile(folder, path):
        if path.startswith("masks/"):
            (tmp_path / "to.json").write_text("mine")
        return read(folder, path)

    monkeypatch.setattr(Disk, "read", meanwhile)
    with pytest.raises(UsageError):
        export(old, "coco", tmp_path / "to.json")
    assert files(tmp_path) == {"to.json": b"mine"}


@pytest.mark.parametrize(("format", "name"), FILES)
def test_an_interrupted_file_leaves_the_earlier_one(old, new, tmp_path, monkeypatch, format, name):
    export(old, format, tmp_path / name)
    before, read = files(tmp_path), Disk.read

    def interrupted(folder, path):
        if path == "masks/b.png.png":
            raise KeyboardInterrupt
        return read(folder, path)

    monkeypatch.setattr(Disk, "read", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export(new, format, tmp_path / name)
    assert files(tmp_path) == before


@pytest.mark.parametrize("format", LAST)
def test_a_folder_stopped_at_any_change_is_whole_or_plainly_not(old, new, tmp_path, monkeypatch, format):
    def exported(folder):
        return {path: data for path, data in files(folder).items() if "ifsce" not in path}

    monkeypatch.setattr(_tree, "_PAGE_FILES", 1)
    export(old, format, tmp_path / "old")
    export(new, format, tmp_path / "new")
    write, remove = Disk.replace, Disk.remove

    def counted(change):
        def stoppable(folder, *arguments, **options):
            if next(changes) >= stop:
                (to / f".{0:016}{PARTIAL}").touch()
                raise KeyboardInterrupt
            return change(folder, *arguments, **options)

        return stoppable

    for stop in itertools.count(1):
        changes, to, finished = (
            itertools.count(),
            shutil.copytree(tmp_path / "old", tmp_path / str(stop)),
            False,
        )
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Disk, "replace", counted(write))
            patch.setattr(Disk, "remove", lambda folder, paths: [counted(remove)(folder, [p]) for p in paths])
            finished = export(new, format, to, quiet=True)
        if finished:
            break
        left = exported(to)
        assert LAST[format] not in left or left in (exported(tmp_path / "old"), exported(tmp_path / "new"))
        for image in (
            path.removesuffix("zarr.json") for path in left if path.endswith(".ome.zarr/zarr.json")
        ):
            assert files(to / image) in (files(tmp_path / "old" / image), files(tmp_path / "new" / image))
        export(new, format, to, quiet=True)
        assert files(to) == files(tmp_path / "new")
    assert stop > 10


@pytest.mark.parametrize(("format", "name"), FILES + FOLDERS)
def test_memory_does_not_grow_with_the_collection(tmp_path, monkeypatch, format, name):
    monkeypatch.setattr(catalog, "_PAGE_ITEMS", 8)
    monkeypatch.setattr(_tree, "_PAGE_FILES", 16)
    monkeypatch.setattr("ifsce.flows.export._PIXELS_AT_ONCE", 1)  # one at a time, whatever the threads do
    folder = "/".join(["long" * 50] * 12)  # so that whatever is kept per image shows
    out = painted(tmp_path, {f"{folder}/0.png": speckle(0)})
    run = catalog.Catalog.load(store := Store(open_folder(out)))
    (item,) = run.items
    for number in range(1, 160):
        os.link(tmp_path / "photos" / item.path, tmp_path / "photos" / folder / f"{number}.png")
        os.link(out / "masks" / f"{item.path}.png", out / "masks" / folder / f"{number}.png.png")
    held, read = [], Disk.read

    def measured(folder, path):
        if path.startswith("masks/"):
            held.append(tracemalloc.get_traced_memory()[0])
        return read(folder, path)

    run.items = [replace(item, path=path) for path in sorted(f"{folder}/{n}.png" for n in range(160))]
    run.save(store)
    monkeypatch.setattr(Disk, "read", measured)
    tracemalloc.start()
    try:
        assert export(out, format, tmp_path / name).images == 160
    finally:
        tracemalloc.stop()
    # A leak shows in every step. One of Python's own tables may grow once, at any time.
    steps = np.diff(np.reshape(held, (-1, 16)).min(axis=1))
    listed = 2 * name.endswith(".zip")  # an archive's directory names each image's two files
    assert np.median(steps) < 16 * len(folder) * (listed + 0.5)
