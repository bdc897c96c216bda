"""How well a segmentation agrees with references, as the BSDS500 benchmark defines it.

Every score follows from one table: the pixels that each label shares with each true label.
"""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError

NAMES = ("accuracy", "miou", "pri", "voi", "covering")
Scores = Mapping[str, float]
"""The NAMES, and `weight`: the pixels scored, over all references, by which covering is pooled."""

_AT_ONCE = 2**18
_MOST_CELLS = 2**25


def _values(labels: NDArray[Any]) -> NDArray[Any]:
    """The sorted values that flat labels may have."""
    if labels.min() >= 0 and (largest := int(labels.max())) < 256:
        return np.arange(largest + 1)
    return np.unique(np.append(labels[1:][labels[1:] != labels[:-1]], labels[0]))


def _positions(labels: NDArray[Any], values: NDArray[Any]) -> NDArray[np.intp]:
    counts_from_0 = values[0] == 0 and values[-1] == len(values) - 1
    return labels.astype(np.intp) if counts_from_0 else np.searchsorted(values, labels)


def shared_pixels(
    labels: NDArray[Any], truth: NDArray[Any], *, left_out: int | None = None, void: int | None = None
) -> NDArray[np.int64]:
    """(labels, true labels), in the order of their values, without those that have no pixel.

    Pixels whose label is `left_out`, or whose true label is `void`, do not count.
    """
    if labels.shape != truth.shape:
        sizes = [" x ".join(map(str, array.shape[::-1])) for array in (truth, labels)]
        raise ImageError(f"The reference is {sizes[0]} pixels, but the image is {sizes[1]}.")
    labels, truth = labels.reshape(-1), truth.reshape(-1)
    ours, theirs = _values(labels), _values(truth)
    if (cells := len(ours) * len(theirs)) > _MOST_CELLS:
        raise ImageError(f"{len(ours):,} labels are too many to score against {len(theirs):,}.")
    table = np.zeros(cells, np.int64)
    for start in range(0, labels.size, _AT_ONCE):
        # Segmentations come in runs of equal pixels, and a run is counted at once.
        a, b = labels[start : start + _AT_ONCE], truth[start : start + _AT_ONCE]
        ends = np.flatnonzero(np.append((a[1:] != a[:-1]) | (b[1:] != b[:-1]), True))
        cell = _positions(a[ends], ours) * len(theirs) + _positions(b[ends], theirs)
        np.add.at(table, cell, np.diff(ends, prepend=-1))
    counted = table.reshape(len(ours), len(theirs))[np.ix_(ours != left_out, theirs != void)]
    return np.asarray(counted[np.ix_(counted.any(axis=1), counted.any(axis=0))])


def _best_matching(gains: NDArray[Any]) -> float:
    from scipy.optimize import linear_sum_assignment

    return float(gains[linear_sum_assignment(gains, maximize=True)].sum())


def _entropy(counts: NDArray[Any]) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def table_scores(table: NDArray[Any]) -> dict[str, float]:
    """The scores for one reference. A true class that no label is matched to has an IoU of 0."""
    shared = table.astype(float)
    ours, theirs, total = shared.sum(axis=1), shared.sum(axis=0), float(shared.sum())
    iou = shared / (ours[:, None] + theirs - shared)
    # The ordered pairs of pixels that one segmentation joins and the other parts.
    disputed = float((ours**2).sum() + (theirs**2).sum() - 2 * (shared**2).sum())
    return {
        "accuracy": _best_matching(shared) / total,
        "miou": _best_matching(iou) / len(theirs),
        "pri": 1 - disputed / max(total * (total - 1), 1),
        "voi": max(0.0, 2 * _entropy(shared) - _entropy(ours) - _entropy(theirs)),
        "covering": float((iou.max(axis=0) * theirs).sum()) / total,
        "weight": total,
    }


def score(
    labels: NDArray[Any],
    references: Iterable[NDArray[Any]],
    *,
    left_out: int | None = None,
    void: int | None = None,
) -> dict[str, float]:
    """One image's scores against all of its references."""
    tables = [shared_pixels(labels, truth, left_out=left_out, void=void) for truth in references]
    if not any(table.size for table in tables):
        raise ImageError("No pixel is left to score.")
    return pooled([table_scores(table) for table in tables if table.size])


def pooled(parts: Sequence[Scores]) -> dict[str, float]:
    """Plain means over references or images, except for covering, which weighs each by its pixels."""
    weights = [part["weight"] for part in parts]
    means = {name: fmean([p[name] for p in parts], weights if name == "covering" else None) for name in NAMES}
    return means | {"weight": sum(weights)}
