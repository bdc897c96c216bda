"""The classes that the strokes teach, for the part of an image that is on the screen."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError, UsageError
from ifsce.flows.classes.fit import shared_scale
from ifsce.flows.classes.fit_sample import sample_of
from ifsce.flows.fan_out import FanOut
from ifsce.flows.jobs.reading import picture_of
from ifsce.flows.plan import StoreIndex
from ifsce.flows.progress import Progress
from ifsce.flows.steps.reporting import trust
from ifsce.flows.workers.pool import Pool
from ifsce.pipeline.collection.kinds.taught import Taught
from ifsce.pipeline.collection.model import Classified
from ifsce.pipeline.methods._shared import picture_stage
from ifsce.pipeline.pixels.paint import paint
from ifsce.pipeline.pixels.picture import Picture, picture
from ifsce.pipeline.pixels.scale import Scale
from ifsce.pipeline.taught import teacher
from ifsce.pipeline.taught.features import MARGIN
from ifsce.report.layers import Patch
from ifsce.review.examples import Examples
from ifsce.review.snapshot import Snapshot
from ifsce.review.strokes import Marks, Strokes

COARSEST = 8  # the step above which a tiled image's view has too many pixels to classify while one waits

_WHOLE_PIXELS = 2_500_000  # a larger image is studied by window, so that a stroke costs only its own
_WINDOW = 1024
_CANDIDATES, _CANDIDATE_PIXELS = 12, 24_000_000


@cache
def warm_up() -> None:
    """Load or compile the kernels while the user makes the first strokes."""
    ramp = np.arange(64 * 64, dtype=np.uint16).reshape(64, 64)
    tiny = picture(ramp)
    example = teacher.study(tiny, 1 + (ramp > ramp.mean()))
    assert example
    teacher.fit([example], 2).classify(tiny)


class _Studied(NamedTuple):
    tiles: list[Marks]  # of the strokes, when it was studied
    example: teacher.Example | None


class LiveClasses:
    """It learns as a run with `--examples` does, and keeps what it has studied of each part of an image."""

    def __init__(self, run: Snapshot) -> None:
        self._run = run
        self._learned: tuple[Examples, Taught | None] | None = None
        self._scaled: tuple[list[int], Scale] | None = None
        self._studied: dict[tuple[int, Patch], _Studied] = {}
        self._whole = lru_cache(maxsize=2)(self._read)
        self._classified = lru_cache(maxsize=1)(self._classify)

    def grids(self, examples: Examples, row: int, patch: Patch) -> dict[str, NDArray[Any]]:
        """The `labels` and `confidence` of a patch, if there is something to learn from."""
        if (self._run.item(row).is_tiled and patch.step > COARSEST) or not (model := self._model(examples)):
            return {}
        part = self._all_of(row) if self._is_small(row) else self._with_margin(row, patch)
        found = self._classified(model, row, part)
        index = patch.inside(part).pick(found.index)
        confidence = found.memberships[np.arange(len(found.labels)), found.labels].astype(np.float32)
        return {"labels": paint(index, found.labels + 1), "confidence": paint(index, confidence)}

    def suggestion(self, examples: Examples, shown: int) -> int:
        """Of some unmarked images, the one in most doubt. They are those that the run doubted most, in turn
        with others at random, since its doubts need not be those of the strokes."""
        items, model = self._run.items, self._model(examples)
        marked = {items[row].id for row in (*examples.rows, shown)}
        rows = [row for row, item in enumerate(items) if item.id not in marked]
        if not (model and rows):
            raise UsageError("There is no other unmarked image." if model else "Mark two classes first.")
        doubted = sorted(rows, key=lambda row: trust(items[row]))
        others = np.random.default_rng(len(marked)).permutation(rows).tolist()
        doubts, pixels = dict[int, float](), 0
        for row in (row for pair in zip(doubted, others, strict=True) for row in pair):
            if len(doubts) >= _CANDIDATES or (pixels > _CANDIDATE_PIXELS and len(doubts) > 1):
                break
            if row not in doubts:
                doubts[row] = -1
                with suppress(ImageError):
                    found = model.classify(self._read(row, None))
                    doubts[row], pixels = teacher.doubt(found), pixels + found.index.size
        return max(doubts, key=doubts.__getitem__)

    def _model(self, examples: Examples) -> Taught | None:
        if self._learned is None or self._learned[0] is not examples:
            self._rescale(examples.rows)
            rows = sorted(examples.rows, key=lambda row: self._run.items[row].id)
            self._studied = {
                (row, part): self._study(row, part, examples.strokes[row])
                for row in rows
                for part in self._parts(row, examples.strokes[row])
            }
            studied = [each.example for each in self._studied.values() if each.example]
            labels = {label for each in studied for label in np.unique(each.marked.labels)}
            model = (
                teacher.fit(studied, len(examples.names), self._run.settings.seed)
                if len(labels) > 1
                else None
            )
            self._learned = examples, model
        return self._learned[1]

    def _rescale(self, rows: list[int]) -> None:
        """The marked images decide the scale of deep images, and all that was read by another is dropped."""
        if self._scaled and self._scaled[0] == rows:
            return
        run, settings = self._run, replace(self._run.settings, workers=0, scheduler=None)
        with ExitStack() as resources:
            pool = Pool(settings, None, resources)
            fan_out = FanOut(run.subjects.reader, run.out, settings, None, StoreIndex(), pool, True)
            scale = shared_scale(fan_out, sample_of(run.items[row] for row in rows), Progress(quiet=True))
        if self._scaled and self._scaled[1] != scale:
            self._studied = {}
            self._whole.cache_clear()
        self._scaled = rows, scale

    def _is_small(self, row: int) -> bool:
        return self._run.items[row].pixels <= _WHOLE_PIXELS and not self._run.items[row].is_tiled

    def _all_of(self, row: int) -> Patch:
        return Patch(0, 0, *self._run.shape(row))

    def _with_margin(self, row: int, patch: Patch) -> Patch:
        """A corner on the model's grid stays on it."""
        (top, bottom), (left, right) = (
            (max(part.start - MARGIN, 0), min(part.stop + MARGIN, side))
            for part, side in zip(patch.slices, self._run.shape(row), strict=True)
        )
        return Patch(top, left, bottom - top, right - left)

    def _parts(self, row: int, strokes: Strokes) -> list[Patch]:
        if self._is_small(row):
            return [self._all_of(row)]
        rows, columns = strokes.shape
        corners = sorted({(top - top % _WINDOW, left - left % _WINDOW) for top, left in strokes.tiles})
        return [Patch(y, x, min(_WINDOW, rows - y), min(_WINDOW, columns - x)) for y, x in corners]

    def _study(self, row: int, part: Patch, strokes: Strokes) -> _Studied:
        down, across = (range(each.start, each.stop) for each in part.slices)
        tiles = [marks for (top, left), marks in strokes.tiles.items() if top in down and left in across]
        known = self._studied.get((row, part))
        if known and list(map(id, known.tiles)) == list(map(id, tiles)):
            return known
        window = self._with_margin(row, part)
        marks = np.zeros(window.shape, np.uint8)
        marks[part.inside(window).slices] = strokes.within(part)
        return _Studied(tiles, teacher.study(self._picture(row, window), marks))

    def _classify(self, model: Taught, row: int, part: Patch) -> Classified:
        return model.classify(self._picture(row, part))

    def _picture(self, row: int, part: Patch) -> Picture:
        if self._run.items[row].is_tiled:
            return self._read(row, part)
        whole = self._whole(row, None)
        arrays = {name: value for name, value in vars(whole).items() if isinstance(value, np.ndarray)}
        cut: dict[str, Any] = {
            name: np.ascontiguousarray(value[part.slices]) for name, value in arrays.items()
        }
        return replace(whole, **cut)

    def _read(self, row: int, part: Patch | None) -> Picture:
        """With no part, a tiled image gives a mosaic of patches."""
        assert self._scaled
        item, settings = self._run.items[row], self._run.settings
        root = picture_stage(
            settings, self._scaled[1], "fixed" if item.is_tiled else settings.light or "fixed"
        )
        wanted = replace(item, window=list(part[:4])) if part else item
        return picture_of(item, root, *self._run.subjects.reader.pixels(wanted))
