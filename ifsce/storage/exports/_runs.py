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
    edges = bounds.astype(np.int32)
    del bounds
    order = values.argsort(kind="stable")  # a radix sort, for such narrow types
    for label, (first, last) in enumerate(pairwise(np.bincount(values).cumsum().tolist()), 1):
        if first < last:
            own = np.empty(2 * (last - first) + 2, np.int32)
            own[0], own[-1] = 0, labels.size
            own[1:-1:2], own[2:-1:2] = edges.take(order[first:last]), edges[1:].take(order[first:last])
            yield label, own[:-1] if own[-2] == labels.size else own
