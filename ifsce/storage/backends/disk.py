"""A folder on a local or mounted disk."""

# ruff: noqa: PTH106, PTH118, PTH120, PTH123  (pathlib takes longer than the system calls themselves)

import errno
import os
import re
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from os.path import dirname
from typing import BinaryIO

from ifsce.storage.backends import durable_writes, windows
from ifsce.storage.backends.folders import CHUNK, Entry, Folder, InUseError, folders_of
from ifsce.storage.backends.outages import Backoff, OutageError
from ifsce.storage.backends.ranges import seekable_file

# A file is written under such a name and then renamed, so one that remains is a killed writer's.
PARTIAL = ".ifsce-partial"
_PARTIAL_NAME = re.compile(rf"(^|/)\.[0-9a-f]{{16}}{re.escape(PARTIAL)}\Z")

# FAT, the coarsest file system in use, keeps times to two seconds.
_CLOCK_STEP_NS = 2_000_000_000

# How NFS, SMB and FUSE report a server that is out of reach.
_PASSING = {
    *(errno.EIO, errno.ESTALE, errno.EAGAIN, errno.ETIMEDOUT, errno.ENOTCONN, errno.ECONNABORTED),
    *(errno.ECONNREFUSED, errno.ECONNRESET, errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN),
    errno.ENETUNREACH,
}
# A bad sector gives EIO too. So after this many retries it is the file's own fault, if its folder answers.
_RETRIES_OF_A_FILE = 4
# Readers and virus scanners let go of a file within these retries, which take 0.1 s and 2.5 s.
_RETRIES_IF_DENIED, _RETRIES_IF_IN_USE = 2, 6
_OPEN_AT_ONCE = 20  # files on each of eight threads; macOS allows a process 256


def is_partial(path: str) -> bool:
    return path.endswith(PARTIAL) and _PARTIAL_NAME.search(path) is not None


class Disk(Folder):
    leaves_partials = True

    def _path(self, path: str) -> str:
        return windows.unlimited(self.locate(path)) if windows.IS_WINDOWS else self.locate(path)

    def _retried[*Ts, R](
        self, act: Callable[[*Ts], R], *arguments: *Ts, if_busy: int = _RETRIES_IF_DENIED
    ) -> R:
        backoff = Backoff(self.location)
        while True:
            try:
                return act(*arguments)
            except OSError as error:
                if not (_passes(error) or (_is_busy(error) and backoff.failures < if_busy)):
                    raise
                if error.errno == errno.EIO and backoff.failures >= _RETRIES_OF_A_FILE and self._answers():
                    raise
                backoff.pause(str(error.strerror))

    def _displace(self, act: Callable[..., None], *paths: str) -> None:
        """Replace or remove the last file, which Windows and its shares refuse while it is open."""
        try:
            self._retried(act, *paths, if_busy=_RETRIES_IF_IN_USE)
        except OSError as error:
            if not _is_busy(error):
                raise
            reason = "The file is open in another program, or read-only"
            raise InUseError(errno.EBUSY, reason, paths[-1]) from None

    def _answers(self) -> bool:
        """Whether the file system is there. Unlike a listing, its free space is not answered from a cache."""
        try:
            shutil.disk_usage(self.location)
        except OSError as error:
            return not _passes(error)
        return True

    def read(self, path: str) -> bytes:
        return self._retried(_read, self._path(path))

    def open(self, path: str) -> BinaryIO:
        file = self._retried(_open_to_read, self._path(path))
        size = os.fstat(file.fileno()).st_size
        return seekable_file(size, lambda *span: self._retried(_read_range, file, *span), file.close)

    def chunks(self, path: str) -> Iterator[bytes]:
        with self._retried(_open_to_read, self._path(path)) as file:
            start = 0
            while piece := self._retried(_read_range, file, start, start + CHUNK):
                yield piece
                start += len(piece)

    def entry(self, path: str) -> Entry | None:
        try:
            self._retried(os.lstat, self._path(path))
        except OutageError:
            raise
        except OSError, ValueError:
            return None
        return self._examine(path)

    def _examine(self, path: str) -> Entry | None:
        """The entry of a name that exists."""
        try:
            return self._entry(path, self._retried(os.stat, self._path(path)), time.time_ns())
        except OutageError:
            raise
        except FileNotFoundError:
            return Entry(path, problem="The link is broken, or the file has gone.")
        except OSError as error:
            if error.errno == errno.ELOOP:
                return None
            return Entry(path, problem=f"The file cannot be read: {error.strerror}.")

    def _entry(self, path: str, status: os.stat_result, now: int) -> Entry | None:
        if not stat.S_ISREG(status.st_mode):
            return None
        # Copying can restore a file's size and modification time, but never its change time. FAT has none.
        modified = status.st_mtime_ns
        changed = windows.change_time(self._path(path)) if windows.IS_WINDOWS else status.st_ctime_ns
        settled = abs(now - modified) > _CLOCK_STEP_NS < abs(now - changed)
        return Entry(path, status.st_size, _stamp(status.st_size, modified, changed), settled)

    def is_folder(self, path: str) -> bool:
        try:
            return stat.S_ISDIR(self._retried(os.stat, self._path(path)).st_mode)
        except OutageError:
            raise
        except OSError, ValueError:
            return False

    def walk(
        self, path: str = "", enter: Callable[[str], bool] | None = None, *, mark: str = ""
    ) -> Iterator[Entry]:
        if not self.is_folder(path):
            return
        # Each folder comes with the real paths of itself and of those above it, which show a loop of links.
        todo = [(path, [_real(self._path(path))])]
        while todo:
            folder, above = todo.pop()
            try:
                children = self._retried(_children, self._path(folder))
            except OutageError:
                raise
            except OSError as error:
                if not isinstance(error, FileNotFoundError):
                    yield Entry(folder, problem=f"The folder cannot be listed: {error.strerror}.")
                continue
            if folder != path and mark in children:
                continue
            prefix, now = f"{folder}/" if folder else "", time.time_ns()
            while children:
                name, child = children.popitem()  # and with it the status that it keeps
                try:
                    is_folder = child.is_dir()
                    entry = None if is_folder else self._entry(prefix + name, child.stat(), now)
                except OSError:
                    is_folder, entry = self.is_folder(prefix + name), self._examine(prefix + name)
                if entry:
                    yield entry
                elif is_folder:
                    real = _real(child.path) if child.is_symlink() else above[-1] + name + os.sep
                    loops = any(higher.startswith(real) for higher in above)
                    if not loops and (enter is None or enter(prefix + name)):
                        todo.append((prefix + name, [*above, real]))

    def replace(
        self,
        path: str,
        data: bytes | Iterable[bytes],
        *,
        durable: bool = True,
        guard: Callable[[], None] | None = None,
    ) -> str:
        target, made = self._path(path), list[str]()
        restarts = durable_writes.RESTARTS if isinstance(data, bytes) else 0  # a stream cannot be read again
        while True:
            partial = self._stage(target, data, durable, made)
            try:
                if guard:
                    guard()
                try:
                    self._displace(os.replace, partial, target)
                    break
                except FileNotFoundError:
                    if (restarts := restarts - 1) < 0:
                        raise
            except BaseException:
                durable_writes.discard(partial)
                raise
        if durable:
            self._sync_folders(map(dirname, [target, *made]))
        written = self._entry(path, self._retried(os.stat, target), 0)
        return written.stamp if written else ""

    def _stage(self, target: str, data: bytes | Iterable[bytes], durable: bool, made: list[str]) -> str:
        """Write a partial file beside a target."""
        partial = os.path.join(dirname(target), f".{secrets.token_hex(8)}{PARTIAL}")
        try:
            if isinstance(data, bytes):
                self._retried(durable_writes.write, partial, [data], durable, made)
            else:
                durable_writes.write(partial, data, durable, made)
        except BaseException as error:
            durable_writes.discard(partial)
            if isinstance(error, OSError) and error.filename == partial:
                error.filename = target  # the name that the user knows
            raise
        return partial

    def fill(self, path: str, files: Mapping[str, bytes]) -> None:
        names = {f"{path}/{name}": data for name, data in files.items()}
        targets = [(self._path(name), data) for name, data in names.items()]
        for start in range(0, len(targets), _OPEN_AT_ONCE):
            self._retried(durable_writes.write_together, targets[start : start + _OPEN_AT_ONCE])
        # All the way up, as a folder that another worker has just made may not be synced yet.
        self._sync_folders(map(self._path, {"", *folders_of(names)}))

    def create(self, path: str, data: bytes) -> bool:
        target, made = self._path(path), list[str]()
        for restarts in reversed(range(durable_writes.RESTARTS + 1)):
            partial = self._stage(target, data, True, made)
            try:
                created = self._retried(durable_writes.link, partial, target, if_busy=_RETRIES_IF_IN_USE)
                break
            except FileNotFoundError:
                if not restarts:
                    raise
            finally:
                durable_writes.discard(partial)
        self._sync_folders(map(dirname, [target, *made]))
        return created

    def _sync_folders(self, folders: Iterable[str]) -> None:
        self._retried(durable_writes.sync_folders, set(folders))

    def remove(self, paths: Iterable[str]) -> None:
        paths = list(paths)
        for path in paths:
            with suppress(FileNotFoundError):
                self._displace(os.unlink, self._path(path))
        for folder in sorted(folders_of(paths), reverse=True):
            with suppress(OSError):  # it still holds something
                os.rmdir(self._path(folder))

    @contextmanager
    def lock(self, path: str, waiting: Callable[[], None]) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self._path(path))
        try:
            lock.acquire(timeout=0.2)  # long enough for `is_locked` to let go
        except Timeout:
            waiting()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def is_locked(self, path: str) -> bool:
        from filelock import FileLock, Timeout

        try:
            with FileLock(self._path(path), blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # the folder is read-only to us, so we cannot tell
            return False


def _real(folder: str) -> str:
    return os.path.join(os.path.realpath(folder), "")


def _stamp(*facts: int) -> str:
    return ":".join(map(str, facts))


def _passes(error: OSError) -> bool:
    return error.errno in _PASSING or getattr(error, "winerror", None) in windows.OUT_OF_REACH


def _is_busy(error: OSError) -> bool:
    """Windows reports a file that is open, or is just being replaced, as it does a lack of rights."""
    return error.errno == errno.EBUSY or (windows.IS_WINDOWS and error.errno == errno.EACCES)


def _children(folder: str) -> dict[str, os.DirEntry[str]]:
    with os.scandir(folder) as listing:
        return {child.name: child for child in listing}


def _open_to_read(target: str) -> BinaryIO:
    try:
        return open(target, "rb", buffering=0)
    except PermissionError:
        if os.path.isdir(target):  # noqa: PTH112  (which Windows takes for a lack of rights)
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), target) from None
        raise


def _read(target: str) -> bytes:
    with _open_to_read(target) as file:
        return file.read()


def _read_range(file: BinaryIO, start: int, stop: int) -> bytes:
    file.seek(start)
    return file.read(stop - start)
