"""How well a segmentation agrees with references, as the BSDS500 benchmark defines it.

Every score follows from one table: the pixels that each label shares with each true label.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError

NAMES = ("accuracy", "miou", "pri", "voi", "covering")
Scores = Mapping[str, Any]
"""The NAMES, and `weight`: the pixels scored, over all references, by which covering is pooled.

An image with one reference, of no more than MOST_CLASSES, also has `classes`: a list of
[label, true class, IoU, area error], where a label or a class that has no partner is beside None.
"""
MOST_CLASSES = 32
"""A reference with more values numbers objects or regions, which mean nothing from one image to the next."""

_AT_ONCE = 2**18
_MOST_CELLS = 2**25


class _Overlap(NamedTuple):
    table: NDArray[np.int64]
    ours: list[int]
    theirs: list[int]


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
    return _overlap(labels, truth, left_out, void).table


def _overlap(labels: NDArray[Any], truth: NDArray[Any], left_out: int | None, void: int | None) -> _Overlap:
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
    counted = table.reshape(len(ours), len(theirs)) * np.outer(ours != left_out, theirs != void)
    rows, columns = counted.any(axis=1), counted.any(axis=0)
    return _Overlap(counted[np.ix_(rows, columns)], ours[rows].tolist(), theirs[columns].tolist())


def _matching(gains: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(gains, maximize=True)


def _best_matching(gains: NDArray[Any]) -> float:
    return float(gains[_matching(gains)].sum())


def _ious(table: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(table / (table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table))


def _entropy(counts: NDArray[Any]) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def table_scores(table: NDArray[Any]) -> dict[str, float]:
    """The scores for one reference. A true class that no label is matched to has an IoU of 0."""
    shared = table.astype(float)
    ours, theirs, total = shared.sum(axis=1), shared.sum(axis=0), float(shared.sum())
    iou = _ious(shared)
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


def _class_scores(overlap: _Overlap) -> list[list[Any]]:
    """Under the matching of `miou`. An area error is the label's share of the pixels less its class's."""
    table, ours, theirs = overlap
    ious, found, true = _ious(table), table.sum(axis=1) / table.sum(), table.sum(axis=0) / table.sum()
    rows, columns = _matching(ious)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    scores = [(ours[i], theirs[j], ious[i, j], found[i] - true[j]) for i, j in pairs]
    extra = [(ours[i], None, 0, found[i]) for i in np.delete(np.arange(len(ours)), rows)]
    missed = [(None, theirs[j], 0, -true[j]) for j in np.delete(np.arange(len(theirs)), columns)]
    return [
        [*pair, round(float(iou), 6), round(float(error), 6)]
        for *pair, iou, error in (*scores, *extra, *missed)
    ]


def score(
    labels: NDArray[Any],
    references: Iterable[NDArray[Any]],
    *,
    left_out: int | None = None,
    void: int | None = None,
) -> dict[str, Any]:
    """One image's scores against all of its references."""
    overlaps = [_overlap(labels, truth, left_out, void) for truth in references]
    if not any(each.table.size for each in overlaps):
        raise ImageError("No pixel is left to score.")
    scores: dict[str, Any] = pooled([table_scores(each.table) for each in overlaps if each.table.size])
    if len(overlaps) == 1 and len(overlaps[0].theirs) <= MOST_CLASSES:
        scores["classes"] = _class_scores(overlaps[0])
    return scores


def pooled(parts: Sequence[Scores]) -> dict[str, float]:
    """Plain means over references or images, except for covering, which weighs each by its pixels."""
    weights = [part["weight"] for part in parts]
    means = {name: fmean([p[name] for p in parts], weights if name == "covering" else None) for name in NAMES}
    return means | {"weight": sum(weights)}


def pooled_classes(images: Iterable[Scores]) -> list[dict[str, Any]]:
    """For each true class, means over the images that have it. `area_bias` keeps the errors' signs."""
    found: defaultdict[int, list[tuple[float, float]]] = defaultdict(list)
    for scores in images:
        for _, true_class, iou, error in scores.get("classes", ()):
            if true_class is not None:
                found[true_class].append((iou, error))
    return [
        {
            "truth": true_class,
            "images": len(each),
            "iou": fmean(iou for iou, _ in each),
            "area_error": fmean(abs(error) for _, error in each),
            "area_bias": fmean(error for _, error in each),
        }
        for true_class, each in sorted(found.items())
        if len(found) <= MOST_CLASSES
    ]
