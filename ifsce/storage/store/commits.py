"""The checkpoint store and its commit protocol.

    <stage>/<key>/data/<batch>-<attempt>/    a zarr group, never changed once written
    <stage>/<key>/done/<batch>.json          the commit, created last, and by one writer only

Writing a marker last is not enough if two writers share the data's path: one could commit while the other,
about to be killed, rewrites the data. So each attempt has a path of its own, and the marker names the winner.
"""

import json
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ifsce.errors import StoreError, UsageError
from ifsce.storage.backends.folders import Folder
from ifsce.storage.store.checksums import digest, seal, unseal

if TYPE_CHECKING:
    from ifsce.storage.store.batch_groups import Arrays

FORMAT = 2
NAME = "store.zarr"
ROOT = "zarr.json"
_GROUP = {"zarr_format": 3, "node_type": "group"}
# A folder of JSON files is declared an empty array. zarr would look into a group, and warn of each file.
_OF_FILES = {
    "zarr_format": 3,
    "node_type": "array",
    "shape": [0],
    "data_type": "uint8",
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1]}},
    "chunk_key_encoding": {"name": "default"},
    "fill_value": 0,
    "codecs": [{"name": "bytes"}],
}
_MARKERS_AT_ONCE = 256


class Row(NamedTuple):
    """What a commit says of one image's record."""

    image: str  # the id of the image's content
    basis: str  # the hash of that id and of the parent records from which this one was computed
    digest: str  # the hash of the record itself


@dataclass(frozen=True)
class Commit:
    prefix: str  # <stage>/<key>
    batch: str
    attempt: str
    rows: list[Row]
    files: dict[str, tuple[int, str]]  # size and hash, by name

    @property
    def group(self) -> str:
        return f"{self.prefix}/data/{self.batch}-{self.attempt}"

    @property
    def paths(self) -> list[str]:
        return [f"{self.group}/{name}" for name in self.files]


def marker_path(prefix: str, batch: str) -> str:
    return f"{prefix}/done/{batch}.json"


def group_files(prefixes: Iterable[str]) -> dict[str, bytes]:
    """What makes zarr groups of the folders between the root and the batches, by path."""
    groups = {"runs": _OF_FILES}
    for prefix in prefixes:
        groups |= dict.fromkeys([prefix.partition("/")[0], prefix, f"{prefix}/data"], _GROUP)
        groups[f"{prefix}/done"] = _OF_FILES
    return {f"{folder}/{ROOT}": json.dumps(content).encode() for folder, content in groups.items()}


def root_file(number: int) -> bytes:
    """That of a store with this format."""
    return json.dumps(_GROUP | {"attributes": {"ifsce_format": number}}).encode()


def format_of(root: bytes) -> int | None:
    try:
        return int(json.loads(root)["attributes"]["ifsce_format"])
    except ValueError, KeyError, TypeError:
        return None


class Store:
    def __init__(self, out: Folder) -> None:
        self.folder = out / NAME

    @classmethod
    def open(cls, out: Folder) -> Store:
        """The store of an earlier run."""
        if not out.is_folder("") or not (store := cls(out)).exists():
            raise UsageError(f"There is no run in {out.location}; give the folder that was passed as --out.")
        return store

    def exists(self) -> bool:
        """Whether ifsce has made a store here. One that this release cannot use is refused."""
        if (root := self.folder.read_if_present(ROOT)) is None:
            return False
        if (found := format_of(root)) is None:
            raise UsageError(
                f"{self.folder.locate(ROOT)} is not ifsce's, or is damaged; "
                "choose another output folder, or repair it with `ifsce verify`."
            )
        if found > FORMAT:
            raise UsageError(
                f"{self.folder.location} has format {found}, and this release reads up to {FORMAT}; "
                "upgrade ifsce."
            )
        return True

    def create(self) -> None:
        self.folder.create(ROOT, root_file(FORMAT))

    def declare_groups(self, prefixes: Iterable[str]) -> None:
        """So that zarr can browse them from the root. ifsce does not read these files, nor sync them."""

        def declare(file: tuple[str, bytes]) -> None:
            if self.folder.read_if_present(file[0]) != file[1]:
                self.folder.replace(*file, durable=False)

        self.folder.each(declare, group_files(prefixes).items())

    def batches(self, prefix: str) -> list[str]:
        names = (entry.path.rpartition("/")[2] for entry in self.folder.walk(f"{prefix}/done"))
        return sorted(name[:-5] for name in names if re.fullmatch(r"[0-9a-f]{16}\.json", name))

    def marker(self, prefix: str, batch: str) -> Commit | None:
        """The commit of a batch, if it has one that can be trusted."""
        return self.parse(prefix, batch, self.folder.read_if_present(marker_path(prefix, batch)) or b"")

    @staticmethod
    def parse(prefix: str, batch: str, marker: bytes) -> Commit | None:
        try:
            content = unseal(marker, batch)
        except StoreError:
            return None
        rows = [Row(*row) for row in content["rows"]]
        files = {name: (size, found) for name, (size, found) in content["files"].items()}
        return Commit(prefix, batch, content["attempt"], rows, files)

    def commits(self, prefix: str) -> Iterator[Commit]:
        batches = self.batches(prefix)
        for start in range(0, len(batches), _MARKERS_AT_ONCE):
            some = batches[start : start + _MARKERS_AT_ONCE]
            yield from filter(None, self.folder.each(partial(self.marker, prefix), some))

    def commit(self, prefix: str, rows: Sequence[Row], records: Sequence[Arrays]) -> Commit:
        """Store a batch. If another writer was first, the commit returned is that writer's."""
        from ifsce.storage.store.batch_groups import pack

        files = pack([row.image for row in rows], records)
        ours = Commit(
            prefix,
            batch=digest(*sorted(row.basis.encode() for row in rows))[:16],
            attempt=secrets.token_hex(4),
            rows=list(rows),
            files={name: (len(data), digest(data)) for name, data in files.items()},
        )
        self.folder.fill(ours.group, files)
        path = marker_path(prefix, ours.batch)
        if not self.folder.create(path, seal(ours)):
            # The marker may be our own, from a write that was retried, so read it before removing anything.
            winner = self.marker(prefix, ours.batch)
            if winner is not None and self.is_whole(winner):
                if winner.attempt != ours.attempt:
                    self.folder.remove(ours.paths)
                return winner
            self.folder.replace(path, seal(ours))
        # `ifsce clean` may have taken the attempt for abandoned. It looks for the marker after removing
        # files, and we look for the files after writing the marker, so one of us sees the other.
        if not {entry.path for entry in self.folder.walk(ours.group)}.issuperset(ours.paths):
            self.folder.fill(ours.group, files)
        return ours

    def load(self, commit: Commit) -> list[Arrays]:
        """The records of a commit, one per row."""
        from ifsce.storage.store.batch_groups import unpack

        return unpack(self._checked_files(commit))

    def is_whole(self, commit: Commit) -> bool:
        try:
            self._checked_files(commit)
        except StoreError:
            return False
        return True

    def _checked_files(self, commit: Commit) -> dict[str, bytes]:
        # zarr would read a missing chunk as zeros, and miss a flipped bit.
        files = self.folder.each(partial(self._checked_file, commit), commit.files)
        return dict(zip(commit.files, files, strict=True))

    def _checked_file(self, commit: Commit, name: str) -> bytes:
        path = f"{commit.group}/{name}"
        data = self.folder.read_if_present(path)
        if data is None or (len(data), digest(data)) != commit.files[name]:
            fault = "missing" if data is None else "damaged"
            raise StoreError(f"The checkpoint file {self.folder.locate(path)} is {fault}.")
        return data

    def revoke(self, commit: Commit) -> None:
        """Withdraw a damaged commit, so that its images are computed again."""
        if self.marker(commit.prefix, commit.batch) == commit:
            self.folder.remove([marker_path(commit.prefix, commit.batch)])
