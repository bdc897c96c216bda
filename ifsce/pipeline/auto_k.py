"""The number of classes, by the Xie-Beni index."""

import numpy as np

from ifsce.pipeline.color import in_space
from ifsce.pipeline.fuzzy import interval_fcm
from ifsce.pipeline.histogram import Histogram
from ifsce.pipeline.kmeans import group_means, kmeans
from ifsce.pipeline.validity import validity

# The paper's least just noticeable difference, as a squared RGB distance.
_NOTICEABLE = 285.0
_PLAIN_FCM = np.array([[2.0, 2.0]])
_RESTARTS = 4
_TOLERANCE = 2e-3


def choose_k(histogram: Histogram, *, max_k: int, space: str, seed: int) -> int:
    """The k up to `max_k` whose plain FCM has the lowest index, among those whose classes can be told apart.

    With no such k, the image is blank and has one class. This works on the units: over coarse bins, the
    index would fall to zero as k nears their number.
    """
    colors, counts = histogram.colors.astype(float), histogram.counts.astype(float)
    points = in_space(colors, space)
    best, lowest = 1, np.inf
    for k in range(2, min(max_k, len(points)) + 1):
        start = kmeans(points, np.ones(len(points)), k, seed=seed, restarts=_RESTARTS).centers
        fit = interval_fcm(points, counts, start, _PLAIN_FCM, _TOLERANCE)
        (index,) = validity(points, counts, fit.centers, fit.memberships).mxb
        if index < lowest:
            means, pixels = group_means(colors, counts, fit.memberships[0].argmax(axis=0))
            gaps = ((means[:, None] - means) ** 2).sum(axis=2)[np.triu_indices(len(means), 1)]
            if np.count_nonzero(pixels) == k and gaps.min() >= _NOTICEABLE:
                best, lowest = k, index
    return best
