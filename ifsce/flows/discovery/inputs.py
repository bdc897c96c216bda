"""A run's inputs: the images, each with its mask and references, as far as a listing shows them."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import islice
from posixpath import splitext

from ifsce.errors import UsageError
from ifsce.flows.jobs.reading import Reader, is_one_mask
from ifsce.flows.jobs.scoring import Judge
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Entry, Folder
from ifsce.storage.backends.locations import Location, absolute, split
from ifsce.storage.inputs.discovery import discover
from ifsce.storage.inputs.examples import ExampleFolder
from ifsce.storage.inputs.references import References
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.checksums import digest

_EXAMPLES = 8
_SCORING = 2  # raise it when the same files would give other scores


class Inputs:
    def __init__(self, named: Sequence[Location], out: str | None, settings: RunSettings) -> None:
        apart = [
            folder
            for folder in (settings.mask, settings.truth, settings.zone_files, settings.examples)
            if folder
        ]
        listing = discover(named, out, apart)
        if settings.zone_files:
            zones = absolute(settings.zone_files)
            listing.entries = [e for e in listing.entries if listing.root.locate(e.path) != zones]
        self._settings, root = settings, listing.root.location
        self.reader = Reader.at(root, settings)
        self._one_mask = self._masks = None
        if settings.mask and self.reader.masks and is_one_mask(settings.mask):
            self._one_mask = self.reader.masks.entry(split(location := absolute(settings.mask))[1])
            if self._one_mask is None:
                raise UsageError(f"There is no mask {settings.mask}; check the path.")
            listing.entries = [e for e in listing.entries if listing.root.locate(e.path) != location]
        paths = [entry.path for entry in listing.entries]
        if settings.mask and not self._one_mask:
            self._masks = References(settings.mask, "mask", paths, root)
        self._truth = References(settings.truth, "truth", paths, root) if settings.truth else None
        self.judge = Judge(self._truth.folder, settings) if self._truth else None
        marked = ExampleFolder(settings.examples, root).marked_files(paths) if settings.examples else ()
        self.marked = [entry for entry in listing.entries if entry.path in marked]
        self.passed_over = listing.passed_over
        self.listed = listing.entries
        self.entries = (
            sorted(sampled(self.listed, settings.sample, settings.seed)) if settings.sample else self.listed
        )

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
        if self.reader.masks:
            masks = self._masks.of(entry.path) if self._masks else list(filter(None, [self._one_mask]))
            if len(masks) == 1:
                item.mask, item.stamp = masks[0].path, _stamp([entry, *masks], self.reader.masks.location)
            elif masks:
                item.fail(f"Its mask could be {masks[0].path} or {masks[1].path}; keep one of them.")
            else:
                item.fail("It has no mask in the mask folder.")
        if self._truth:
            self._pair(item, self._truth.of(entry.path), self._truth)
        if entry.problem:
            item.fail(entry.problem)
        return item

    def pair_planes(self, items: Iterable[Item]) -> None:
        """A plane's reference is named after the plane, as its mask in OUT is."""
        for item in items if self._truth else ():
            if item.file and self._truth:
                bare = splitext(item.file)[0] + item.path.removeprefix(item.file)
                self._pair(item, self._truth.of(item.path) or self._truth.of(bare), self._truth)

    def _pair(self, item: Item, references: list[Entry], truth: References) -> None:
        item.truth = [reference.path for reference in references]
        item.truth_stamp = _stamp(
            references, f"{_SCORING} {truth.folder.location} {self._settings.ignore_label}"
        )


def _stamp(entries: Sequence[Entry], context: str = "") -> str | None:
    """Equal while the files stay as they are; None if one is too new to tell."""
    if not all(entry.settled for entry in entries):
        return None
    if not context:
        return entries[0].stamp
    return digest(ascii([context, *((entry.path, entry.stamp) for entry in entries)]).encode())


def sampled[T: (Entry, Item)](things: Iterable[T], size: int, seed: int) -> list[T]:
    """A random choice that a larger sample contains, and that new files hardly disturb."""
    return heapq.nsmallest(size, things, key=lambda thing: digest(ascii((seed, thing.path)).encode()))
