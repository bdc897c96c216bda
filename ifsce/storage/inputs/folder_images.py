"""OME-Zarr images, which are folders: how one is told from other folders, and stands as one entry."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ifsce.storage.backends.folders import Entry, Folder
from ifsce.storage.inputs.formats import is_folder_image
from ifsce.storage.store.checksums import digest

_MARKS = {"multiscales", "plate", "well", "bioformats2raw.layout"}


def ome_attributes(folder: Folder, path: str) -> dict[str, Any]:
    """Those of a group, in zarr's format 3 or 2; empty where there is none."""
    for name in "zarr.json", ".zattrs":
        with suppress(FileNotFoundError, NotADirectoryError):
            found = json.loads(folder.read(f"{path}/{name}".lstrip("/")))
            found = found.get("attributes", found)
            return dict(found.get("ome", found))
    return {}


def is_ome_zarr(folder: Folder, path: str) -> bool:
    """One whose description cannot be parsed counts, so that a run reports it."""
    try:
        return is_folder_image(path) and not _MARKS.isdisjoint(ome_attributes(folder, path))
    except ValueError, TypeError, AttributeError, PermissionError:
        return True


def files_of(folder: Folder, path: str) -> Iterator[Entry]:
    """In order, less what other programs add without changing the image."""
    entries = folder.walk(path, lambda below: below != f"{path}/labels")
    return (entry for entry in sorted(entries) if not entry.path.endswith(("/.DS_Store", "/Thumbs.db")))


def source_entry(folder: Folder, path: str) -> Entry | None:
    """`Folder.entry` for any image. A folder's stamp changes with that of any file in it."""
    if not is_folder_image(path) or not folder.is_folder(path):
        return folder.entry(path)
    files = list(files_of(folder, path))
    stamp = digest(*(f"{each.path[len(path) :]} {each.stamp}\n".encode(errors="replace") for each in files))
    problem = next((each.problem for each in files if each.problem), "")
    return Entry(path, sum(each.size for each in files), stamp, all(each.settled for each in files), problem)
