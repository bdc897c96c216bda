"""Exporting a finished run: its images as one stream, each checked against what the run computed."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import IfsceError, ImageError, StoreError, UsageError
from ifsce.flows.jobs.reading import Reader, read_file
from ifsce.flows.progress import Progress
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.pixels.picture import picture
from ifsce.processes.cores import cores
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import Location, absolute, is_url, is_within, open_folder, resolved
from ifsce.storage.inputs.images import decode
from ifsce.storage.outputs import documents, exports, masks
from ifsce.storage.outputs.exports._collection import Segmented
from ifsce.storage.outputs.exports._png import labels_of
from ifsce.storage.outputs.spool import Spool
from ifsce.storage.store.catalog import Catalog, Item, Outcome
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import is_running

if TYPE_CHECKING:
    from ifsce.flows.open_run import Run

T = TypeVar("T")

_EXAMPLES = 10
_PIXELS_AT_ONCE = 64_000_000  # in the images that are being encoded, unless one alone has more
_LOCAL_THREADS, _REMOTE_THREADS = 8, 16


@dataclass
class Remark:
    """The images of which one sentence is said."""

    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class Exported:
    location: str
    images: int = 0
    left_out: dict[str, Remark] = field(default_factory=dict)  # by reason
    remarks: dict[str, Remark] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)


def export(
    out: Location,
    format: str,
    to: Location,
    *,
    images: Location | None = None,
    image_url: str | None = None,
    quiet: bool = False,
) -> Exported:
    """Write a run in one of `exports.FORMATS`. `images` is the input folder, if that has moved."""
    if format not in exports.FORMATS:
        raise UsageError(f"There is no format {format!r}; the formats are {', '.join(exports.FORMATS)}.")
    if image_url and format not in (linking := exports.formats_with("LINKS_IMAGES")):
        able = " and ".join(linking)
        raise UsageError(f"--image-url is for {able}, and does nothing for {format}; leave it out.")
    folder, exported = open_folder(out), Exported(absolute(to))
    if exported.location.lower().endswith(".zip") and format not in (zipping := exports.formats_with("ZIPS")):
        able = " or ".join(zipping)
        raise UsageError(f"Only {able} is written as an archive; for {format}, leave out the .zip.")
    for name in (*documents.FOLDERS, *documents.DOCUMENTS):
        if is_within(resolved(exported.location), resolved(folder.locate(name))):
            raise UsageError(f"{folder.locate(name)} belongs to the run; export elsewhere.")
    if images is not None and not open_folder(images).is_folder(""):
        raise UsageError(f"{images} is not a folder; name the one that now holds the run's images.")
    with ExitStack() as resources:
        stream = _Stream(folder, images, image_url, exported, Progress(quiet), resources)
        exported.advice = stream.cautions + exports.module_of(format).write(stream, exported.location)
    return exported


def _cautions(out: Folder, catalog: Catalog) -> Iterator[str]:
    """Why the classes may not be those that the user expects."""
    if not catalog.names:
        yield "Each image has classes of its own, so one image's class 1 need not be another's."
    elif catalog.palette and (file := out.read_if_present(documents.PALETTE)):
        with suppress(UsageError):  # the next run says what is wrong with it
            if Palette.decode(file, documents.PALETTE).entries == Palette.of(catalog.palette).entries:
                return
        yield f"{documents.PALETTE} has been edited since the run; repeat the run to export those classes."


class _Stream:
    """The `Collection` that a format is given. The catalog is read once, so a later run cannot change it."""

    def __init__(
        self,
        out: Folder,
        images: Location | None,
        image_url: str | None,
        exported: Exported,
        progress: Progress,
        resources: ExitStack,
    ) -> None:
        self._out, self._exported, self._progress, self._resources = out, exported, progress, resources
        self._items = resources.enter_context(Spool[Item]())
        catalog, items = Catalog.stream(store := Store.open(out))
        k = len(catalog.names)
        finished = bool(catalog.prefixes)
        for item in items:
            self._items.append(item)
            finished &= item.outcome is not None
            k = max(k, len(item.outcome.pixels) if item.outcome else 0)
        if not finished:
            remedy = "wait for it" if is_running(store) else "repeat it to resume"
            raise UsageError(f"The run in {out.location} has not finished; {remedy}, then export.")

        self.names = [catalog.name(label) for label in range(1, k + 1)]
        self.cautions = list(_cautions(out, catalog))
        self._reader = Reader.at(images or catalog.root, RunSettings.of(catalog.settings))
        self.originals, self.image_url = self._reader.root, image_url
        depths = (each["bit_depth"] for each in (catalog.settings, catalog.palette) if each)
        self._bit_depth = next((depth for depth in depths if depth != "auto"), None)
        remote = is_url(out.location) or is_url(self.originals.location)
        self._width = _REMOTE_THREADS if remote else min(cores(), _LOCAL_THREADS)
        self._threads = ThreadPoolExecutor(self._width)
        resources.callback(self._threads.shutdown, cancel_futures=True)
        self._lock = threading.Lock()
        self._run: Run | None = None

    def paths(self) -> Iterator[str]:
        return (item.path for item in self._items)

    def remark(self, path: str, sentence: str) -> None:
        self._add(self._exported.remarks, path, sentence)

    def _add(self, remarks: dict[str, Remark], path: str, sentence: str) -> None:
        with self._lock:
            remark = remarks.setdefault(sentence, Remark())
            remark.count += 1
            remark.examples = sorted([*remark.examples, path])[:_EXAMPLES]

    def map(self, encode: Callable[[Segmented], T]) -> Iterator[T]:
        advance = self._resources.enter_context(self._progress.bar("Exporting", len(self._items)))
        for path, future in self._submitted(lambda item: encode(self._segmented(item))):
            try:
                encoded = future.result()
            except ImageError as error:
                self._add(self._exported.left_out, path, str(error))
            else:
                self._exported.images += 1
                yield encoded
            advance(1)
        if not self._exported.images:
            reason, remark = max(self._exported.left_out.items(), key=lambda pair: pair[1].count)
            raise IfsceError(f"No image can be exported. {remark.examples[0]}: {reason}")

    def _submitted(self, work: Callable[[Item], T]) -> Iterator[tuple[str, Future[T]]]:
        flying: deque[tuple[Item, Future[T]]] = deque()
        for item in self._items:
            while flying and (
                len(flying) >= 2 * self._width
                or item.pixels + sum(other.pixels for other, _ in flying) > _PIXELS_AT_ONCE
            ):
                yield flying[0][0].path, flying.popleft()[1]
            flying.append((item, self._threads.submit(work, item)))
        while flying:
            yield flying[0][0].path, flying.popleft()[1]

    def _segmented(self, item: Item) -> Segmented:
        if not (item.outcome and item.has_result):
            raise ImageError("The run has no result; `ifsce status` gives the reason.")
        if item.path.encode(errors="replace").decode() != item.path:
            raise ImageError("The name is not valid UTF-8; rename the file.")
        self._check_original(item)
        outcome = item.outcome

        def original() -> NDArray[Any]:
            if self.originals.entry(item.path) is None:
                raise ImageError(
                    f"The original is not in {self.originals.location}; give its folder as --images."
                )
            pixels = decode(read_file(self.originals, item.path), max_pixels=self._reader.max_pixels)
            if pixels.shape[:2] != (outcome.height, outcome.width):
                raise _changed()
            return pixels

        def eight_bit() -> NDArray[np.uint8]:
            return picture(original(), bit_depth=self._bit_depth).rgb

        return Segmented(item.path, outcome, self._mask(item.path, outcome), original, eight_bit)

    def _check_original(self, item: Item) -> None:
        """A mask must not be paired with an image that it is not of."""
        entry, given = self.originals.entry(item.path), self._reader.masks
        if entry is None or entry.problem:
            self.remark(item.path, f"The original is not in {self.originals.location}; see --images.")
        elif given and given.entry(item.mask) is None:
            self.remark(item.path, f"The mask in {given.location} has gone, so the original was not checked.")
        elif entry.stamp != item.stamp and not self._reader.is_unchanged(item):
            raise _changed()

    def _mask(self, path: str, outcome: Outcome) -> bytes:
        with suppress(FileNotFoundError):
            mask = self._out.read(masks.mask_path(path))
            entry = self._out.entry(masks.mask_path(path))
            # In a copy of OUT, no file has its stamp.
            stamped = entry is not None and entry.stamp == outcome.mask_stamp
            if masks.is_untouched(mask) and (stamped or _agrees(labels_of(mask), outcome)):
                return mask
        labels, colors = self._checkpoint(path)
        if not _agrees(labels, outcome):
            raise self._overtaken()
        self.remark(
            path, "The file in masks/ is edited, damaged or lost; the run's own labels were exported."
        )
        return masks.encode_mask(labels, colors)

    def _checkpoint(self, path: str) -> tuple[NDArray[Any], NDArray[Any]]:
        from ifsce.flows.open_run import open_run

        with self._lock:
            try:
                if self._run is None:
                    self._run = open_run(self._out.location)
                result = self._run[path]
                return result.labels, result.colors
            except KeyError:
                raise self._overtaken() from None
            except StoreError:
                raise ImageError("Neither masks/ nor the store has its labels; repeat the run.") from None

    def _overtaken(self) -> IfsceError:
        return IfsceError(f"A run changed {self._out.location} during the export; export again when it ends.")


def _changed() -> ImageError:
    return ImageError("The input has changed since the run; repeat the run.")


def _agrees(labels: NDArray[Any], outcome: Outcome) -> bool:
    """Whether labels have the size and the areas that the catalog gives."""
    k = len(outcome.pixels)
    if labels.shape != (outcome.height, outcome.width) or labels.max() > k:
        return False
    pieces = np.array_split(labels.reshape(-1), 1 + labels.size // 2**18)  # `bincount` widens its input
    return list(np.sum([np.bincount(piece, minlength=k + 1) for piece in pieces], 0)[1:]) == outcome.pixels
