import errno
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from ifsce import StoreError
from ifsce.storage.backends.disk import Disk
from ifsce.storage.store.batch_groups import pack, unpack
from ifsce.storage.store.checksums import seal, unseal
from ifsce.storage.store.commits import Row, Store

SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
RECORDS = st.fixed_dictionaries(
    {
        "index": arrays.arrays(st.sampled_from([np.uint8, np.uint16, np.uint32]), SHAPES),
        "values": arrays.arrays(np.float32, SHAPES),
    }
)


@pytest.fixture
def store(tmp_path):
    return Store(Disk(str(tmp_path)))


def commit(store, value=1):
    return store.commit("stage/key", [Row("image", "basis", f"digest{value}")], [{"a": np.full(3, value)}])


@given(st.lists(RECORDS, min_size=1, max_size=4))
def test_ragged_records_survive_a_group(records):
    found = unpack(pack([str(n) for n in range(len(records))], records))
    for before, after in zip(records, found, strict=True):
        for name in before:
            np.testing.assert_array_equal(after[name], before[name], strict=True)


def test_any_flipped_bit_breaks_a_seal():
    document = seal({"a": [1, "é"]})
    assert unseal(document, "it") == {"a": [1, "é"]}
    for position in range(len(document)):
        damaged = bytearray(document)
        damaged[position] ^= 1 << position % 8
        with pytest.raises(StoreError):
            unseal(bytes(damaged), "it")


def test_racing_writers_agree_on_one_winner(store, tmp_path):
    with ThreadPoolExecutor(8) as threads:
        winners = list(threads.map(lambda value: commit(store, value), range(8)))
    assert all(winner == winners[0] for winner in winners)
    assert f"digest{store.load(winners[0])[0]['a'][0]}" == winners[0].rows[0].digest
    assert len(list(tmp_path.glob("store.zarr/stage/key/data/*"))) == 1


def test_a_retried_marker_keeps_its_own_data(store, monkeypatch):
    create = Disk.create
    monkeypatch.setattr(Disk, "create", lambda *arguments: create(*arguments) and create(*arguments))
    assert store.load(commit(store))[0]["a"].tolist() == [1, 1, 1]


def test_a_damaged_winner_gives_way(store, tmp_path):
    commit(store, 1)
    next(tmp_path.glob("store.zarr/stage/key/data/*/a/c*")).unlink()
    second = commit(store, 2)
    assert list(store.commits("stage/key")) == [second]
    assert store.load(second)[0]["a"].tolist() == [2, 2, 2]


def test_a_disk_without_hard_links(store, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    assert commit(store, 1) == commit(store, 2)


def test_everything_is_synced_before_the_marker_appears(store, tmp_path, monkeypatch):
    synced, at_commit, link = set(), set(), os.link
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(os, "link", lambda *paths: (at_commit.update(synced), link(*paths)))
    commit(store)
    written = [
        *tmp_path.glob("store.zarr/stage/key/data/**/*"),
        *tmp_path.glob("store.zarr/stage/key/done/*"),
    ]
    assert len(written) > 4
    assert {path.stat().st_ino for path in written} <= at_commit
