"""The normalised-cut embedding (section 2.2) of weighted points, from any Nyström blocks."""

import numpy as np

from ifsce.pipeline.arrays import Doubles1, Doubles2, Ints1, Singles2
from ifsce.pipeline.kernels import kernel
from ifsce.pipeline.linalg import eigen, leading, orthonormalize, product

# Blocks are float32, so eigenvalues of A below this share of the largest are rounding error.
_NULL = 1e-6
_TINY = 1e-100


def embed(
    a: Singles2, b: Singles2, order: Ints1, weights: Doubles1, k: int, *, weakest: float = 0
) -> Doubles2:
    """(n, up to k): the top eigenvectors of D^-1/2 S D^-1/2, with rows of unit length (eq. 5).

    `a` is S among m landmarks, and `b` is (m, n - m), from them to the rest. `order` lists the points,
    landmarks first. A point of weight w counts as w equal points. With no rest, the result is exact.
    With `weakest`, vectors are dropped whose eigenvalue is under that share of the second.
    """
    if b.size:
        values, vectors = _approximate(np.ascontiguousarray(np.hstack([a, b]), float), weights[order], k)
    else:
        values, vectors = leading(_normalized(np.ascontiguousarray(a), weights[order]), k)
    if weakest and len(values) > 2:
        vectors = vectors[: 2 + np.count_nonzero(values[2:] > weakest * values[1])]
    return _unit_rows(vectors, order)


@kernel
def _normalized(similarity: Singles2, weights: Doubles1) -> Doubles2:
    """W^1/2 D^-1/2 S D^-1/2 W^1/2, where the degrees are S w."""
    n = len(weights)
    scale, normalized = np.empty(n), np.empty((n, n))
    for row in range(n):
        degree = 0.0
        for column in range(n):
            degree += similarity[row, column] * weights[column]
        scale[row] = np.sqrt(weights[row] / max(degree, _TINY))
    for row in range(n):
        for column in range(n):
            normalized[row, column] = scale[row] * scale[column] * similarity[row, column]
    return normalized


@kernel
def _unit_rows(vectors: Doubles2, order: Ints1) -> Doubles2:
    """Row `order[i]` is column i of `vectors`, at unit length. A column of zeros stays zero."""
    k, n = vectors.shape
    rows = np.empty((n, k))
    for point in range(n):
        length = 0.0
        for axis in range(k):
            length += vectors[axis, point] ** 2
        for axis in range(k):
            rows[order[point], axis] = vectors[axis, point] / max(np.sqrt(length), _TINY)
    return rows


def _approximate(c: Doubles2, weights: Doubles1, k: int) -> tuple[Doubles1, Doubles2]:
    """The top eigenvalues, and their vectors as rows, for S = C' A^+ C with C = [A B].

    S may be indefinite, where the one-shot formula of Fowlkes et al. has no square root to take. So factor
    the normalised C' = QR, and diagonalise R A^+ R'.
    """
    values, vectors = eigen(c[:, : len(c)])
    sound = np.abs(values) > _NULL * np.abs(values).max()
    inverse = product(vectors[sound].T / values[sound], vectors[sound])

    degrees = product(product((c * weights).sum(axis=1)[None], inverse), c)[0]
    # An approximate degree can fall to zero or below, but the true one includes the landmarks' part.
    degrees = np.maximum(degrees, product(weights[None, : len(c)], c)[0])
    c *= np.sqrt(weights / np.maximum(degrees, _TINY))
    r, q = orthonormalize(c)
    values, vectors = eigen(product(product(r.T, inverse), r))
    return values[:k], product(vectors[:k], q)
