"""Stores of format 1, as release 0.1.0 wrote them, open whole, and resume.

`format-1.tar.xz` has that release's runs on three painted images, and what its `open_run` gave for them.
"""

import itertools
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import zarr

import ifsce
from ifsce.cli.main import main
from ifsce.storage.backends.disk import Disk
from tests.scenes import computed, masks, table

RUNS = [
    "default",
    "paper",
    "kmeans",
    "injw",
    "nystrom",
    "fuzzy",
    "regions",
    "smooth",
    "named",
    "named-smooth",
]


def unpacked(archive, folder):
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpacked(Path(__file__).with_name("format-1.tar.xz"), tmp_path_factory.mktemp("released"))


def check_whole(out, released):
    """Every array is the one that the release gave."""
    found = {}
    for path, result in ifsce.open_run(out).items():
        arrays = {
            name: getattr(result, name) for name in ("labels", "confidence", "colors", "pixels", "bounds")
        }
        arrays["histogram"] = result.histogram.index
        for stage in ("memberships", "nystrom", "members"):
            for row, value in enumerate(getattr(result, stage, {}).values()):
                arrays[f"{stage} {row}"] = value.a if stage == "nystrom" else value
        found |= {f"{out.name} {path} {name}": array for name, array in arrays.items()}
    with np.load(released / "as-released.npz") as expected:
        assert found.keys() == {name for name in expected if name.split()[0] == out.name}
        for name, array in found.items():
            np.testing.assert_allclose(array, expected[name], atol=1e-6, err_msg=name)


def resume(images, out):
    settings = json.loads((out / "run.json").read_text())["settings"]
    return ifsce.run(images, out, **settings | {"workers": 0, "quiet": True})


def check_upkeep(images, out, scratch):
    """It verifies and exports unchanged, and then resumes with its names and notes."""
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    old = ifsce.open_run(out)
    np.testing.assert_equal({path: result.labels for path, result in old.items()}, masks(out))
    assert old.areas["pixels"].tolist() == [int(row["pixels"]) for row in table(out, "areas.csv")]
    assert main(["verify", str(out)]) == 0
    main(["export", str(out), "--format", "coco", "--to", str(scratch), "--images", str(images), "--quiet"])
    assert [image["file_name"] for image in json.loads(scratch.read_text())["images"]] == list(old)
    assert {path: path.read_bytes() for path in before} == before

    new = resume(images, out)
    assert (list(new), new.names) == (list(old), old.names)
    if old.names:
        notes = [
            [(entry["name"], entry["color"], entry.get("note")) for entry in json.loads(file)["classes"]]
            for file in (before[out / "palette.json"], (out / "palette.json").read_bytes())
        ]
        assert notes[0] == notes[1]
    assert main(["verify", str(out)]) == 0
    assert zarr.open_group(out / "store.zarr", mode="r").attrs["ifsce_format"] == 2
    assert not any(path.name.count(".") == 3 for path in out.glob("replaced/masks/*"))


@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_opens_verifies_exports_and_resumes(released, tmp_path, name):
    out = shutil.copytree(released / name, tmp_path / name)
    check_whole(out, released)
    check_upkeep(released / "images", out, tmp_path / "coco.json")


def test_a_method_that_has_not_changed_reuses_its_checkpoints(released, tmp_path):
    resume(released / "images", out := shutil.copytree(released / "paper", tmp_path / "paper"))
    assert set(computed(out).values()) == {1}  # the 16-bit image, whose range is now found differently


def test_a_migration_that_is_stopped_at_any_write_leaves_the_old_run_whole(released, tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    for last in itertools.count():
        out = shutil.copytree(released / "named", tmp_path / str(last) / "named")
        writes = itertools.count()

        def replace(folder, path, *arguments, real=Disk.replace, last=last, writes=writes, **options):
            if next(writes) >= last:
                raise Killed
            return real(folder, path, *arguments, **options)

        with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
            patch.setattr(Disk, "replace", replace)
            resume(released / "images", out)
        if b'"shelves"' not in (out / "store.zarr/runs/catalog.json").read_bytes():
            break
        check_whole(out, released)
        assert main(["verify", str(out)]) == 0
    assert last > 8
    for stopped in (last // 2, last - 1, last):
        run = ifsce.run(
            released / "images", tmp_path / str(stopped) / "named", classes="collection", k=3, workers=0
        )
        assert run.names == ["leaf", "soil"]


@pytest.mark.parametrize("name", ["default", "paper", "injw", "regions", "smooth", "named"])
def test_the_shared_released_runs(data, tmp_path, name):
    study = unpacked(data / "released/format-1.tar.gz", tmp_path) / "study"
    for result in ifsce.open_run(study / name).values():
        assert result.histogram.counts.sum() == result.pixels.sum()
        assert bool(getattr(result, "members", None)) == (name not in ("regions", "named"))
    check_upkeep(study / "images", study / name, tmp_path / "coco.json")
