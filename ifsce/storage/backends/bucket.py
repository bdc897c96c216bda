"""A folder in an S3-compatible bucket: the objects whose keys start with a prefix."""

import errno
import os
import posixpath
import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, BinaryIO

from obstore.store import S3Store

from ifsce.storage.backends.folders import CHUNK, Entry, Folder, folders_of
from ifsce.storage.backends.lease import Lease, State, obeyed_form
from ifsce.storage.backends.ranges import in_blocks, seekable_file
from ifsce.storage.backends.s3 import Connection, Kind, OddKeyError, connect, head
from ifsce.storage.backends.s3_refusals import Refusal

if TYPE_CHECKING:
    from obstore import ListStream, ObjectMeta, PutMode


_AT_ONCE = 16  # requests
_PAGE = 1000  # the most keys that S3 lists, or deletes, in one request
_RANGE = 8 * CHUNK
_LONGEST_KEY = 1024  # bytes
_TIDYING = 5.0  # seconds for which to retry what may be left undone
# obstore refuses control characters, and empty or relative parts; S3 refuses what is not UTF-8.
_ODD = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]|(^|/)\.{0,2}(/|\Z)")
_ODD_PROBLEM = "Its key has a control character, or an empty or relative part; rename it."
# A listing passes about this many keys in the time of one look-up.
_KEYS_PER_LOOKUP = 100


class Bucket(Folder):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        self._name, _, prefix = location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._leases: dict[str, Lease] = {}

    def __truediv__(self, path: str) -> Bucket:
        # A lease that is taken through any of these folders guards the writes of all.
        child = Bucket(self.locate(path))
        child._leases = self._leases
        return child

    @cached_property
    def _s3(self) -> Connection:
        return connect(self._name)

    def _key(self, path: str) -> str:
        key = self._prefix + path if path else self._prefix[:-1]
        if _ODD.search(key):
            raise OSError(errno.EINVAL, "The name cannot be a key in a bucket", self.locate(path))
        if len(key.encode()) > _LONGEST_KEY:
            raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG), self.locate(path))
        return key

    def _is_key(self, path: str) -> bool:
        try:
            return bool(self._key(path))
        except OSError:
            return False

    def each[T, R](self, function: Callable[[T], R], things: Iterable[T]) -> list[R]:
        _ = self._s3  # made once, and not by every thread
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            return list(threads.map(function, things))

    def _fetch[R](self, path: str, send: Callable[[S3Store, str], R]) -> R:
        key = self._key(path)
        try:
            return self._s3.request(key, lambda client: send(client, key), kind="read")
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EINVAL):
                self.is_folder("")  # this raises if we are refused more than one object
            raise

    def read(self, path: str) -> bytes:
        return self._fetch(path, lambda client, key: client.get(key).bytes().to_bytes())

    def open(self, path: str) -> BinaryIO:
        found = self._fetch(path, head)
        read = in_blocks(
            found["size"], lambda start, stop: self._read_range(path, (start, stop), found["e_tag"])
        )
        return seekable_file(found["size"], read)

    def chunks(self, path: str) -> Iterator[bytes]:
        found = self._fetch(path, head)
        for start in range(0, found["size"], _RANGE):
            part = self._read_range(path, (start, min(start + _RANGE, found["size"])), found["e_tag"])
            yield from (part[at : at + CHUNK] for at in range(0, len(part), CHUNK))

    def _read_range(self, path: str, span: tuple[int, int], etag: str | None) -> bytes:
        def send(client: S3Store, key: str) -> bytes:
            found = client.get(key, options={"range": span})
            # Servers differ on the form of If-Match, so the ETags are compared here.
            if found.meta["e_tag"] != etag:
                raise FileExistsError
            return found.bytes().to_bytes()

        try:
            return self._fetch(path, send)
        except FileExistsError:
            raise OSError(errno.ESTALE, "The file changed while it was read", self.locate(path)) from None

    def entry(self, path: str) -> Entry | None:
        try:
            found = self._fetch(path, head)
        except PermissionError as error:
            return Entry(path, problem=f"The file cannot be read: {error.strerror}.")
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.EINVAL, errno.ENAMETOOLONG):
                return None
            raise
        return Entry(path, found["size"], _stamp(found["size"], found["e_tag"]))

    def entries(self, paths: Sequence[str]) -> list[Entry | None]:
        found: dict[str, Entry | None] = {}
        if len(wanted := set(paths)) > _AT_ONCE:
            common = posixpath.commonpath({_parent(path) for path in wanted})
            listed = islice(self._list(common), _KEYS_PER_LOOKUP * len(wanted))
            found = {entry.path: entry for entry in listed if entry.path in wanted and entry.size}
        rest = list(wanted - found.keys())
        found.update(zip(rest, self.each(self.entry, rest), strict=True))
        return [found[path] for path in paths]

    def is_folder(self, path: str) -> bool:
        # A bucket is a folder even when it is empty; one that is missing raises.
        return next(self._objects(path, 1), None) is not None or not self._prefix + path

    def _objects(self, path: str, step: int = _PAGE) -> Iterator[tuple[str, int, str | None]]:
        """Key, size and ETag of all that is below a path. After a retry, a few may come twice."""
        if self._prefix + path and not self._is_key(path):
            return
        prefix = self._prefix + (f"{path}/" if path else "")
        stream: ListStream[Sequence[ObjectMeta]] | None = None
        last = ""

        def send(client: S3Store) -> Sequence[ObjectMeta]:
            nonlocal stream
            # A stream that has failed seems to have ended, so a retry starts a new one.
            current, stream = (
                stream or client.list(prefix or None, offset=last or None, chunk_size=step),
                None,
            )
            page = next(current, ())
            stream = current
            return page

        try:
            while page := self._s3.request(prefix, send):
                yield from ((found["path"], found["size"], found["e_tag"]) for found in page)
                last = page[-1]["path"]
        except OddKeyError:
            yield from self._s3.list_any_keys(prefix, last)
        except PermissionError:
            raise self._s3.refused(Refusal(403, "listing is denied")) from None

    def _list(self, path: str) -> Iterator[Entry]:
        """An empty entry may be no file.

        A web console makes a folder as an empty object, and obstore drops the `/` from its key.
        """
        below = self._prefix + (f"{path}/" if path else "")
        for key, size, etag in self._objects(path):
            if key.startswith(below) and not key.endswith("/"):
                problem = _ODD_PROBLEM if _ODD.search(key) else ""
                yield Entry(key[len(self._prefix) :], size, _stamp(size, etag), problem=problem)

    def walk(
        self, path: str = "", enter: Callable[[str], bool] | None = None, *, mark: str = ""
    ) -> Iterator[Entry]:
        entries: dict[str, Entry] = {}
        for entry in self._list(path):
            if entry.size or entry.path not in entries:
                entries[entry.path] = entry
        folders = folders_of(entries)

        @cache
        def is_entered(folder: str) -> bool:
            if len(folder) <= len(path):
                return True
            is_marked = mark and (f"{folder}/{mark}" in folders or f"{folder}/{mark}" in entries)
            return is_entered(_parent(folder)) and not is_marked and (enter is None or enter(folder))

        empty = []
        for entry in entries.values():
            if (entry.size or entry.path not in folders) and is_entered(_parent(entry.path)):
                if entry.size or entry.problem:
                    yield entry
                else:
                    empty.append(entry.path)
        yield from filter(None, self.each(self.entry, empty))

    def _confirm_leases(self) -> None:
        for lease in list(self._leases.values()):
            lease.confirm()

    def _put(
        self, path: str, data: bytes | IO[bytes], mode: PutMode, guard: Callable[[], None] | None = None
    ) -> str:
        key, size = self._key(path), len(data) if isinstance(data, bytes) else data.tell()

        def before() -> None:
            if guard:
                guard()
            self._confirm_leases()

        def send(client: S3Store) -> str | None:
            # The parts of an unfinished upload stay in the bucket unseen, so only streams go in parts.
            if isinstance(data, bytes):
                return client.put(key, data, mode=mode, use_multipart=False)["e_tag"]
            data.seek(0)
            return client.put(key, data, chunk_size=max(_RANGE, size // 9000), max_concurrency=4)["e_tag"]

        kind: Kind = "other" if mode == "overwrite" else "conditional write"
        return _stamp(size, self._s3.request(key, send, kind=kind, before=before, upload=size))

    def replace(
        self,
        path: str,
        data: bytes | Iterable[bytes],
        *,
        durable: bool = True,
        guard: Callable[[], None] | None = None,
    ) -> str:
        if isinstance(data, bytes):
            return self._put(path, data, "overwrite", guard)
        with TemporaryFile() as spool:  # a retry must read the stream again
            spool.writelines(data)
            return self._put(path, spool, "overwrite", guard)

    def fill(self, path: str, files: Mapping[str, bytes]) -> None:
        self.each(lambda name: self.replace(f"{path}/{name}", files[name]), files)

    def create(self, path: str, data: bytes) -> bool:
        try:
            self._put(path, data, "create")
        except FileExistsError:
            return False
        return True

    def remove(self, paths: Iterable[str]) -> None:
        keys = [self._key(path) for path in paths if self._is_key(path)]

        def delete(start: int) -> None:
            page = keys[start : start + _PAGE]
            self._s3.request(page[0], lambda client: client.delete(page), before=self._confirm_leases)

        self.each(delete, range(0, len(keys), _PAGE))

    def _look(self, path: str, patience: float | None = None) -> State:
        def send(client: S3Store) -> State:
            found = client.get(key)
            about = found.meta
            return State(found.bytes().to_bytes(), about["e_tag"], about["last_modified"].timestamp())

        try:
            return self._s3.request(key := self._key(path), send, patience=patience)
        except FileNotFoundError:
            return State()

    def _swap(self, path: str, content: bytes, etag: str | None, patience: float | None = None) -> str:
        key = self._key(path)
        mode: PutMode = {"e_tag": etag} if etag else "create"
        done = self._s3.request(
            key,
            lambda client: client.put(key, content, mode=mode),
            kind="conditional write",
            patience=patience,
        )
        return done["e_tag"] or ""

    def _probe(self, path: str) -> Callable[[str], str]:
        try:
            return obeyed_form(self.location, partial(self._look, path), partial(self._swap, path))
        finally:
            with suppress(OSError):  # an object of a few bytes then stays
                key = self._key(path)
                self._s3.request(key, lambda client: client.delete(key), patience=_TIDYING)

    @contextmanager
    def lock(self, path: str, waiting: Callable[[], None]) -> Iterator[None]:
        # Not on the lock itself, where a condition that is ignored would overwrite a rival's lease.
        form = self._probe(f"{path}.probe-{secrets.token_hex(8)}")

        def swap(content: bytes, etag: str | None, patience: float | None) -> str:
            return self._swap(path, content, etag and form(etag), patience)

        key, lease = self._key(path), Lease(self.location, partial(self._look, path), swap)
        with lease.held(waiting):
            self._leases[key] = lease  # it stays, so that one which was lost goes on refusing writes
            yield

    def is_locked(self, path: str) -> bool:
        return self._look(path).seems_held


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _stamp(size: int, etag: str | None) -> str:
    bare = (etag or "").strip('"')
    return f"{size}:{bare}"
