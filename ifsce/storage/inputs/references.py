"""Files that go with an image, reference segmentations and masks, and how their names pair with its name."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import filterfalse
from unicodedata import normalize

from ifsce.errors import UsageError
from ifsce.storage.backends.folders import Entry
from ifsce.storage.backends.locations import Location, is_within, open_folder, resolved
from ifsce.storage.inputs.formats import IMAGE_SUFFIXES

LABEL_SUFFIXES = (*IMAGE_SUFFIXES, ".mat")
_SUFFIXES = {*LABEL_SUFFIXES, ".geojson", ".json", ".zarr", ".ome"}
_TAG = re.compile(
    r"(?<=[^/])[-_. ](?:masks?|gt|truth|labels?|annotation|seg|segmentation|(image|img|pred|prediction))$",
    re.IGNORECASE,
)


def _stems(path: str) -> list[str]:
    """The path, and then without each of its image suffixes: `1.jpg.png`, `1.jpg`, `1`.

    Accents are composed, since macOS and other systems store them differently.
    """
    stem, suffix = posixpath.splitext(path := normalize("NFC", path))
    return [path, *_stems(stem)] if suffix.lower() in _SUFFIXES else [path]


def _name(path: str) -> str:
    """`a/1` for `a/1.jpg.png` and for `a/1_mask.png`."""
    return _TAG.sub("", _stems(path)[-1])


def _is_bystander(entry: Entry) -> bool:
    """Whether its name calls it an image or a prediction, which a data set may keep beside the reference."""
    tag = _TAG.search(_stems(entry.path)[-1])
    return bool(tag and tag[1])


def list_labels(location: Location, role: str, suffixes: tuple[str, ...] = LABEL_SUFFIXES) -> list[Entry]:
    """The files below a folder that could hold labels, sorted by path."""
    folder = open_folder(location)
    if not folder.is_folder(""):
        raise UsageError(f"The {role} folder {location} does not exist, or is not a folder; check the path.")
    entries = folder.walk(enter=lambda path: not posixpath.basename(path).startswith("."))
    named = (entry for entry in entries if posixpath.splitext(entry.path)[1].lower() in suffixes)
    found = [e for e in named if not posixpath.basename(e.path).startswith("._")]
    if not found:
        raise UsageError(f"There are no images or .mat files in the {role} folder {location}.")
    return sorted(found)


class References:
    """The files of one folder, paired with some images, whose paths start from `root`.

    `a/1.jpg` pairs with the first of these that exists: `a/1.jpg.*`, `a/1.*`, and every file in `a/1/`.
    Failing those, it pairs with a file whose `_name` is the end of its own full one, such as `1.png`,
    `photos/a/1.png` or `a/1_mask.png`, provided that this fits no other image. It never pairs with `b/1.png`.

    With `distinct`, a file that is one of the images is no reference.
    """

    def __init__(
        self,
        location: Location,
        role: str,
        images: Sequence[str],
        root: str = "",
        *,
        distinct: bool = True,
        suffixes: tuple[str, ...] = LABEL_SUFFIXES,
    ) -> None:
        self.folder = open_folder(location)
        self.entries = listed = list_labels(location, role, suffixes)
        if distinct and root and is_within(inner := resolved(root), outer := resolved(self.folder.location)):
            below = inner.removeprefix(outer).strip("/")
            taken = {posixpath.join(below, path) for path in images}
            self.entries = [entry for entry in self.entries if entry.path not in taken]
        self._images, self._root = images, root
        self._by_stem: dict[str, list[Entry]] = defaultdict(list)
        self._by_folder: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            stem = _stems(entry.path)[1]
            self._by_stem[stem].append(entry)
            self._by_folder[posixpath.dirname(stem)].append(entry)
        for folder in {posixpath.dirname(path) for path in images}:
            self._by_folder.pop(normalize("NFC", folder), None)
        if not any(map(self.of, images)):
            raise UsageError(
                f"No file in the {role} folder {location} is named like an image; "
                f"{images[0]} needs one such as {_stems(images[0])[-1]}.png"
                + ("." if self.entries == listed else ", in a folder apart from the images.")
            )

    def of(self, image: str) -> list[Entry]:
        stems = _stems(image)
        for stem in stems:
            if stem in self._by_stem:
                return self._by_stem[stem]
        if stems[-1] in self._by_folder:
            return self._by_folder[stems[-1]]
        return next((self._by_name[end] for end in self._ends(image) if self._claims[end] == 1), [])

    def _ends(self, image: str) -> Iterator[str]:
        """The ends of an image's full name that some file has, longest first."""
        parts = _name(f"{self._root}/{image}").split("/")
        return filter(self._by_name.__contains__, ("/".join(parts[start:]) for start in range(len(parts))))

    @cached_property
    def _by_name(self) -> dict[str, list[Entry]]:
        named = defaultdict(list)
        for entry in self.entries:
            named[_name(entry.path)].append(entry)
        return {name: [*filterfalse(_is_bystander, files)] or files for name, files in named.items()}

    @cached_property
    def _claims(self) -> Counter[str]:
        return Counter(end for image in self._images for end in self._ends(image))
