"""A list that waits on disk, for what would otherwise grow with the collection."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Self


class Spool[T]:
    """Append first. Then iterate as often as needed, one pass at a time."""

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile()
        self._length = 0
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def append(self, value: T) -> None:
        pickle.dump(value, self._file)
        self._length += 1

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        for _ in range(self._length):
            yield pickle.load(self._file)
