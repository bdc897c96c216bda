"""Reading the examples that a run has, and writing those of the brush to `OUT/examples/`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ifsce.errors import ImageError
from ifsce.pipeline.collection.palette import first_name
from ifsce.pipeline.pixels.color import from_hex
from ifsce.report.colors import DISTINCT
from ifsce.report.layers import Patch
from ifsce.review.examples import Examples
from ifsce.review.snapshot import Snapshot
from ifsce.review.strokes import Marks, Strokes
from ifsce.settings import MOST_SHARED_CLASSES
from ifsce.settings.config import decode_text
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.inputs import strokes as drawn
from ifsce.storage.inputs.examples import NAMES, ExampleFolder, Image, Named
from ifsce.storage.inputs.formats import IMAGE_SUFFIXES
from ifsce.storage.inputs.labels import LabelFile
from ifsce.storage.inputs.sources import Window
from ifsce.storage.outputs import masks, replaced

FOLDER = "examples"

_TIFF = (".tif", ".tiff")


class ExampleFiles:
    """The run's own folder of examples is never changed: the first edit copies it, unless OUT has some."""

    def __init__(self, run: Snapshot, default_names: Sequence[str]) -> None:
        self._run, self._own = run, run.out / FOLDER
        self._stamps = self._listing()
        self._paths: dict[int, str] = {}  # in OUT/examples, by row
        self._saved = Examples(())
        folder = (
            self._own if self._stamps or not run.settings.examples else open_folder(run.settings.examples)
        )
        self._lines: list[Named] = []
        self.found = Examples(())
        if any(entry.path.lower().endswith(tuple(IMAGE_SUFFIXES)) for entry in folder.walk()):
            self._read(ExampleFolder(folder.location, run.catalog.root))
        elif names_alone := folder.read_if_present(NAMES):
            lines = decode_text(names_alone, folder.locate(NAMES)).splitlines()
            self.found = Examples(tuple(filter(None, map(str.strip, lines))))
        k = max(
            (int(marks.max()) for each in self.found.strokes.values() for marks in each.tiles.values()),
            default=0,
        )
        names = list(self.found.names or ([] if k else default_names))
        names += map(first_name, range(len(names) + 1, max(k, 2) + 1))
        self.found = Examples(tuple(names), self.found.strokes)

    def _listing(self) -> dict[str, str]:
        return {entry.path: entry.stamp for entry in self._own.walk()}

    def is_current(self) -> bool:
        """Whether there are files, and nobody else has changed them."""
        return bool(self._stamps) and self._stamps == self._listing()

    def _read(self, folder: ExampleFolder) -> None:
        run, self._lines = self._run, folder.names()
        rows = {item.path: row for row, item in enumerate(run.items)}
        pairs = folder.pairs([Image(item.path, item.file_path) for item in run.catalog.items])
        surveys = {}
        for image, path in pairs.items():
            if image not in rows:
                raise folder.refusal(path, f"marks {image}, which has no result")
            item = run.items[rows[image]]
            with folder.open(path, run.settings.max_pixels) as file:
                if file.shape != run.shape(rows[image]):
                    raise ImageError(f"It has another size than {image}.")
                png = folder.folder.read(path) if path.lower().endswith(".png") else None
                surveys[path] = drawn.survey(file, png, by_window=item.is_tiled)
        # Strokes in the making may lack a class, which `legend` would refuse.
        is_plain = all(
            not s.is_paint and max(s.counts, default=0) <= MOST_SHARED_CLASSES for s in surveys.values()
        )
        legend = None if is_plain else drawn.legend(surveys, self._lines, folder.refusal)

        def read(path: str, file: LabelFile, patch: Patch) -> Marks:
            values = file.labels(Window(*patch[:4]))
            return legend.strokes(path, values) if legend else values.clip(min=0).astype(np.uint8)

        found = {}
        for image, path in pairs.items():
            with folder.open(path, run.settings.max_pixels) as file:
                windows = [Patch(*window) for window in surveys[path].windows]
                found[rows[image]] = Strokes.of(file.shape, windows, partial(read, path, file))
        self.found = Examples(tuple(line.name for line in self._lines), found)
        if folder.folder.location == self._own.location:
            self._paths = {rows[image]: path for image, path in pairs.items()}
            # Numbers and paint do not mix in one folder, so the first edit rewrites every file.
            self._saved = self.found if is_plain else self._saved

    def save(self, examples: Examples) -> None:
        """Write what has changed. After a failure, the next call puts right what this one has written."""
        if examples.names != self._saved.names:
            colors = {line.name: f" #{line.color:06x}" for line in self._lines if line.color is not None}
            self._write(NAMES, "".join(f"{name}{colors.get(name, '')}\n" for name in examples.names).encode())
            self._saved = replace(self._saved, names=examples.names)
        for row in examples.strokes.keys() | self._saved.strokes.keys():
            if (strokes := examples.strokes.get(row)) is not self._saved.strokes.get(row):
                self._save_image(row, strokes or Strokes(self._run.shape(row)), len(examples.names))
                others = {other: each for other, each in self._saved.strokes.items() if other != row}
                self._saved = replace(self._saved, strokes=others | ({row: strokes} if strokes else {}))

    def _save_image(self, row: int, strokes: Strokes, k: int) -> None:
        """A file from another program is kept in `replaced/` first."""
        item, old = self._run.items[row], self._paths.get(row)
        path = f"{item.path}.{'tif' if item.is_tiled else 'png'}"
        if old:
            if not masks.is_untouched(data := self._own.read(old)):
                replaced.set_aside(self._run.out, f"{FOLDER}/{old}", data)
            path = old if old.lower().endswith((*_TIFF, *[".png"] * (not item.is_tiled))) else path
        colors = from_hex(DISTINCT[:k])
        self._write(path, strokes.tiff(colors) if path.lower().endswith(_TIFF) else strokes.png(colors))
        self._paths[row] = path
        if old and old != path:
            self._own.remove([old])
            del self._stamps[old]

    def _write(self, path: str, data: bytes) -> None:
        self._stamps[path] = self._own.replace(path, data)
