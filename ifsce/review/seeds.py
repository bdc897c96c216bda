"""Starting from the clustered classes: dots in their midst, which give way to the user's strokes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from ifsce.report.layers import Patch
from ifsce.review.strokes import Strokes

_DOTS, _RADIUS = 40, 2.0  # for each class; in pixels
_NEAR = 24  # pixels from a stroke, within which a dot of another class is a contradiction
_SAMPLES = 2000


def seeds(labels: NDArray[Any], patch: Patch, shape: tuple[int, int]) -> Strokes:
    """Dots at random places, well inside their classes. `labels` are those of a patch at full size."""
    rng, found = np.random.default_rng(0), Strokes(shape)
    for label in np.setdiff1d(labels, 0).tolist():
        inside = labels == label
        # A thin class has no such places, and takes smaller dots.
        for radius in (2 * _RADIUS, _RADIUS, 0):
            places = np.flatnonzero(ndimage.minimum_filter(inside, 2 * int(radius) + 1))
            if len(places) >= inside.sum() / 4:
                break
        for place in rng.choice(places, min(_DOTS, len(places)), replace=False):
            center = np.add(np.unravel_index(place, labels.shape), patch[:2]) + 0.5
            found = found.painted(found.line(center[None], min(max(radius, 0.5), _RADIUS)), label)
    return found


def contradicted(
    dots: Strokes, stroke: Strokes, label: int, colors_at: Callable[[NDArray[np.intp]], NDArray[Any]]
) -> Strokes:
    """The dots of other classes that lie beside a stroke, or look more like it than like their own class.

    `colors_at` gives (n, channels) smoothed values at (n, 2) places.
    """
    (places, labels), (painted, _) = dots.places(), stroke.places()
    if not (len(places) and len(painted)):
        return replace(dots, tiles={})
    painted = painted[:: 1 + len(painted) // _SAMPLES]
    is_wrong = np.asarray(KDTree(painted).query(places)[0] < _NEAR)
    colors, of_stroke = colors_at(places), np.median(colors_at(painted), axis=0)
    for other in np.unique(labels):
        own = colors[labels == other]
        distances = (np.linalg.norm(own - center, axis=1) for center in (of_stroke, np.median(own, axis=0)))
        is_wrong[labels == other] |= np.less(*distances)
    return dots.only(is_wrong & (labels != label))
