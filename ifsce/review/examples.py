"""The classes' names and every image's strokes, as one value. An edit gives another, so undoing is simple."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from ifsce.errors import UsageError
from ifsce.review.seeds import Dots
from ifsce.review.strokes import Strokes
from ifsce.settings import MOST_SHARED_CLASSES


@dataclass(frozen=True)
class Examples:
    """Images go by their rows."""

    names: tuple[str, ...]
    strokes: Mapping[int, Strokes] = field(default_factory=dict)
    dots: Mapping[int, Dots] = field(default_factory=dict)

    def renamed(self, label: int, name: str) -> Self:
        """The label after the last adds a class."""
        if not 0 < label <= min(len(self.names) + 1, MOST_SHARED_CLASSES):
            raise UsageError(f"There can be at most {MOST_SHARED_CLASSES} classes.")
        before, after = self.names[: label - 1], self.names[label:]
        if not name.strip() or not name.isprintable():
            raise UsageError("A class needs a name of plain text.")
        if name.casefold() in (other.casefold() for other in before + after):
            raise UsageError(f"Another class is called {name} already.")
        return replace(self, names=(*before, name, *after))

    def without(self, label: int) -> Self:
        if not (0 < label <= len(self.names) > 2):
            raise UsageError("There must be two classes or more.")
        strokes = {row: marks.without(label) for row, marks in self.strokes.items()}
        dots = {row: each._replace(marks=each.marks.without(label)) for row, each in self.dots.items()}
        return replace(self, names=self.names[: label - 1] + self.names[label:], strokes=strokes, dots=dots)

    def painted(self, row: int, where: Strokes, label: int) -> Self:
        """Label 0 erases. A dot that is painted over is one no more."""
        strokes, dots = self.strokes.get(row, Strokes(where.shape)).painted(where, label), dict(self.dots)
        if row in dots:
            dots[row] = dots[row]._replace(marks=dots[row].marks.painted(where, 0))
        return replace(self, strokes={**self.strokes, row: strokes}, dots=dots)

    def dotted(self, row: int, dots: Dots) -> Self:
        return replace(self, strokes={**self.strokes, row: dots.marks}, dots={**self.dots, row: dots})

    @property
    def rows(self) -> list[int]:
        """The images that have a mark."""
        return sorted(row for row, strokes in self.strokes.items() if strokes.tiles)
