"""The classes' names and every image's strokes, as one value. An edit gives another, so undoing is simple."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from ifsce.errors import UsageError
from ifsce.pipeline.collection.palette import first_name
from ifsce.review.seeds import Dots
from ifsce.review.strokes import Strokes
from ifsce.settings import MOST_SHARED_CLASSES


@dataclass(frozen=True)
class Examples:
    """Images go by their rows."""

    names: tuple[str, ...]
    strokes: Mapping[int, Strokes] = field(default_factory=dict)
    dots: Mapping[int, Dots] = field(default_factory=dict)
    colors: Mapping[str, int] = field(default_factory=dict)
    """By name, those that end lines of `classes.txt`."""
    links: tuple[int, ...] = ()
    """For each class of the folder that the run was given, its label here, or 0."""

    def label_of(self, name: str) -> int:
        """0 if no class has the name."""
        return next((n for n, each in enumerate(self.names, 1) if each.casefold() == name.casefold()), 0)

    def added(self, name: str = "") -> Self:
        k = len(self.names)
        unused = (each for each in map(first_name, range(k + 1, 2 * k + 2)) if not self.label_of(each))
        return self.renamed(k + 1, name or next(unused))

    def renamed(self, label: int, name: str) -> Self:
        """The label after the last adds a class."""
        if not 0 < label <= min(len(self.names) + 1, MOST_SHARED_CLASSES):
            raise UsageError(f"There can be at most {MOST_SHARED_CLASSES} classes.")
        before, after = self.names[: label - 1], self.names[label:]
        if not name.strip() or not name.isprintable():
            raise UsageError("A class needs a name of plain text.")
        if self.label_of(name) not in (0, label):
            raise UsageError(f"Another class is called {name} already.")
        names = (*before, name, *after)
        colors = {
            new: self.colors[old] for old, new in zip(self.names, names, strict=False) if old in self.colors
        }
        return replace(self, names=names, colors=colors)

    def without(self, label: int) -> Self:
        if not (0 < label <= len(self.names) > 2):
            raise UsageError("There must be two classes or more.")
        strokes = {row: marks.without(label) for row, marks in self.strokes.items()}
        dots = {row: each._replace(marks=each.marks.without(label)) for row, each in self.dots.items()}
        links = tuple(0 if each == label else each - (each > label) for each in self.links)
        names = self.names[: label - 1] + self.names[label:]
        return replace(self, names=names, strokes=strokes, dots=dots, links=links)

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
