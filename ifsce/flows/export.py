"""Exporting a finished run: its images as one stream, each checked against what the run computed."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from ifsce.errors import IfsceError, ImageError, UsageError
from ifsce.flows.jobs.reading import Reader
from ifsce.flows.progress import Progress
from ifsce.flows.reading_back.export_images import ExportImage, Origins
from ifsce.pipeline.collection.palette import Palette
from ifsce.processes.cores import cores
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import Location, absolute, is_url, is_within, open_folder, resolved
from ifsce.storage.outputs import documents, exports
from ifsce.storage.outputs.exports._collection import Segmented
from ifsce.storage.outputs.spool import Spool
from ifsce.storage.store.catalog import Catalog, Item
from ifsce.storage.store.commits import Store
from ifsce.storage.store.heartbeat import is_running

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
        self._exported, self._progress, self._resources = exported, progress, resources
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
        reader = Reader.at(images or catalog.root, RunSettings.of(catalog.settings))
        self._origins = Origins(out, reader, catalog.palette, self.remark)
        self.originals, self.image_url, self.ignored = reader.root, image_url, catalog.ignored
        remote = is_url(out.location) or is_url(self.originals.location)
        self._width = _REMOTE_THREADS if remote else min(cores(), _LOCAL_THREADS)
        self._threads = ThreadPoolExecutor(self._width)
        resources.callback(self._threads.shutdown, cancel_futures=True)
        self._lock = threading.Lock()

    def paths(self) -> Iterator[str]:
        return (item.path for item in self._items)

    def remark(self, path: str, sentence: str) -> None:
        self._add(self._exported.remarks, path, sentence)

    def _add(self, remarks: dict[str, Remark], path: str, sentence: str) -> None:
        with self._lock:
            remark = remarks.setdefault(sentence, Remark())
            remark.count += 1
            remark.examples = sorted([*remark.examples, path])[:_EXAMPLES]

    def map[T](self, encode: Callable[[Segmented], T]) -> Iterator[T]:
        advance = self._resources.enter_context(self._progress.bar("Exporting", len(self._items)))
        for path, future in self._submitted(lambda item: encode(ExportImage(self._origins, item))):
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

    def _submitted[T](self, work: Callable[[Item], T]) -> Iterator[tuple[str, Future[T]]]:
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
