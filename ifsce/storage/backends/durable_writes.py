"""The system calls by which `Disk` writes files that survive a power cut."""

# ruff: noqa: PTH102, PTH105, PTH108, PTH110, PTH123  (pathlib takes longer than the calls themselves)

import errno
import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from posixpath import dirname
from typing import BinaryIO

# How often a write starts again because another process has removed its empty folder, or its partial file.
RESTARTS = 3


def _make_folder(folder: str, made: list[str]) -> None:
    with suppress(FileExistsError):
        try:
            os.mkdir(folder)
        except FileNotFoundError:
            if dirname(folder) in (folder, ""):
                raise
            _make_folder(dirname(folder), made)
            os.mkdir(folder)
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
            os.fsync(file.fileno())


def write_together(files: Iterable[tuple[str, bytes]]) -> None:
    """Start every write before waiting for any, so that one commit of the journal serves them all."""
    with ExitStack() as stack:
        descriptors = []
        for target, data in files:
            file = stack.enter_context(_open_to_write(target, []))
            file.write(data)
            file.flush()
            descriptors.append(file.fileno())
            if hasattr(os, "posix_fadvise"):  # on Linux, this advice starts the writing
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        for descriptor in descriptors:
            os.fsync(descriptor)


def link(partial: str, target: str) -> bool:
    try:
        os.link(partial, target)
    except FileExistsError:
        return False
    except OSError as error:
        # FAT and some network shares have no hard links. There, the run's lock keeps writers apart.
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL):
            raise
        if os.path.exists(target):
            return False
        os.replace(partial, target)
    return True


def discard(partial: str) -> None:
    with suppress(OSError):  # `ifsce clean` frees what stays
        os.unlink(partial)


def sync_folder(folder: str) -> None:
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
