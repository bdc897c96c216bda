"""The system calls by which `Disk` writes files that survive a power cut."""

# ruff: noqa: PTH102, PTH105, PTH108, PTH110, PTH113, PTH120, PTH123  (pathlib is slower than the calls)

import errno
import os
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, suppress
from os.path import dirname
from typing import BinaryIO

from ifsce.storage.backends import windows

# How often a write starts again because another process has removed its empty folder, or its partial file.
RESTARTS = 3

# How a file system says that it lacks a feature. On macOS, the last two are different numbers.
_UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTTY, errno.EOPNOTSUPP, errno.ENOTSUP}


def _sync(descriptor: int, *, is_last: bool) -> None:
    _where_supported(os.fsync, descriptor)
    if sys.platform == "darwin" and is_last:
        import fcntl

        # There, `fsync` stops at the drive's own cache. This empties it, for all that was synced before.
        _where_supported(fcntl.fcntl, descriptor, fcntl.F_FULLFSYNC)


def _where_supported(call: Callable[..., object], *arguments: int) -> None:
    try:
        call(*arguments)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def _make_folder(folder: str, made: list[str]) -> None:
    with suppress(FileExistsError):
        try:
            os.mkdir(folder)
        except FileNotFoundError:
            if dirname(folder) in (folder, ""):
                raise
            _make_folder(dirname(folder), made)
            os.mkdir(folder)
    if os.path.isfile(folder):  # which Windows takes for a folder that is missing
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), folder)
    made.append(folder)


def _open_to_write(target: str, made: list[str]) -> BinaryIO:
    """Folders that were missing are added to `made`."""
    for _ in range(RESTARTS):
        with suppress(FileNotFoundError):
            return open(target, "wb", buffering=2**16)
        with suppress(FileNotFoundError):
            _make_folder(dirname(target), made)
    return open(target, "wb")


def write(target: str, pieces: Iterable[bytes], durable: bool, made: list[str]) -> None:
    with _open_to_write(target, made) as file:
        for piece in pieces:
            file.write(piece)
        if durable:
            file.flush()
            _sync(file.fileno(), is_last=True)


def write_together(files: Iterable[tuple[str, bytes]]) -> None:
    """Start every write before waiting for any, so that one commit of the journal serves them all."""
    with ExitStack() as stack:
        descriptors = []
        for target, data in files:
            file = stack.enter_context(_open_to_write(target, []))
            file.write(data)
            file.flush()
            descriptors.append(file.fileno())
            if sys.platform == "linux":  # there, this advice starts the writing
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        for descriptor in descriptors:
            _sync(descriptor, is_last=False)  # their folders follow


def link(partial: str, target: str) -> bool:
    try:
        # Windows renames onto no file, and could not remove the link's first name while a reader has it open.
        (os.rename if windows.IS_WINDOWS else os.link)(partial, target)
    except FileExistsError:
        return False
    except OSError as error:
        # FAT and some network shares have no hard links. There, the run's lock keeps writers apart.
        if windows.IS_WINDOWS or error.errno not in {errno.EPERM, errno.EACCES, *_UNSUPPORTED}:
            raise
        if os.path.exists(target):
            return False
        os.replace(partial, target)
    return True


def discard(partial: str) -> None:
    with suppress(OSError):  # `ifsce clean` frees what stays
        os.unlink(partial)


def sync_folders(folders: Collection[str]) -> None:
    """Make the names in some folders survive a power cut. Windows opens no folder; NTFS journals names."""
    for count, folder in enumerate(() if windows.IS_WINDOWS else folders, 1):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor, is_last=count == len(folders))
        finally:
            os.close(descriptor)
