"""A run's inputs: the images, each with its mask and references, as far as a listing shows them."""

from collections.abc import Sequence
from itertools import islice

from ifsce.errors import ImageError
from ifsce.flows.jobs.reading import Reader
from ifsce.flows.jobs.scoring import Judge
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Entry, Folder
from ifsce.storage.backends.locations import Location
from ifsce.storage.inputs.discovery import discover
from ifsce.storage.inputs.images import screen
from ifsce.storage.inputs.references import References
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.checksums import digest

_EXAMPLES = 8


class Inputs:
    def __init__(self, named: Sequence[Location], out: str | None, settings: RunSettings) -> None:
        listing = discover(named, out, [folder for folder in (settings.mask, settings.truth) if folder])
        paths = [entry.path for entry in listing.entries]
        self._settings = settings
        root = listing.root.location
        self._masks = References(settings.mask, "mask", paths, root) if settings.mask else None
        self._truth = References(settings.truth, "truth", paths, root) if settings.truth else None
        self.reader = Reader(listing.root, self._masks.folder if self._masks else None, settings.max_pixels)
        self.judge = Judge(self._truth.folder, settings) if self._truth else None
        self.passed_over = listing.passed_over
        self.listed = listing.entries
        self.entries = _sample(listing.entries, settings.sample, settings.seed)

    def examples(self) -> dict[str, tuple[Folder, list[str]]]:
        """By role, each folder that workers read and a few files in it."""
        images = [entry.path for entry in islice((e for e in self.entries if not e.problem), _EXAMPLES)]
        found = {"images": (self.reader.root, images)}
        for role, references in ("masks", self._masks), ("truth", self._truth):
            if references:
                paths = (file.path for entry in self.entries for file in references.of(entry.path))
                found[role] = references.folder, list(islice(paths, _EXAMPLES))
        return found

    def item(self, entry: Entry) -> Item:
        """An image with no id yet, or one that has failed already."""
        item = Item(entry.path, _stamp([entry]))
        if self._masks:
            masks = self._masks.of(entry.path)
            if len(masks) == 1:
                item.mask, item.stamp = masks[0].path, _stamp([entry, *masks], self._masks.folder.location)
            elif masks:
                item.fail(f"Its mask could be {masks[0].path} or {masks[1].path}; keep one of them.")
            else:
                item.fail("It has no mask in the mask folder.")
        if self._truth:
            references = self._truth.of(entry.path)
            item.truth = [reference.path for reference in references]
            item.truth_stamp = _stamp(
                references, f"{self._truth.folder.location} {self._settings.ignore_label}"
            )
        if entry.problem:
            item.fail(entry.problem)
        try:
            screen(self.reader.root.locate(entry.path), entry.size, self._settings.max_pixels)
        except ImageError as error:
            item.fail(str(error))
        return item


def _stamp(entries: Sequence[Entry], context: str = "") -> str | None:
    """Equal while the files stay as they are; None if one is too new to tell."""
    if not all(entry.settled for entry in entries):
        return None
    if not context:
        return entries[0].stamp
    return digest(ascii([context, *((entry.path, entry.stamp) for entry in entries)]).encode())


def _sample(entries: list[Entry], size: int | None, seed: int) -> list[Entry]:
    """A random choice that a larger sample contains, and that new files hardly disturb."""
    if size is None:
        return entries
    return sorted(sorted(entries, key=lambda entry: digest(ascii((seed, entry.path)).encode()))[:size])
