"""An export that is a folder.

Before files are written, a page of their paths and hashes is added to a ledger. So wherever an export stops,
the next one knows which files it may remove. The files that make an export, or an image, look complete are
written last and removed first.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from ifsce.errors import ImageError, StoreError, UsageError
from ifsce.storage.backends.disk import is_partial
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.inputs.discovery import EXPORT_MARK
from ifsce.storage.outputs.exports._file import not_ours, to_json
from ifsce.storage.outputs.spool import Spool
from ifsce.storage.store.checksums import seal, unseal

Bundle = dict[str, bytes | Spool[bytes]]
"""Files by path, in the order in which they are written. The last makes the others look complete."""

PAUSE: Bundle = {}
"""Among bundles: all before it are written before the next is asked for."""

_README = f"{EXPORT_MARK}/README"
_ABOUT = b"This folder lists the files that `ifsce export` wrote, so that it replaces those and no others.\n"
_DONE = f"{EXPORT_MARK}/done"
_PAGE_FILES, _PAGE_BYTES = 512, 32_000_000


def write_tree(location: str, bundles: Iterable[Bundle], closing: Bundle) -> None:
    """Replace the export in a folder. `closing` is written once all the bundles are."""
    folder = open_folder(location)
    _check_place(folder)
    pages = _pages(bundles)
    first = next(pages)  # an export that has nothing to write leaves everything as it is
    folder.create(_README, _ABOUT)
    with folder.lock(f"{EXPORT_MARK}/lock", lambda: None):
        _clear(folder)
        for number, page in enumerate(chain([first], pages, [[closing]])):
            hashes = [{path: _hash(pieces_of(file)) for path, file in bundle.items()} for bundle in page]
            folder.replace(_page_path(number), seal(hashes))
            folder.each(partial(_write, folder), page)
            page.clear()
        folder.replace(_DONE, b"")


def write_listed(location: str, images: Iterable[tuple[str, Iterable[Bundle]]]) -> None:
    """An export of a file or folder for each image, and their names in `images.json`."""
    with Spool[bytes]() as index:

        def bundles() -> Iterator[Bundle]:
            for name, files in images:
                index.append(b"%s\n%s" % (b"," if len(index) else b"[", to_json(name)))
                yield from files
            index.append(b"\n]\n")

        write_tree(location, bundles(), {"images.json": index})


def named(path: str, suffix: str) -> str:
    if len(os.fsencode(path.rpartition("/")[2] + suffix)) > 255:
        raise ImageError(f"Its name is too long to take the suffix {suffix}; rename it.")
    return path + suffix


def pieces_of(file: bytes | Spool[bytes]) -> Iterable[bytes]:
    return [file] if isinstance(file, bytes) else file


def _check_place(folder: Folder) -> None:
    if not folder.is_folder(""):
        if folder.entry("") or os.path.lexists(folder.location):
            raise UsageError(
                f"{folder.location} is a file, and this export is a folder; choose another path."
            )
    elif not folder.entry(_README) and any(not entry.path.startswith(".") for entry in folder.walk()):
        raise UsageError(f"{folder.location} holds other files; export to a new or empty folder.")


def _pages(bundles: Iterable[Bundle]) -> Iterator[list[Bundle]]:
    page: list[Bundle] = []
    files = size = 0
    for bundle in bundles:
        page += [bundle] if bundle else []
        files += len(bundle)
        size += sum(len(piece) for file in bundle.values() for piece in pieces_of(file))
        if files >= _PAGE_FILES or size >= _PAGE_BYTES or (page and not bundle):
            yield page
            page, files, size = [], 0, 0
    if page:
        yield page


def _page_path(number: int) -> str:
    return f"{EXPORT_MARK}/{number}.json"


def _read_page(folder: Folder, number: int) -> list[dict[str, str]]:
    try:
        return list(unseal(folder.read(_page_path(number)), _page_path(number)))
    except StoreError:
        raise not_ours(folder.locate(_page_path(number))) from None


def _hash(pieces: Iterable[bytes]) -> str:
    state = hashlib.sha256()
    for piece in pieces:
        state.update(piece)
    return state.hexdigest()[:32]


def _write(folder: Folder, bundle: Bundle) -> None:
    for path, file in bundle.items():
        if folder.entry(path):
            raise not_ours(folder.locate(path))
        folder.replace(path, file, durable=False)


def _check(folder: Folder, hashes: dict[str, str]) -> None:
    for path, written in hashes.items():
        try:
            found = _hash(folder.chunks(path))
        except FileNotFoundError:
            continue
        if found not in (written, _hash([])):  # a power cut can leave an empty file
            raise not_ours(folder.locate(path))


def _clear(folder: Folder) -> None:
    """Remove the earlier export, unless a file of it has been edited."""
    count = 0
    while folder.entry(_page_path(count)):
        folder.each(partial(_check, folder), _read_page(folder, count))
        count += 1
    if not folder.entry(_DONE):
        folder.remove([entry.path for entry in folder.walk() if is_partial(entry.path)])
    folder.remove([_DONE])
    for number in reversed(range(count)):
        page = [list(hashes) for hashes in _read_page(folder, number)]
        folder.remove(paths[-1] for paths in page)
        folder.remove(path for paths in page for path in paths[:-1])
        folder.remove([_page_path(number)])
