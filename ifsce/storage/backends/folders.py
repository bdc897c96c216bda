"""What ifsce needs from a place that holds files. Paths are relative to the folder, with `/`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple

CHUNK = 2**20  # bytes


class Entry(NamedTuple):
    """A file in a listing."""

    path: str
    size: int = 0
    stamp: str = ""  # changes whenever the content does
    settled: bool = True  # False while the file is so new that another change could leave the same stamp
    problem: str = ""  # why it cannot be read, where the listing already shows that


class InUseError(OSError):
    """A file cannot be replaced or removed while another program, such as Excel, has it open."""


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder on the way to some relative paths."""
    found = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in found:
            found.add(path)
    return found


class Folder(ABC):
    """A folder travels to the workers, so it holds its location and nothing else.

    Failures are raised as OSError, and a missing file as FileNotFoundError. Passing ones are retried, and
    become OutageError if they last. Threads may share a folder.
    """

    leaves_partials = False  # a writer that is killed leaves a file

    def __init__(self, location: str) -> None:
        self.location = location

    def __reduce__(self) -> tuple[type[Folder], tuple[str]]:
        return type(self), (self.location,)

    def __truediv__(self, path: str) -> Folder:
        return type(self)(self.locate(path))

    def locate(self, path: str) -> str:
        """The full location of a path."""
        return f"{self.location.rstrip('/')}/{path}" if path else self.location

    def read_if_present(self, path: str) -> bytes | None:
        try:
            return self.read(path)
        except FileNotFoundError:
            return None

    def each[T, R](self, function: Callable[[T], R], things: Iterable[T]) -> list[R]:
        """Map a function that uses this folder. Where requests mostly wait, several calls run at once."""
        return list(map(function, things))

    def entries(self, paths: Sequence[str]) -> list[Entry | None]:
        """`entry` for many paths, in few requests."""
        return self.each(self.entry, paths)

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def open(self, path: str) -> BinaryIO:
        """One version of a file, seekable, of which only the parts that are read are fetched. Close it."""

    @abstractmethod
    def chunks(self, path: str) -> Iterator[bytes]:
        """One version of a file, in pieces of about CHUNK bytes."""

    @abstractmethod
    def entry(self, path: str) -> Entry | None:
        """The file at this path, or None if there is no file."""

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def walk(
        self, path: str = "", enter: Callable[[str], bool] | None = None, *, mark: str = ""
    ) -> Iterator[Entry]:
        """Every file below a path, in any order.

        A subfolder is left out if `enter` turns it down, or if it holds something named `mark`.
        """

    @abstractmethod
    def replace(
        self,
        path: str,
        data: bytes | Iterable[bytes],
        *,
        durable: bool = True,
        guard: Callable[[], None] | None = None,
    ) -> str:
        """Write a file, and return its stamp. Readers see the old content or the new, never a part.

        `guard` is called just before the write takes effect. If it or `data` raises, the old file stays.
        """

    @abstractmethod
    def fill(self, path: str, files: Mapping[str, bytes]) -> None:
        """Write files durably below a path that nobody reads or writes yet."""

    @abstractmethod
    def create(self, path: str, data: bytes) -> bool:
        """Write a whole file durably, unless there is one.

        Of several callers, at most one gets True. One whose write was retried may get False for its own file.
        """

    @abstractmethod
    def remove(self, paths: Iterable[str]) -> None:
        """Remove those of these files that exist."""

    @abstractmethod
    def lock(self, path: str, waiting: Callable[[], None]) -> AbstractContextManager[object]:
        """Hold a lock that its holder's death releases. Call `waiting` once if it is taken, and wait."""

    @abstractmethod
    def is_locked(self, path: str) -> bool: ...
