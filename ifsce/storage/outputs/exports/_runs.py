"""The runs of every class in one scan, so that the cost does not grow with the number of classes."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int32]


def class_runs(labels: NDArray[Any]) -> Iterator[tuple[int, Counts]]:
    """Each class in a flat array of labels, with the edges of its runs: 0, start, stop, start, ..., size.

    Their differences are the lengths of the runs outside and inside the class, by turns. Only the first can
    be zero.
    """
    changes = np.ones(labels.size + 1, bool)
    np.not_equal(labels[1:], labels[:-1], out=changes[1:-1])
    bounds = np.flatnonzero(changes)
    del changes
    values = labels.take(bounds[:-1])
    # A run's start and stop are moved as one number.
    spans = np.empty((len(values), 2), np.int32)
    spans[:, 0], spans[:, 1] = bounds[:-1], bounds[1:]
    del bounds
    order = values.argsort(kind="stable")  # a radix sort, for such narrow types
    ends = np.searchsorted(values, np.arange(values.max() + np.int64(1), dtype=values.dtype), "right", order)
    for label, (first, last) in enumerate(pairwise(ends.tolist()), 1):
        if first < last:
            own = np.empty(2 * (last - first) + 3, np.int32)
            own[1], own[-1] = 0, labels.size
            spans.view(np.int64).take(order[first:last], out=own[2:-1].view(np.int64), mode="clip")
            yield label, own[1:-1] if own[-2] == labels.size else own[1:]
