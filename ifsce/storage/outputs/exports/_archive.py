"""A folder's worth of files as one ZIP archive, made as a stream."""

from collections.abc import Iterable, Iterator
from itertools import chain
from zipfile import ZIP_DEFLATED, ZipFile

from ifsce.storage.outputs.exports._file import SEAL_SIZE, write_file
from ifsce.storage.outputs.exports._tree import Bundle, pieces_of


class _Pipe:
    """A file that cannot seek, so that `ZipFile` never goes back to what has been passed on."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: bytes) -> int:
        self._written += data
        return len(data)

    def take(self) -> bytes:
        taken, self._written = bytes(self._written), bytearray()
        return taken

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


def write_archive(location: str, bundles: Iterable[Bundle], closing: Bundle) -> None:
    write_file(location, _pieces(chain(bundles, [closing])))


def _pieces(bundles: Iterable[Bundle]) -> Iterator[bytes]:
    """The archive without its comment, which ends it and will be the seal."""
    pipe = _Pipe()
    with ZipFile(pipe, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.comment = bytes(SEAL_SIZE)
        for bundle in bundles:
            for path, content in bundle.items():
                with archive.open(path, "w") as file:
                    file.writelines(pieces_of(content))
            yield pipe.take()
    yield pipe.take()[:-SEAL_SIZE]
