"""The slow, obvious maths that each kernel must agree with."""

import numpy as np


def jnd_bins(pixels, threshold):
    """Algorithm 1 as printed: the first remaining pixel takes all that are near it. Bins count from 0."""
    pixels = pixels.astype(int)
    bins = np.full(len(pixels), -1)
    while (remaining := np.flatnonzero(bins < 0)).size:
        near = ((pixels[remaining] - pixels[remaining[0]]) ** 2).sum(axis=1) < threshold
        bins[remaining[near]] = bins.max() + 1
    return bins


def group_means(points, weights, groups):
    return np.array([np.average(points[groups == g], 0, weights[groups == g]) for g in np.unique(groups)])


def distances(points, centers):
    """(k, n)."""
    return np.linalg.norm(points - centers[:, None], axis=2)


def lloyd(points, weights, centers):
    for _ in range(100):
        labels = distances(points, centers).argmin(axis=0)
        centers = group_means(points, weights, labels)
    return labels, centers


def fcm_memberships(points, centers, m):
    """Eq. 3, (k, n)."""
    columns = []
    for d in distances(points, centers).T:
        on_center = d < 1e-9
        if on_center.any():
            columns.append(on_center / on_center.sum())
        else:
            columns.append([1 / ((own / d) ** (2 / (m - 1))).sum() for own in d])
    return np.transpose(columns)


def karnik_mendel(values, weights, lower, upper):
    """Try every switch point of eq. 10. Returns the left and the right (end, memberships used)."""

    def end(memberships):
        mass = weights * memberships**2
        return (mass * values).sum() / mass.sum(), memberships

    lefts = [end(np.where(values <= switch, upper, lower)) for switch in values]
    rights = [end(np.where(values >= switch, upper, lower)) for switch in values]
    return min(lefts, key=lambda found: found[0]), max(rights, key=lambda found: found[0])


def interval_fcm_step(points, weights, centers, m1, m2):
    """Eq. 8 to 13, once: the new centres (k, d) and the reduced memberships (k, n)."""
    both = [fcm_memberships(points, centers, m) for m in (m1, m2)]
    moved, reduced = [], []
    for lower, upper in zip(np.minimum(*both), np.maximum(*both), strict=True):
        ends = [karnik_mendel(values, weights, lower, upper) for values in points.T]
        moved.append([(left[0] + right[0]) / 2 for left, right in ends])
        reduced.append(np.mean([(left[1] + right[1]) / 2 for left, right in ends], axis=0))
    return np.array(moved), np.array(reduced)


def validity(points, weights, centers, memberships):
    """MXB and MPBM."""
    k, d = len(centers), distances(points, centers)
    gaps = distances(centers, centers)[~np.eye(k, dtype=bool)]
    undivided = weights @ np.linalg.norm(points - np.average(points, 0, weights), axis=1)
    mxb = (weights * memberships**2 * d**2).sum() / (weights.sum() * gaps.min() ** 2)
    return mxb, (undivided * gaps.max() / (k * (weights * memberships * d).sum())) ** 2


def max_min(memberships):
    """Eq. 14, from (n, k)."""
    return np.minimum(memberships[:, None], memberships).max(axis=2)


def embedding(similarity, k):
    """Eq. 5, by a dense eigensolve."""
    degrees = similarity.sum(axis=1)
    vectors = np.linalg.eigh(similarity / np.sqrt(np.outer(degrees, degrees)))[1][:, -k:]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def jaccard(first, second, weights):
    return weights[first & second].sum() / weights[first | second].sum()


def majority(votes):
    """For each column, its commonest value, the earliest on a tie, and that value's share."""
    winners = np.array([max(column, key=column.count) for column in votes.T.tolist()])
    return winners, (votes == winners).mean(axis=0)


def same_partition(first, second):
    pairs = set(zip(np.ravel(first).tolist(), np.ravel(second).tolist(), strict=True))
    return len(pairs) == len(np.unique(first)) == len(np.unique(second))
