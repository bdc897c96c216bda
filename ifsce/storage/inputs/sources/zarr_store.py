"""A `Folder` as a store that zarr can read, so that an image in a bucket gets its keys and its retries."""

import asyncio
import builtins
import os
from collections.abc import AsyncIterator, Iterable

from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store

from ifsce.storage.backends.folders import Folder


class FolderStore(Store):
    supports_writes = supports_deletes = supports_listing = False

    def __init__(self, folder: Folder) -> None:
        super().__init__(read_only=True)
        self._folder = folder

    def __eq__(self, other: object) -> bool:
        return self is other

    def _read(self, key: str, part: ByteRequest | None) -> bytes:
        if ".." in key.replace("\\", "/").split("/"):
            raise ValueError("the image's description points outside it")
        if part is None:
            return self._folder.read(key)
        with self._folder.open(key) as file:  # a shard
            if isinstance(part, RangeByteRequest):
                file.seek(part.start)
                return file.read(part.end - part.start)
            size = file.seek(0, os.SEEK_END)
            file.seek(part.offset if isinstance(part, OffsetByteRequest) else max(0, size - part.suffix))
            return file.read()

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        try:
            return prototype.buffer.from_bytes(await asyncio.to_thread(self._read, key, byte_range))
        except FileNotFoundError, NotADirectoryError:
            return None

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> builtins.list[Buffer | None]:
        return await asyncio.gather(*(self.get(key, prototype, part) for key, part in key_ranges))

    async def exists(self, key: str) -> bool:
        return await asyncio.to_thread(self._folder.entry, key) is not None

    # What the three flags above rule out.

    async def set(self, key: str, value: Buffer) -> None:
        raise NotImplementedError

    async def delete(self, key: str) -> None:
        raise NotImplementedError

    def list(self) -> AsyncIterator[str]:
        raise NotImplementedError

    def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        raise NotImplementedError

    def list_dir(self, prefix: str) -> AsyncIterator[str]:
        raise NotImplementedError
