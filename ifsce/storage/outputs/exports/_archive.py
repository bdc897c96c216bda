"""A folder's worth of files as one ZIP archive, made as a stream."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from ifsce.storage.outputs.exports._file import SEAL_SIZE, write_file
from ifsce.storage.outputs.exports._tree import Bundle, pieces_of
from ifsce.storage.outputs.spool import Spool


class _Pipe:
    """A file that cannot seek, so that `ZipFile` never goes back to what has been passed on."""

    def __init__(self) -> None:
        self.pieces: list[bytes] | Spool[bytes] = []

    def write(self, data: bytes) -> int:
        self.pieces.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


def write_archive(location: str, bundles: Iterable[Bundle], closing: Bundle) -> None:
    write_file(location, _pieces(bundles, closing))


def _pieces(bundles: Iterable[Bundle], closing: Bundle) -> Iterator[bytes]:
    """The archive without its comment, which is written last and will be the seal."""
    pipe = _Pipe()
    directory: Any
    with Spool[ZipInfo]() as directory, Spool[bytes]() as ending:
        with ZipFile(pipe, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.filelist = directory  # it has a record for every file
            archive.comment = bytes(SEAL_SIZE)
            for bundle in chain(bundles, [closing]):
                pipe.pieces = ending if bundle is closing else []
                for path, content in bundle.items():
                    with archive.open(path, "w") as file:
                        file.writelines(pieces_of(content))
                archive.NameToInfo.clear()
                if bundle is not closing:
                    yield b"".join(pipe.pieces)
        yield from islice(ending, len(ending) - 1)
