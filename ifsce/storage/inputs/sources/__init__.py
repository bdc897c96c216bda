"""Image files as sources: opening one reads its header, and pixels come by plane, level and window.

    with open_source(folder, path) as source:
        scene = source.scenes[0]
        values, valid = source.read(Plane(t=3), level=0, window=Window(0, 0, 512, 512))

A bad file raises `ImageError`, and storage that fails raises OSError.
"""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from io import BytesIO
from pkgutil import resolve_name
from typing import BinaryIO, cast

from ifsce.errors import ImageError
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import is_url
from ifsce.storage.inputs import formats
from ifsce.storage.inputs.folder_images import files_of, source_entry
from ifsce.storage.inputs.sources.pictures import PictureSource
from ifsce.storage.inputs.sources.scene import Georeference, Plane, Scene, Window
from ifsce.storage.inputs.sources.source import Opening, Source
from ifsce.storage.store.checksums import digest

__all__ = ["Georeference", "Plane", "Scene", "Source", "Window", "open_source", "source_entry", "source_id"]

_LARGE_OBJECT = 2**28  # bytes
_loaded = cache(resolve_name)


@contextmanager
def open_source(
    folder: Folder | None, path: str, max_pixels: int = RunSettings.max_pixels, data: bytes | None = None
) -> Iterator[Source]:
    """`data` is the file's bytes, if they have been read already. Then there need be no folder."""
    with ExitStack() as closing:
        if folder and formats.is_folder_image(path):
            found, file = formats.OME_ZARR, cast(BinaryIO, BytesIO())
        else:
            # tifffile's objects form cycles, which would keep the bytes alive if the stream stayed open.
            file = closing.enter_context(
                folder.open(path) if folder and data is None else BytesIO(data or b"")
            )
            found = formats.identify(file.read(formats.HEAD))
            file.seek(0)
        yield _source(found, Opening(found.name, folder, path, file, max_pixels, closing))


def _source(found: formats.Format, opening: Opening) -> Source:
    try:
        reader = _loaded(f"ifsce.storage.inputs.{found.reader}")
        source: Source = reader(opening) if isinstance(reader, type) else PictureSource(opening, reader)
    except ModuleNotFoundError as error:
        wanted = f"ifsce[{found.extra}]" if found.extra else str(error.name).replace("_", "-")
        raise ImageError(
            f'A {found.name} file needs a part that is not installed; run pip install "{wanted}".'
        ) from error
    return source


def source_id(folder: Folder, path: str) -> str:
    """The `digest` of a file's bytes, found in little memory.

    A large object in a bucket is known by its size and ETag, since a run may need only a part of it.
    """
    if is_url(folder.location) and (entry := source_entry(folder, path)) and entry.size >= _LARGE_OBJECT:
        return digest(entry.stamp.encode())
    state = hashlib.sha256()
    for part in (entry.path for entry in files_of(folder, path)) if formats.is_folder_image(path) else [path]:
        state.update(part[len(path) :].encode(errors="replace"))
        for chunk in folder.chunks(part):
            state.update(chunk)
    return state.hexdigest()[:32]
