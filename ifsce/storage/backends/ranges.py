"""A seekable file whose bytes come from a function, one range at a time."""

import errno
import io
import os
from collections.abc import Callable
from functools import lru_cache
from typing import Any, BinaryIO

ReadRange = Callable[[int, int], bytes]  # from a start up to a stop, both within the file

_BLOCK = 2**18  # bytes, which take about as long to arrive as a request takes to be answered
_BLOCKS_KEPT = 32


def seekable_file(size: int, read: ReadRange, close: Callable[[], None] = lambda: None) -> BinaryIO:
    return io.BufferedReader(_Ranges(size, read, close))


def in_blocks(size: int, read: ReadRange) -> ReadRange:
    """Serve short ranges from whole blocks, and keep the latest, since a header is read by jumping about."""

    @lru_cache(_BLOCKS_KEPT)
    def block(number: int) -> bytes:
        return read(number * _BLOCK, min((number + 1) * _BLOCK, size))

    def read_in_blocks(start: int, stop: int) -> bytes:
        if stop - start > _BLOCK:
            return read(start, stop)
        numbers = range(start // _BLOCK, (stop - 1) // _BLOCK + 1)
        return b"".join(block(each)[max(0, start - each * _BLOCK) : stop - each * _BLOCK] for each in numbers)

    return read_in_blocks


class _Ranges(io.RawIOBase):
    def __init__(self, size: int, read: ReadRange, close: Callable[[], None]) -> None:
        self._size, self._read, self._close = size, read, close
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def _next(self, count: int) -> bytes:
        stop = min(self._position + count, self._size)
        data = self._read(self._position, stop) if stop > self._position else b""
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._next(self._size), b""))

    def close(self) -> None:
        super().close()
        self._close()
