"""Reading the examples that a run has, and writing those of the brush to `OUT/examples/`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ifsce.errors import ImageError, StoreError
from ifsce.pipeline.collection.palette import first_name
from ifsce.pipeline.pixels.color import from_hex
from ifsce.report.colors import DISTINCT
from ifsce.report.layers import Patch
from ifsce.review import given_examples
from ifsce.review.examples import Examples
from ifsce.review.snapshot import Snapshot
from ifsce.review.strokes import Marks, Strokes
from ifsce.review.whole_edits import OwnFolder
from ifsce.settings import MOST_SHARED_CLASSES
from ifsce.storage.backends.folders import Folder
from ifsce.storage.backends.locations import open_folder, resolved
from ifsce.storage.inputs import strokes as drawn
from ifsce.storage.inputs.examples import (
    GIVEN,
    NAMES,
    ExampleFolder,
    Image,
    earlier_labels,
    has_labels,
    names_in,
    stamps_of,
)
from ifsce.storage.inputs.labels import LabelFile
from ifsce.storage.inputs.sources import Window
from ifsce.storage.outputs import masks
from ifsce.storage.store.checksums import seal, unseal

_TIFF = (".tif", ".tiff")


class _Found(NamedTuple):
    examples: Examples
    """A class that has neither a line nor a number of its own has an empty name."""
    paths: dict[int, str]  # by row
    is_plain: bool = True  # the files hold the classes' numbers


class ExampleFiles:
    """The run's given folder is never changed. The first edit copies it, and the copy then follows it."""

    def __init__(self, run: Snapshot, default_names: Sequence[str]) -> None:
        self._run, self._own = run, OwnFolder(run.out)
        given = open_folder(run.settings.examples) if run.settings.examples else None
        self._given = (
            given if given and resolved(given.location) != resolved(self._own.folder.location) else None
        )
        self._given_stamps = stamps_of(self._given) if self._given else {}
        own, self._paths, is_plain = _read(run, self._own.folder, self._own.stamps)
        now = _read(run, self._given, self._given_stamps).examples if self._given else Examples(())
        has_copy = bool(own.names or self._paths)
        self.found = _named(own if has_copy else now, default_names)
        # Numbers and paint do not mix in one folder, so the first edit rewrites every file.
        self._saved = Examples(())
        if has_copy and is_plain:
            self._saved = self.found if self._paths else own
        # The given folder as it was last seen, if it has been.
        self._seen: dict[str, Any] | None = None
        if has_copy:
            self._recall()
        if now.names and (seen := given_examples.content_of(now, run)) != self._seen:
            then = given_examples.examples_of(self._seen, run) if self._seen else Examples(())
            self._seen = seen
            if has_copy:
                self.found = given_examples.followed(self.found, then, now)
                self._save(self.found, {GIVEN: self._record(self.found)})
            else:
                self.found = replace(self.found, links=tuple(range(1, len(now.names) + 1)))

    def is_current(self) -> bool:
        """Whether there are files, and nobody else has changed them or the given ones."""
        return self._own.is_current() and not (self._given and self._given_stamps != stamps_of(self._given))

    def _record(self, examples: Examples) -> bytes:
        """With no given folder there is none, and one that has outlived its copy goes."""
        return seal([self._seen, examples.names, examples.links]) if self._seen else b""

    def _recall(self) -> None:
        """`classes.txt` may have been edited since the record was written."""
        with suppress(FileNotFoundError, StoreError):
            self._seen, then, links = unseal(self._own.folder.read(GIVEN), GIVEN)
            now = self.found.names
            earlier = earlier_labels(then, now, np.eye(len(then), len(now)) * (len(now) >= len(then)))
            labels = {old: label for label, old in enumerate(earlier, 1) if old}
            self.found = replace(self.found, links=tuple(labels.get(old, 0) for old in links))
            self._saved = replace(self._saved, links=self.found.links)

    def save(self, examples: Examples) -> None:
        """Write what has changed, or after a failure nothing."""
        is_same = (examples.names, examples.links) == (self._saved.names, self._saved.links)
        self._save(examples, {} if is_same else {GIVEN: self._record(examples)})

    def _save(self, examples: Examples, files: dict[str, bytes]) -> None:
        if examples.names != self._saved.names:
            colors = {name: f" #{color:06x}" for name, color in examples.colors.items()}
            files[NAMES] = "".join(f"{name}{colors.get(name, '')}\n" for name in examples.names).encode()
        paths, shown = dict(self._paths), from_hex(DISTINCT[: len(examples.names)])
        for row in sorted(examples.strokes.keys() | self._saved.strokes.keys()):
            if (strokes := examples.strokes.get(row)) is not self._saved.strokes.get(row):
                strokes, path = strokes or Strokes(self._run.shape(row)), self._path_for(row)
                files[paths.get(row, path)] = b""
                files[path] = strokes.tiff(shown) if path.lower().endswith(_TIFF) else strokes.png(shown)
                paths[row] = path
        self._own.write(files)
        self._saved, self._paths = examples, paths

    def _path_for(self, row: int) -> str:
        """Where to write an image's strokes. A file from another program is kept in `replaced/` first."""
        item, old = self._run.items[row], self._paths.get(row, "")
        if old and not masks.is_untouched(data := self._own.folder.read(old)):
            self._own.keep(old, data)
        if old.lower().endswith((*_TIFF, *[".png"] * (not item.is_tiled))):
            return old
        return f"{item.path}.{'tif' if item.is_tiled else 'png'}"


def _named(examples: Examples, default_names: Sequence[str]) -> Examples:
    """With two classes or more, and a name for each."""
    names = list(examples.names or default_names)
    names += [""] * (2 - len(names))
    return replace(examples, names=tuple(name or first_name(n) for n, name in enumerate(names, 1)))


def _read(run: Snapshot, place: Folder, files: dict[str, str]) -> _Found:
    lines = names_in(place) if NAMES in files else []
    colors = {line.name: line.color for line in lines if line.color is not None}
    examples = Examples(tuple(line.name for line in lines), colors=colors)
    if not has_labels(files):
        return _Found(examples, {})
    folder = ExampleFolder(place.location, run.catalog.root)
    rows = {item.path: row for row, item in enumerate(run.items)}
    pairs = folder.pairs([Image(item.path, item.file_path) for item in run.catalog.items])
    surveys = {}
    for image, path in pairs.items():
        if image not in rows:
            raise folder.refusal(path, f"marks {image}, which has no result")
        with folder.open(path, run.settings.max_pixels) as file:
            if file.shape != run.shape(rows[image]):
                raise ImageError(f"It has another size than {image}.")
            png = place.read(path) if path.lower().endswith(".png") else None
            surveys[path] = drawn.survey(file, png, by_window=run.items[rows[image]].is_tiled)
    # Strokes in the making may lack a class, which `legend` would refuse.
    k = max((value for each in surveys.values() for value in each.counts), default=0)
    is_plain = k <= MOST_SHARED_CLASSES and not any(each.is_paint for each in surveys.values())
    legend = None if is_plain else drawn.legend(surveys, lines, folder.refusal)

    def read(path: str, file: LabelFile, patch: Patch) -> Marks:
        values = file.labels(Window(*patch[:4]))
        return legend.strokes(path, values) if legend else values.clip(min=0).astype(np.uint8)

    found = {}
    for image, path in pairs.items():
        with folder.open(path, run.settings.max_pixels) as file:
            windows = [Patch(*window) for window in surveys[path].windows]
            found[rows[image]] = Strokes.of(file.shape, windows, partial(read, path, file))
    unlisted = range(len(lines) + 1, (len(legend.colors) if legend else k) + 1)
    names = (*examples.names, *(first_name(label) * is_plain for label in unlisted))
    paths = {rows[image]: path for image, path in pairs.items()}
    return _Found(replace(examples, names=names, strokes=found), paths, is_plain)
