"""Teaching a run's classes from its examples. The marked images are few, so the driver reads them itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError, count
from ifsce.flows.classes.fit import shared_scale
from ifsce.flows.classes.fit_sample import sample_of
from ifsce.flows.classes.teach_edits import FIRST_NAMES, NAMED, STROKES, is_taught, mark_of, with_edits
from ifsce.flows.fan_out import FanOut
from ifsce.flows.jobs.reading import OpenFiles, picture_of
from ifsce.flows.progress import Progress
from ifsce.pipeline.collection.kinds.taught import Taught
from ifsce.pipeline.collection.palette import Entry, Palette, first_name
from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.pixels.scale import Scale
from ifsce.pipeline.taught import teacher
from ifsce.pipeline.taught.features import MARGIN
from ifsce.storage.inputs import strokes
from ifsce.storage.inputs.examples import NAMES, ExampleFolder, Image, Named, names_in
from ifsce.storage.inputs.sources import Window, source_id
from ifsce.storage.store.catalog import Item
from ifsce.storage.store.checksums import digest

Fit = tuple[tuple[str, str], ...]

_MOST_WINDOWS = 48  # of one tiled image


def teach(
    fan_out: FanOut, location: str, items: Sequence[Item], last: Palette | None, fit: Fit, progress: Progress
) -> tuple[Palette, frozenset[str]]:
    """And the paths of the marked images.

    The last palette stands, with the user's edits, while the strokes, their images and `fit` are the same.
    """
    settings = fan_out.settings
    examples = ExampleFolder(location, fan_out.reader.root.location)
    files = examples.pairs([Image(item.path, item.file_path) for item in items])
    names = names_in(examples.folder)
    # By content, so that names make no difference.
    marked = sorted(((item, files[item.path]) for item in items if item.path in files), key=lambda m: m[0].id)
    for item, path in marked:
        if not item.id:
            reason = item.outcome.reason.rstrip(".") if item.outcome else ""
            raise examples.refusal(path, f"marks {item.path}, which cannot be used ({reason})")
    sources = [(item.id, source_id(examples.folder, path)) for item, path in marked]
    decisive = sources, [line.color for line in names], [pair for pair in fit if pair[0] != "sample"]
    lines = [line.name for line in names]
    digests = {STROKES: digest(ascii(decisive).encode()), NAMED: " ".join(map(mark_of, lines))}
    if last and dict(last.fit).get(STROKES) == digests[STROKES] and not settings.refit:
        k = len(last.entries)
        renamed = (Entry(lines[n] if lines else first_name(n + 1), "", n + 1) for n in range(k))
        palette = _edited(last._replace(entries=tuple(renamed)), [""] * k, last, np.eye(k))
    else:
        lesson = _Lesson(fan_out, examples, marked, names, progress)
        palette = lesson.palette()
        if last:
            palette = _edited(palette, _keys(palette, last, lines), last, lesson.overlap(last))
    try:
        palette = Palette.of(palette._replace(fit=(*fit, *digests.items())).content())
    except ValueError as error:
        raise examples.refusal(NAMES, f"cannot be used: {error}") from None
    return palette.checked(settings), frozenset(files)


def _keys(new: Palette, old: Palette, lines: Sequence[str]) -> list[str]:
    """The names that tell which class is which. Mere numbers do so only while no class comes or goes."""
    is_steady = is_taught(old) and (lines or len(new.entries) == len(old.entries))
    return [entry.name if is_steady or entry.name not in FIRST_NAMES else "" for entry in new.entries]


def _edited(new: Palette, keys: Sequence[str], old: Palette, overlap: NDArray[Any]) -> Palette:
    """The user's order stands as long as the classes do."""
    entries = with_edits(new.entries, keys, old, overlap)
    by_id = [old_entry._replace(name="") for old_entry in sorted(old.entries, key=lambda entry: entry.id)]
    if is_taught(old) and [entry._replace(name="") for entry in entries] == by_id:
        entries = [entries[entry.id - 1] for entry in old.entries]
    return new._replace(entries=tuple(entries), note=old.note)


class _Lesson:
    def __init__(
        self,
        fan_out: FanOut,
        examples: ExampleFolder,
        marked: Sequence[tuple[Item, str]],
        names: Sequence[Named],
        progress: Progress,
    ) -> None:
        self._fan_out, self._settings, self._progress = fan_out, fan_out.settings, progress
        self._examples, self._names = examples, names
        self._surveys = {path: self._survey(item, path) for item, path in marked}
        self._legend = strokes.legend(self._surveys, names, examples.refusal)
        self._marked = [(item, path) for item, path in marked if self._legend.classes.get(path)]
        self._parts = sum(min(len(each.windows), _MOST_WINDOWS) for each in self._surveys.values())
        self._studied: list[teacher.Example] = []

    def palette(self) -> Palette:
        settings, k = self._settings, len(self._legend.colors)
        scale = shared_scale(self._fan_out, sample_of(item for item, _ in self._marked), self._progress)
        images = []
        with self._progress.bar("Reading the examples", len(self._marked)) as advance:
            for item, path in self._marked:
                images.append(list(self._study(item, path, scale)))
                advance(1)
        parts = self._studied = [part for image in images for part in image]
        for label in sorted(set(range(k)).difference(*(part.marked.labels.tolist() for part in parts))):
            path = min(
                path for path, classes in self._legend.classes.items() if label + 1 in classes.values()
            )
            raise self._examples.refusal(path, f"marks class {label + 1} only on pixels that are left out")
        if self._legend.remark:
            self._progress.notify(self._legend.remark)
        self._progress.say(f"Learning {k} classes from {count(len(images), 'image')}.")
        accuracy = teacher.left_out_accuracy(list(filter(None, images)), k, settings.seed)
        model = teacher.fit(parts, k, settings.seed)._replace(accuracy=accuracy)
        drawn = {color for color in self._legend.colors if color is not None}
        colors: Any = teacher.shown_colors(parts, k).round()
        if len(drawn) == k:
            colors = [int(color or 0).to_bytes(3) for color in self._legend.colors]
        light = {"light": "follow", "falloff": settings.light} if settings.light in ("auto", "follow") else {}
        names = [line.name for line in self._names]
        return Palette.for_model(model, colors, names, scale=scale, bit_depth=settings.bit_depth, **light)

    def overlap(self, old: Palette) -> NDArray[Any]:
        """(old classes, new ones): how earlier strokes would class the pixels that `palette` learned from."""
        counts = np.zeros((len(old.entries if is_taught(old) else old.names), len(self._legend.colors)))
        for part in self._studied:
            if is_taught(old) and isinstance(old.model, Taught) and old.model.bands == part.bands:
                found = old.model.network.scores(part.marked.features).argmax(axis=0)
                np.add.at(counts, (found, part.marked.labels), 1)
        return counts

    def _survey(self, item: Item, path: str) -> strokes.Survey:
        with self._examples.open(path, self._settings.max_pixels) as file:
            if file.shape != (item.rows, item.columns):
                rows, columns = file.shape
                sizes = f"{columns} x {rows} pixels, but {item.path} is {item.columns} x {item.rows}"
                raise self._examples.refusal(path, f"is {sizes}; save the strokes at the image's size")
            data = self._examples.folder.read(path) if path.lower().endswith(".png") else None
            return strokes.survey(file, data, by_window=item.is_tiled)

    def _study(self, item: Item, path: str, scale: Scale) -> Iterator[teacher.Example]:
        """A tiled image is studied in windows about its strokes."""
        root = picture_stage(
            self._settings, scale, "fixed" if item.is_tiled else self._settings.light or "fixed"
        )
        windows = self._surveys[path].windows
        windows = windows[:: -(-len(windows) // _MOST_WINDOWS)]
        with self._examples.open(path, self._settings.max_pixels) as file, OpenFiles() as files:
            for window in windows:
                top, left = max(window.top - MARGIN, 0), max(window.left - MARGIN, 0)
                bottom = min(window.top + window.rows + MARGIN, item.rows)
                right = min(window.left + window.columns + MARGIN, item.columns)
                part = (
                    replace(item, window=[top, left, bottom - top, right - left]) if item.is_tiled else item
                )
                try:
                    picture = picture_of(item, root, *self._fan_out.reader.pixels(part, None, files))
                except ImageError as error:
                    raise self._examples.refusal(
                        path, f"marks {item.path}, which cannot be used ({str(error).rstrip('.')})"
                    ) from None
                marks = np.zeros(picture.keep.shape, np.uint8)
                inner = Window(window.top - top, window.left - left, window.rows, window.columns)
                marks[inner.slices] = self._legend.strokes(path, file.labels(window))
                if example := teacher.study(picture, marks, among=self._parts):
                    yield example
