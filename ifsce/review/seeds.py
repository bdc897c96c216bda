"""Starting from the clustered classes: dots on them, which give way to the user's strokes."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from ifsce.report.layers import Patch, Subject
from ifsce.review.strokes import Marks, Strokes

_DOTS, _SIDE = 100, 2  # for each class in each image; in pixels
_NEAR = 24  # pixels from a stroke, within which a dot of another class is a contradiction
_SAMPLES = 2000
_COLORS_SIDE = 1024


class Colors(NamedTuple):
    """A part of an image, averaged over a few pixels so that noise does not decide what is alike."""

    patch: Patch
    photo: NDArray[np.uint8]

    @classmethod
    def under(cls, marks: Strokes, subject: Subject) -> Self:
        places, _ = marks.places()
        (top, left), (rows, columns) = places.min(axis=0).tolist(), (np.ptp(places, axis=0) + 1).tolist()
        patch = Patch(top, left, rows, columns, max(2, max(rows, columns) // _COLORS_SIDE))
        return cls(patch, subject.layers(patch).photo)

    def at(self, places: NDArray[np.intp]) -> NDArray[Any]:
        rows, columns = ((places - self.patch[:2]) // self.patch.step).T
        return np.asarray(self.photo[rows, columns], float)


class Dots(NamedTuple):
    """Those marks of an image that came from the run's classes."""

    marks: Strokes
    colors: Colors

    def contradicted(self, label: int, color: NDArray[Any], stroke: Strokes | None) -> Strokes:
        """The dots of other classes that look more like a stroke than like their class, or lie beside it.

        `stroke` is None if it is on another image.
        """
        places, labels = self.marks.places()
        colors, is_wrong = self.colors.at(places), np.zeros(len(places), bool)
        for other in np.unique(labels):
            own = colors[labels == other]
            to_stroke, to_class = (np.linalg.norm(own - each, axis=1) for each in (color, np.median(own, 0)))
            is_wrong[labels == other] = to_stroke < to_class
        if stroke and len(places):
            painted, _ = stroke.places()
            is_wrong |= KDTree(painted[:: 1 + len(painted) // _SAMPLES]).query(places)[0] < _NEAR
        return self.marks.only(is_wrong & (labels != label))


def color_of(stroke: Strokes, subject: Subject) -> NDArray[Any]:
    return np.asarray(np.median(Colors.under(stroke, subject).at(stroke.places()[0]), axis=0))


def dotted(labels: Marks, patch: Patch, shape: tuple[int, int]) -> Strokes:
    """Dots at random places, off the edges of their classes. `labels` fill a patch of whole tiles."""
    rng, marks = np.random.default_rng(0), np.zeros_like(labels)
    for label in np.setdiff1d(labels, 0).tolist():
        inside = labels == label
        core = ndimage.minimum_filter(inside, 3)
        places = np.flatnonzero(core if core.sum() > inside.sum() / 4 else inside)  # a thin class has no core
        chosen = np.zeros_like(inside)
        chosen.flat[rng.choice(places, min(_DOTS, len(places)), replace=False)] = True
        marks[ndimage.maximum_filter(chosen, _SIDE) & inside] = label
    return Strokes.of(shape, [patch], lambda tile: marks[tile.inside(patch).slices])
