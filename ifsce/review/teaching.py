"""What the brush does: each edit to the examples is saved, can be undone, and changes the live classes."""

from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import IfsceError, UsageError
from ifsce.flows.classes.teach_edits import in_place, with_edits
from ifsce.flows.steps.reporting import trust
from ifsce.pipeline.collection.palette import Entry, Palette, first_name
from ifsce.report.colors import DISTINCT
from ifsce.report.layers import Patch
from ifsce.review import edits, seeds
from ifsce.review.example_files import ExampleFiles
from ifsce.review.examples import Examples
from ifsce.review.live_classes import COARSEST, LiveClasses
from ifsce.review.snapshot import Snapshot
from ifsce.review.strokes import SIDE, Strokes

_UNDOABLE = 200
_MOST_RADIUS, _MOST_POINTS = 500, 100_000
_SEEDED_SIDE = 2048  # of the part of an image that gets dots
_MORE_SEEDED = 4  # images


class Teaching:
    """For one thread at a time."""

    def __init__(self, run: Snapshot) -> None:
        self._run, self._live = run, LiveClasses(run)
        self._files: ExampleFiles | None = None
        self._examples = Examples(())
        self._history: deque[tuple[Examples, int | None]] = deque(
            maxlen=_UNDOABLE
        )  # each with the row changed
        self._version = 0

    def state(self) -> dict[str, Any]:
        examples = self._present()
        k = len(examples.names)
        pixels = sum((strokes.counts(k) for strokes in examples.strokes.values()), np.zeros(k, np.int64))
        return {
            "version": self._version,
            "names": examples.names,
            "colors": self._colors(examples.names),
            "pixels": pixels.tolist(),
            "images": examples.rows,
            "undoable": bool(self._history),
            "coarsest": COARSEST,
        }

    def _present(self) -> Examples:
        """What another program has saved in the folder takes the place of ours, and of its history."""
        if self._files is None or not self._files.is_current():
            self._files = None
            self._files = ExampleFiles(self._run, list(dict.fromkeys(self._run_names())))
            self._examples, self._version = self._files.found, self._version + 1
            self._history.clear()
        return self._examples

    def _palette(self) -> Palette | None:
        """The run's, with the user's latest edits."""
        with suppress(IfsceError):
            return self._run.palette and edits.present_palette(self._run.out, self._run.palette)
        return self._run.palette

    def _run_names(self) -> list[str]:
        """For each label of a collection's masks, the name that it has now."""
        palette, present = self._run.palette, self._palette()
        if not (palette and present):
            return []
        old = [entry.name for entry in palette.entries]
        return [present.entries[old.index(name)].name for name in palette.names]

    def _colors(self, names: tuple[str, ...]) -> list[str]:
        """Those of the palette, for the classes that it has."""
        entries = [Entry(name, DISTINCT[at], at + 1) for at, name in enumerate(names[: len(DISTINCT)])]
        if palette := self._palette():
            entries = with_edits(entries, names[: len(entries)], palette, in_place(palette, len(entries)))
        return [entry.color for entry in entries]

    def _adopt(self, examples: Examples) -> None:
        assert self._files
        self._files.save(examples)
        self._examples, self._version = examples, self._version + 1

    def _change(self, examples: Examples, row: int | None = None) -> None:
        before = self._examples
        self._adopt(examples)
        self._history.append((before, row))

    def undo(self) -> int | None:
        """The image that changes, if it is just one."""
        self._present()
        if not self._history:
            return None
        self._adopt(self._history[-1][0])
        return self._history.pop()[1]

    def rename(self, label: int, name: str) -> None:
        self._change(self._present().renamed(label, name))

    def add_class(self) -> None:
        self._change(self._present().added())

    def remove_class(self, label: int) -> None:
        self._change(self._present().without(label))

    def stroke(self, row: int, label: int, radius: float, points: NDArray[Any]) -> None:
        """`points` are (n, 2) x and y in the image's pixels. Label 0 erases."""
        examples, blank = self._present(), Strokes(self._run.shape(row))
        is_line = points.ndim == 2 and 0 < len(points) <= _MOST_POINTS and points.shape[1] == 2
        if not (is_line and np.isfinite(points).all() and 0 < radius <= _MOST_RADIUS):
            raise UsageError("That is no stroke of the brush.")
        if not 0 <= label <= len(examples.names):
            raise UsageError("That class has gone; reload the page.")
        reach = 2 * max(blank.shape) + _MOST_RADIUS  # the pointer may leave the image, but not for far
        line = blank.line(points[:, ::-1].clip(-reach, reach), radius)
        if not line.tiles:
            return
        examples = examples.painted(row, line, label)
        if label and examples.dots:
            color = seeds.color_of(line, self._run.subject(row))
            for other, dots in examples.dots.items():
                if (wrong := dots.contradicted(label, color, line if other == row else None)).tiles:
                    examples = examples.painted(other, wrong, 0)
        self._change(examples, row)

    def seed(self, row: int, x: float, y: float) -> None:
        """Put dots on the run's classes in an image, about a place in it.

        A collection's classes get them in a few more images, since one alone would teach only its own look.
        """
        examples, run = self._present(), self._run
        if examples.rows:
            raise UsageError("There are strokes already, and their classes need not be the run's.")
        places = {row: (y, x)}
        if names := self._run_names():
            distinct = list(dict.fromkeys(names))
            # Classes that have only been renamed in the brush's list keep their places.
            is_renamed = len(distinct) == len(examples.names) and set(distinct) != set(examples.names)
            known = distinct if is_renamed else examples.names
            numbers = [known.index(name) + 1 if name in known else 0 for name in names]
            surer = sorted(range(len(run.items)), key=lambda other: trust(run.items[other]))[
                len(run.items) // 2 :
            ]
            for other in surer[:: -(-len(surer) // _MORE_SEEDED)]:
                places.setdefault(other, (run.shape(other)[0] / 2, run.shape(other)[1] / 2))
        else:
            numbers = list(range(1, len(run.subject(row).pixels) + 1))
            for label in numbers[len(examples.names) :]:
                examples = examples.renamed(label, first_name(label))
        for other, place in places.items():
            subject = run.subject(other)
            patch = _about(place, subject.shape)
            labels = np.array([0, *numbers], np.uint8)[subject.layers(patch).labels]
            if (marks := seeds.dotted(labels, patch, subject.shape)).tiles:
                examples = examples.dotted(other, seeds.Dots(marks, seeds.Colors.under(marks, subject)))
        if row not in examples.rows:
            raise UsageError("None of these classes is in this part of the run's mask.")
        self._change(examples, row)

    def grids(self, row: int, patch: Patch) -> dict[str, NDArray[Any]]:
        examples = self._examples if self._files else self._present()
        strokes = examples.strokes.get(row, Strokes(self._run.shape(row)))
        return {"strokes": strokes.within(patch)} | self._live.grids(examples, row, patch)

    def suggestion(self, shown: int) -> int:
        return self._live.suggestion(self._present(), shown)


def _about(place: tuple[float, float], shape: tuple[int, int]) -> Patch:
    """The whole tiles of strokes around a row and column."""
    top, left = (
        int(np.clip(at - _SEEDED_SIDE / 2, 0, max(side - _SEEDED_SIDE, 0))) // SIDE * SIDE
        for at, side in zip(place, shape, strict=True)
    )
    return Patch(top, left, min(_SEEDED_SIDE, shape[0] - top), min(_SEEDED_SIDE, shape[1] - left))
