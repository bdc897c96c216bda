"""A folder of examples: label images that pair with images by name, and `classes.txt`."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ifsce.errors import ImageError, UsageError
from ifsce.settings.config import decode_text
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import Location, open_folder
from ifsce.storage.backends.outages import OutageError
from ifsce.storage.inputs.labels import LabelFile, open_labels
from ifsce.storage.inputs.references import References, list_labels

NAMES = "classes.txt"
# The brush's own files: how to undo an edit that is under way, and what it has copied from another folder.
JOURNAL, GIVEN = ".unfinished.json", ".given.json"
_ROLE = "examples"
_COLORED = re.compile(r"(.*?)[\s,;:=]+#([0-9a-f]{6})", re.IGNORECASE)


class Named(NamedTuple):
    """A line of `classes.txt`."""

    name: str
    color: int | None
    """0xRRGGBB, if the line ends in one."""


class Image(NamedTuple):
    path: str
    file: str
    """The same, or the file of which it is a plane."""

    @property
    def aliases(self) -> list[str]:
        """`a.tif/t03` is also `a/t03`."""
        bare = posixpath.splitext(self.file)[0] + self.path.removeprefix(self.file)
        return [self.path] if self.path == self.file else [self.path, bare]


def names_in(folder: Folder) -> list[Named]:
    """Empty if there is no `classes.txt`."""
    data = folder.read_if_present(NAMES)
    lines = decode_text(data, folder.locate(NAMES)).splitlines() if data else []
    return [
        Named(match[1], int(match[2], 16)) if (match := _COLORED.fullmatch(line)) else Named(line, None)
        for line in filter(None, map(str.strip, lines))
    ]


def stamps_of(folder: Folder) -> dict[str, str]:
    """By path, for the files that say something about strokes."""
    entries = [*filter(None, folder.entries([NAMES, GIVEN]))]
    with suppress(UsageError):  # if there is no folder, or no label image
        entries += list_labels(folder.location, _ROLE)
    return {entry.path: entry.stamp for entry in entries}


def has_labels(stamps: Mapping[str, str]) -> bool:
    return not stamps.keys() <= {NAMES, GIVEN}


def earlier_labels(then: Sequence[str], now: Sequence[str], overlap: NDArray[Any]) -> list[int]:
    """For each class, the label of the one that it continues, or 0. No class is continued twice.

    It is the one of the same name, unless that is empty. Else it is the one that holds most of its pixels, by
    the (then, now) counts of `overlap`.
    """
    is_most = 2 * overlap > overlap.sum(axis=0)
    pairs = [(old, new) for new in range(len(now)) for old in range(len(then))]
    pairs.sort(key=lambda pair: pair[0] != pair[1])  # of rivals, the one that kept its place
    named = [(old, new) for old, new in pairs if now[new] and now[new] == then[old]]
    labels = [0] * len(now)
    for old, new in (*named, *(pair for pair in pairs if is_most[pair])):
        if not labels[new] and old + 1 not in labels:
            labels[new] = old + 1
    return labels


class ExampleFolder:
    def __init__(self, location: Location, root: str) -> None:
        """`root` is where the images' paths start."""
        self.folder, self._root = open_folder(location), root
        if self.folder.entry(JOURNAL):
            raise self.refusal("", "holds an unfinished edit; click Paint in `ifsce review`, which undoes it")
        self.paths = [entry.path for entry in list_labels(location, _ROLE)]

    def marked_files(self, files: Sequence[str]) -> set[str]:
        """Those that have strokes, on themselves or on a plane."""
        references = self._references(files)
        folders = {str(parent) for path in self.paths for parent in PurePosixPath(path).parents}
        return {
            file
            for file in files
            if (references and references.of(file))
            or not folders.isdisjoint([file, posixpath.splitext(file)[0]])
        }

    def pairs(self, images: Sequence[Image]) -> dict[str, str]:
        """The file of each image that has one. Every file must pair with just one image."""
        references = self._references([alias for image in images for alias in image.aliases])
        owners: dict[str, str] = {}
        for image in images if references else ():
            files = next(filter(None, map(references.of, image.aliases)), []) if references else []
            if len(files) > 1:
                raise self.refusal(files[0].path, f"and {files[1].path} both mark {image.path}; keep one")
            if files and (other := owners.setdefault(files[0].path, image.path)) != image.path:
                advice = f"name it {posixpath.basename(other)}.png or {posixpath.basename(image.path)}.png"
                raise self.refusal(files[0].path, f"could mark {other} or {image.path}; {advice}")
        for path in (entry.path for entry in references.entries) if references else self.paths:
            if path not in owners:
                example = f", as {images[0].path}.png is" if images else ""
                raise self.refusal(path, f"pairs with no image; remove it, or name it after one{example}")
        return {image: path for path, image in owners.items()}

    @contextmanager
    def open(self, path: str, max_pixels: int) -> Iterator[LabelFile]:
        """Whatever is wrong with the file, here or in the block, stops the run with its name."""
        try:
            with open_labels(self.folder, path, max_pixels) as file:
                yield file
        except OutageError:
            raise
        except (ImageError, OSError) as error:
            reason = str(error).rstrip(".")
            raise self.refusal(path, f"cannot be used: {reason[:1].lower()}{reason[1:]}") from None

    def refusal(self, path: str, predicate: str) -> UsageError:
        return UsageError(f"{self.folder.locate(path)} {predicate}.")

    def _references(self, images: Sequence[str]) -> References | None:
        with suppress(UsageError):  # if none pairs, which `pairs` says by name
            return References(self.folder.location, _ROLE, images, self._root) if images else None
        return None
