import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ifsce.storage.backends.disk import Disk
from ifsce.storage.store.clean import ABANDONED, PARTIALS, clean
from ifsce.storage.store.commits import Row, Store
from ifsce.storage.store.heartbeat import Heartbeat, exclusive
from tests.scenes import collection, committed
from tests.storage.upkeep import call, computed, contents, run

PARTIAL = ".0123456789abcdef.ifsce-partial"
PREFIX = f"stage/{'0' * 16}"


@pytest.fixture
def photos(tmp_path):
    return collection(tmp_path / "photos", 4)


@pytest.fixture
def out(tmp_path):
    return Disk(str(tmp_path / "out"))


def commit(store):
    return store.commit(PREFIX, [Row("image", "basis", "digest")], [{"a": np.arange(3)}])


def test_all_waste_goes_and_nothing_else(photos, out, tmp_path, capsys):
    run(photos, out, k=2)
    for name in ("002.png", "003.png"):
        (photos / name).unlink()
    run(photos, out)
    for path in contents(out, "*/histogram/*/data/*/zarr.json"):
        if path.count("/") == 5:
            group = out.locate(path).rpartition("/")[0]
            shutil.copytree(group, f"{group[:-8]}00000000")
            abandoned = f"{path.rpartition('-')[0]}-00000000"
    for folder in ("", "masks/", "report/", "store.zarr/runs/"):
        out.replace(folder + PARTIAL, b"half")
    theirs = ["mine.ifsce-partial", f"own/{PARTIAL}", f"{abandoned}/notes.txt", "store.zarr/a/b/done/c.json"]
    for path in theirs:
        out.replace(path, b"mine")
    before = contents(out)

    freed = clean(out, pytest.fail)
    after = contents(out)
    assert after.items() <= before.items()
    gone = before.keys() - after.keys()
    assert (freed.files.total(), freed.sizes.total()) == (len(gone), sum(len(before[path]) for path in gone))
    assert len(+freed.files) == freed.files[PARTIALS] == 4
    assert all(
        path.endswith((PARTIAL, "/zarr.json")) or path.split("/")[3] in ("data", "done") for path in gone
    )
    assert after.keys() >= set(theirs)
    fresh = Disk(run(photos, tmp_path / "fresh").out)
    for kind in ("store.zarr/*/done/????????????????.json", "*/c.0"):
        assert sorted(map(len, contents(out, kind).values())) == sorted(
            map(len, contents(fresh, kind).values())
        )
    capsys.readouterr()
    assert call("clean", out, capsys) == (0, "There is nothing to free.\n")
    assert call("verify", out, capsys)[0] == 0
    assert computed(run(photos, out)) == {}


def test_a_batch_stays_while_one_of_its_images_does(photos, out):
    run(photos, out)
    (photos / "000.png").unlink()
    run(photos, out)
    assert not clean(out, pytest.fail).files.total()


@pytest.mark.parametrize("latest", ["sample", "did not finish", "no readable catalog"])
def test_a_partial_catalog_condemns_no_image(photos, out, capsys, latest):
    run(photos, out)
    run(photos, out, k=2)
    if latest == "sample":
        run(photos, out, sample=1, prune=True)
    else:
        run(photos / "000.png", out, prune=True)
        Heartbeat("now", "segment").save(Store(out))
    if latest == "no readable catalog":
        out.replace("store.zarr/runs/catalog.json", b"")
    status, said = call("clean", out, capsys)
    assert (status, latest in said) == (0, True)
    assert ("other settings" in said) == (latest != "no readable catalog")
    assert computed(run(photos, out)) == {}
    assert len(committed(out.location)["ensemble"]) == 4


@pytest.mark.usefixtures("short_lease")
def test_it_waits_for_a_live_run(folder):
    store, waits = Store(folder), threading.Event()
    store.create()
    folder.replace(f"masks/{PARTIAL}", b"half")
    with ThreadPoolExecutor(1) as threads:
        with exclusive(store, pytest.fail):
            freed = threads.submit(clean, type(folder)(folder.location), waits.set)
            assert waits.wait(60)
            assert folder.entry(f"masks/{PARTIAL}")
        assert freed.result().sizes.total() == 4


def test_a_task_that_commits_after_a_clean_restores_its_files(folder, monkeypatch):
    store, create, freed = Store(folder), type(folder).create, []
    store.create()

    def late(*arguments):
        freed.append(clean(folder, pytest.fail).files[ABANDONED])
        return create(*arguments)

    monkeypatch.setattr(type(folder), "create", late)
    assert store.is_whole(commit(store))
    assert freed == [3]


@pytest.mark.parametrize("moment", ["marker", "remove"])
def test_a_task_that_commits_during_a_clean_leaves_no_damage(folder, monkeypatch, moment):
    """It commits after the listing, and either before `clean` looks for the marker or just after."""
    store = Store(folder)
    store.create()
    ours = commit(store)
    ((path, marker),) = contents(folder, "*/done/*").items()
    folder.remove([path])
    owner = Store if moment == "marker" else type(folder)
    real = getattr(owner, moment)

    def preceded(self, first, *rest):
        if first := first if rest else list(first):
            monkeypatch.setattr(owner, moment, real)
            folder.create(path, marker)
        return real(self, first, *rest)

    monkeypatch.setattr(owner, moment, preceded)
    clean(folder, pytest.fail)
    assert getattr(owner, moment) is real
    assert list(store.commits(PREFIX)) == ([ours] if moment == "marker" else [])
    assert store.is_whole(ours) == (moment == "marker")
