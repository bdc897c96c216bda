"""Files that go with an image, reference segmentations and masks, and how their names pair with its name."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Sequence

from ifsce.errors import UsageError
from ifsce.storage.folders import Entry
from ifsce.storage.images import IMAGE_SUFFIXES
from ifsce.storage.locations import Location, open_folder

_SUFFIXES = IMAGE_SUFFIXES | {".mat"}


def _stems(path: str) -> list[str]:
    """The path, and then without each of its image suffixes: `1.jpg.png`, `1.jpg`, `1`."""
    stem, suffix = posixpath.splitext(path)
    return [path, *_stems(stem)] if suffix.lower() in _SUFFIXES else [path]


def list_labels(location: Location, role: str) -> list[Entry]:
    """The files below a folder that could hold labels, sorted by path."""
    folder = open_folder(location)
    if not folder.is_folder(""):
        raise UsageError(f"The {role} folder {location} does not exist; check the path.")
    entries = folder.walk(enter=lambda path: not posixpath.basename(path).startswith("."))
    found = [
        e for e in entries if len(_stems(e.path)) > 1 and not posixpath.basename(e.path).startswith("._")
    ]
    if not found:
        raise UsageError(f"There are no images or .mat files in the {role} folder {location}.")
    return sorted(found)


class References:
    """The files of one folder, paired with some images.

    `a/1.jpg` pairs with the first of these that exists: `a/1.jpg.*`, `a/1.*`, every file in `a/1/`,
    and a `1.*` in any other folder, provided that no other image or file there is named `1`.
    """

    def __init__(self, location: Location, role: str, images: Sequence[str]) -> None:
        self.folder = open_folder(location)
        self._by_stem: dict[str, list[Entry]] = defaultdict(list)
        self._by_folder: dict[str, list[Entry]] = defaultdict(list)
        self._by_name: dict[str, list[Entry]] = defaultdict(list)
        for entry in list_labels(location, role):
            stems = _stems(entry.path)
            self._by_stem[stems[1]].append(entry)
            self._by_folder[posixpath.dirname(entry.path)].append(entry)
            self._by_name[posixpath.basename(stems[-1])].append(entry)
        self._names = Counter(posixpath.basename(_stems(path)[-1]) for path in images)
        self._image_folders = {posixpath.dirname(path) for path in images}
        if not any(map(self.of, images)):
            example = _stems(images[0])[-1]
            raise UsageError(
                f"No file in the {role} folder {location} is named like an image; "
                f"{images[0]} needs one such as {example}.png."
            )

    def of(self, image: str) -> list[Entry]:
        stems = _stems(image)
        for stem in stems:
            if stem in self._by_stem:
                return self._by_stem[stem]
        if stems[-1] in self._by_folder and stems[-1] not in self._image_folders:
            return self._by_folder[stems[-1]]
        name = posixpath.basename(stems[-1])
        namesakes = self._by_name.get(name, [])
        return namesakes if self._names[name] == len(namesakes) == 1 else []
