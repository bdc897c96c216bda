"""Finding the images that a run's inputs name: files, folders, globs and lists of paths."""

import posixpath
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from ifsce.errors import UsageError
from ifsce.storage.backends.folders import Entry, Folder
from ifsce.storage.backends.locations import (
    Location,
    absolute,
    exists,
    is_url,
    is_within,
    open_folder,
    parent_and_name,
    resolved,
    split,
)
from ifsce.storage.backends.outages import OutageError
from ifsce.storage.inputs import path_lists
from ifsce.storage.inputs.folder_images import is_ome_zarr, source_entry
from ifsce.storage.inputs.formats import IMAGE_SUFFIXES, suffix_of
from ifsce.storage.outputs import documents
from ifsce.storage.store import commits

# Where other programs keep their own copies and previews of images.
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
# The subfolder by which an export is known.
EXPORT_MARK = ".ifsce-export"
_WILDCARD = re.compile(r"[*?[]")


class NoImagesError(UsageError):
    """The inputs exist, but hold no image. On a schedule, that is no mistake."""


@dataclass
class Listing:
    root: Folder  # the deepest folder that holds every input
    entries: list[Entry] = field(default_factory=list)  # sorted by path
    passed_over: int = 0  # files that are not images, and hidden folders


class _Source(NamedTuple):
    folder: str
    name: str = ""  # one file in that folder
    pattern: tuple[str, ...] = ()  # or a glob below it, by level


def discover(inputs: Sequence[Location], out: str | None, references: Sequence[str] = ()) -> Listing:
    """List the images. Nothing that ifsce writes is taken, nor the folders of references."""
    locations = [absolute(given) for given in inputs]
    homes = {parent_and_name(location)[0] for location in locations if suffix_of(location) in IMAGE_SUFFIXES}
    sources = [source for given in zip(inputs, locations, strict=True) for source in _sources(*given, homes)]
    named = ", ".join(map(str, inputs[:3])) + (", ..." if len(inputs) > 3 else "")
    if not inputs:
        raise UsageError("Name at least one input.")
    if not sources:
        raise NoImagesError(f"There are no images in {named}.")
    levels = zip(*{tuple(source.folder.rstrip("/").split("/")) for source in sources}, strict=False)
    shared = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    if not shared or (len(shared) < 3 and is_url(sources[0].folder)):
        raise UsageError("The inputs are on different drives or buckets; give each a run of its own.")
    listing = Listing(open_folder("/".join(shared) + "/"))
    search = _Search(listing, out, references)
    found = {entry.path: entry for entry in search.entries(list(dict.fromkeys(sources)))}
    if not found:
        advice = "name images, a folder or a .txt file of paths" if sources[0].name else "check the path"
        raise NoImagesError(f"There are no images in {named}; {advice}.")
    listing.entries = [found[path] for path in sorted(found)]
    return listing


def _sources(given: Location, location: str, homes: Container[str]) -> Iterator[_Source]:
    """`homes` are the folders of the images that the inputs name one by one."""
    if (_is_image_url(location) and not _WILDCARD.search(location)) or exists(location):
        is_list = location.lower().endswith(path_lists.SUFFIXES) and not open_folder(location).is_folder("")
        if is_list and parent_and_name(location)[0] in homes:  # a shell's `photos/*` takes in notes.txt
            is_list = path_lists.is_path_list(location)
        for named in path_lists.read_path_list(location) if is_list else [location]:
            is_folder = not _is_image_url(named) and open_folder(named).is_folder("")
            is_folder = is_folder and not is_ome_zarr(*split(named))
            yield _Source(named) if is_folder else _Source(*parent_and_name(named))
        return
    # Brackets are common in real names, so only the part that does not exist is a pattern.
    base, pattern = location, list[str]()
    while not exists(base) and (parts := parent_and_name(base))[1]:
        base, pattern = parts[0], [parts[1], *pattern]
    if not pattern or not _WILDCARD.search(pattern[0]):
        raise UsageError(f"{given} does not exist; check the path.")
    yield _Source(base, pattern=tuple(pattern))


def _is_image_url(location: str) -> bool:
    """These are taken for files, and looked up together: there may be too many for a request each."""
    return is_url(location) and suffix_of(location) in IMAGE_SUFFIXES


def _matches(parts: Sequence[str], pattern: Sequence[str], *, partly: bool = False) -> bool:
    """Whether a path is, or lies below, a match; with `partly`, whether a match could lie below it."""
    if not parts or not pattern:
        return not pattern or partly
    if pattern[0] == "**":
        return _matches(parts, pattern[1:], partly=partly) or _matches(parts[1:], pattern, partly=partly)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:], partly=partly)


class _Search:
    def __init__(self, listing: Listing, out: str | None, references: Sequence[str]) -> None:
        self.listing = listing
        self.root = listing.root
        self.written = [resolved(f"{out}/{name}") for name in documents.FOLDERS] if out else []
        self._resolved = cache(resolved)
        self._references = [resolved(absolute(folder)) for folder in references]
        for folder in self._references:
            self._check_apart(folder)
        self.closed = {*self.written, *self._references, *([resolved(absolute(out))] if out else [])}

    def entries(self, sources: Sequence[_Source]) -> Iterator[Entry]:
        files = []
        apart = [folder for folder in self._references if not self._lies_in(self.root.location, [folder])]
        for source in sources:
            base = source.folder.removeprefix(self.root.location).strip("/")
            # A shell's glob may reach into OUT and the references, and what it finds there is passed over.
            if self._lies_in(source.folder, self.written):
                if not source.name:
                    self._check_apart(source.folder)
            elif self._lies_in(source.folder, apart):
                continue
            elif source.name:
                files.append(posixpath.join(base, source.name))
            else:
                yield from self._below(base, source.pattern)
        for path, entry in zip(files, self.root.entries(files), strict=True):
            if entry and entry.problem and not suffix_of(path):
                raise self._away(entry)
            if entry:
                yield from self._images([entry], named=True)
            elif is_ome_zarr(self.root, path) and (whole := source_entry(self.root, path)):
                yield whole
            elif self.root.is_folder(path):
                yield from self._below(path)
            elif is_url(self.root.location):
                raise UsageError(f"{self.root.locate(path)} does not exist; check the path.")

    def _check_apart(self, folder: str) -> None:
        """A run replaces its own masks, and so cannot also read them."""
        if self._lies_in(folder, self.written):
            raise UsageError(f"{folder} is part of the output; choose another output folder.")

    def _lies_in(self, folder: str, places: Sequence[str]) -> bool:
        return any(is_within(self._resolved(folder), place) for place in places)

    def _below(self, base: str, pattern: Sequence[str] = ()) -> Iterator[Entry]:
        def matches(path: str, partly: bool = False) -> bool:
            below = path.removeprefix(base).lstrip("/")
            return not pattern or _matches(below.split("/"), pattern, partly=partly)

        whole: list[str] = []  # the folders that are each one image

        def enters(path: str) -> bool:
            if not (matches(path, partly=True) and self._enters(path)):
                return False
            if is_image := is_ome_zarr(self.root, path):
                whole.append(path)
            return not is_image

        for entry in self.root.walk(base, enters, mark=EXPORT_MARK):
            if entry.path == base:
                raise self._away(entry)
            if matches(entry.path):
                yield from self._images([entry])
        yield from filter(None, (source_entry(self.root, path) for path in whole if matches(path)))

    def _away(self, entry: Entry) -> OutageError:
        """For an input that is itself out of reach, which says nothing about the images in it."""
        return OutageError(
            f"{self.root.locate(entry.path)}: {entry.problem} Nothing was changed; "
            "check that its drive is connected and may be read, and repeat the command."
        )

    def _enters(self, path: str) -> bool:
        parent, name = posixpath.split(path)
        if resolved(self.root.locate(path)) in self.closed:
            return False
        if name in documents.FOLDERS and self.root.entry(posixpath.join(parent, commits.NAME, "zarr.json")):
            return False  # the output of another run
        if name.startswith(".") or name in _SYSTEM_FOLDERS:
            self.listing.passed_over += 1
            return False
        return True

    def _images(self, entries: Iterable[Entry], named: bool = False) -> Iterator[Entry]:
        for entry in entries:
            name = entry.path.rpartition("/")[2]
            suffix = suffix_of(name)
            is_image = (suffix in IMAGE_SUFFIXES or (named and not suffix)) and not name.startswith("._")
            # A broken link with a bare name may be a folder of images on a drive that is not mounted.
            if is_image or (entry.problem and ("." not in name or self.root.is_folder(entry.path))):
                yield entry
            else:
                self.listing.passed_over += 1
