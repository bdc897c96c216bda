"""The classes' names and every image's strokes, as one value. An edit gives another, so undoing is simple."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from ifsce.errors import UsageError
from ifsce.review.strokes import Strokes
from ifsce.settings import MOST_SHARED_CLASSES


@dataclass(frozen=True)
class Examples:
    """Images go by their rows."""

    names: tuple[str, ...]
    strokes: Mapping[int, Strokes] = field(default_factory=dict)
    dots: Mapping[int, Strokes] = field(default_factory=dict)  # those marks that came from the run's classes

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
        strokes, dots = (
            {row: s.without(label) for row, s in each.items()} for each in (self.strokes, self.dots)
        )
        return replace(self, names=self.names[: label - 1] + self.names[label:], strokes=strokes, dots=dots)

    def marked(self, row: int, strokes: Strokes, dots: Strokes) -> Self:
        return replace(self, strokes={**self.strokes, row: strokes}, dots={**self.dots, row: dots})

    @property
    def rows(self) -> list[int]:
        """The images that have a mark."""
        return sorted(row for row, strokes in self.strokes.items() if strokes.tiles)
