"""A folder on a local or mounted disk."""

import errno
import os
import secrets
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from ifsce.storage.folders import Entry, Folder

# A file is written under such a name and then renamed, so one that remains is a killed writer's.
PARTIAL = ".ifsce-partial"

# FAT, the coarsest file system in use, keeps times to two seconds.
_CLOCK_STEP_NS = 2_000_000_000


class Disk(Folder):
    def _path(self, path: str) -> Path:
        return Path(self.location, path)

    def read(self, path: str) -> bytes:
        return self._path(path).read_bytes()

    def entry(self, path: str) -> Entry | None:
        full = self._path(path)
        return _describe(path, full.stat) if os.path.lexists(full) else None

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self._path(path))  # noqa: PTH112  (Path.is_dir raises for a name too long)

    def walk(self, path: str = "", enter: Callable[[str], bool] | None = None) -> Iterator[Entry]:
        if self.is_folder(path):
            yield from self._walk(path, enter, [self._path(path).resolve()])

    def _walk(self, path: str, enter: Callable[[str], bool] | None, above: list[Path]) -> Iterator[Entry]:
        prefix = f"{path}/" if path else ""
        try:
            children = list(os.scandir(self._path(path)))
        except FileNotFoundError:
            return
        except OSError as error:
            yield Entry(path, problem=f"The folder cannot be listed: {error.strerror}.")
            return
        for child in children:
            is_folder = False
            with suppress(OSError):  # a link that loops
                is_folder = child.is_dir()
            if not is_folder:
                if entry := _describe(prefix + child.name, child.stat):
                    yield entry
                continue
            real = Path(child.path).resolve() if child.is_symlink() else above[-1] / child.name
            loops = any(folder.is_relative_to(real) for folder in above)
            if not loops and (enter is None or enter(prefix + child.name)):
                yield from self._walk(prefix + child.name, enter, [*above, real])

    def replace(self, path: str, data: bytes, *, durable: bool = True) -> str:
        target = self._path(path)
        with _staged(target, data, durable) as partial:
            partial.replace(target)
        if durable:
            _sync_folder(target.parent)
        return _stamp(target.stat())

    def fill(self, path: str, files: Mapping[str, bytes]) -> None:
        targets = {self._path(path) / name: data for name, data in files.items()}
        for target, data in targets.items():
            _write(target, data, durable=True)
        root = self._path("")
        for folder in {folder for target in targets for folder in target.parents}:
            if folder.is_relative_to(root):
                _sync_folder(folder)

    def create(self, path: str, data: bytes) -> bool:
        target = self._path(path)
        with _staged(target, data, durable=True) as partial:
            try:
                os.link(partial, target)
            except FileExistsError:
                return False
            except OSError as error:
                # FAT and some network shares have no hard links. There, the run's lock keeps writers apart.
                if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL):
                    raise
                if target.exists():
                    return False
                partial.replace(target)
        _sync_folder(target.parent)
        return True

    def remove(self, paths: Iterable[str]) -> None:
        emptied: set[Path] = set()
        for path in paths:
            self._path(path).unlink(missing_ok=True)
            emptied.update(Path(path).parents[:-1])
        for folder in sorted(emptied, reverse=True):
            with suppress(OSError):  # it still holds something
                Path(self.location, folder).rmdir()

    @contextmanager
    def lock(self, path: str, waiting: Callable[[], None]) -> Iterator[None]:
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
        try:
            with FileLock(self._path(path), blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # the folder is read-only to us, so we cannot tell
            return False


def _stamp(status: os.stat_result) -> str:
    # Copying can restore a file's size and modification time, but never its change time.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _describe(path: str, look: Callable[[], os.stat_result]) -> Entry | None:
    try:
        status = look()
    except FileNotFoundError:
        return Entry(path, problem="The link is broken, or the file has gone.")
    except OSError as error:
        if error.errno == errno.ELOOP:
            return None
        return Entry(path, problem=f"The file cannot be read: {error.strerror}.")
    if not stat.S_ISREG(status.st_mode):
        return None
    settled = abs(time.time_ns() - status.st_ctime_ns) > _CLOCK_STEP_NS
    return Entry(path, status.st_size, _stamp(status), settled)


def _open(target: Path) -> BinaryIO:
    for _ in range(3):  # another process may prune the folder while it is still empty
        with suppress(FileNotFoundError):
            return target.open("wb")
        with suppress(FileNotFoundError):
            target.parent.mkdir(parents=True, exist_ok=True)
    return target.open("wb")


def _write(target: Path, data: bytes, durable: bool) -> None:
    with _open(target) as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def _staged(target: Path, data: bytes, durable: bool) -> Iterator[Path]:
    partial = target.with_name(f".{secrets.token_hex(8)}{PARTIAL}")
    try:
        _write(partial, data, durable)
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """Make the names in a folder survive a power cut."""
    if os.name != "posix":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network shares cannot sync a folder
            raise
    finally:
        os.close(descriptor)
