"""What ifsce needs from a place that holds files. Paths are relative to the folder, with `/`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple


class Entry(NamedTuple):
    """A file in a listing."""

    path: str
    size: int = 0
    stamp: str = ""  # changes whenever the content does
    settled: bool = True  # False while the file is so new that another change could leave the same stamp
    problem: str = ""  # why it cannot be read, where the listing already shows that


class Folder(ABC):
    """A folder travels to the workers, so it holds its location and nothing else.

    Failures are raised as OSError, and a missing file as FileNotFoundError.
    """

    def __init__(self, location: str) -> None:
        self.location = location

    def __reduce__(self) -> tuple[type["Folder"], tuple[str]]:
        return type(self), (self.location,)

    def __truediv__(self, path: str) -> "Folder":
        return type(self)(self.locate(path))

    def locate(self, path: str) -> str:
        """The full location of a path."""
        return f"{self.location.rstrip('/')}/{path}" if path else self.location

    def read_if_present(self, path: str) -> bytes | None:
        try:
            return self.read(path)
        except FileNotFoundError:
            return None

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def entry(self, path: str) -> Entry | None:
        """The file at this path, or None if there is no file."""

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def walk(self, path: str = "", enter: Callable[[str], bool] | None = None) -> Iterator[Entry]:
        """Every file below a path, in any order, except in the subfolders that `enter` turns down."""

    @abstractmethod
    def replace(self, path: str, data: bytes, *, durable: bool = True) -> str:
        """Write a file, and return its stamp. Readers see the old content or the new, never a part."""

    @abstractmethod
    def fill(self, path: str, files: Mapping[str, bytes]) -> None:
        """Write files durably below a path that nobody reads or writes yet."""

    @abstractmethod
    def create(self, path: str, data: bytes) -> bool:
        """Write a whole file durably, unless there is one. Of several callers, one gets True."""

    @abstractmethod
    def remove(self, paths: Iterable[str]) -> None:
        """Remove those of these files that exist."""

    @abstractmethod
    def lock(self, path: str, waiting: Callable[[], None]) -> AbstractContextManager[object]:
        """Hold a lock that its holder's death releases. Call `waiting` once if it is taken, and wait."""

    @abstractmethod
    def is_locked(self, path: str) -> bool: ...
