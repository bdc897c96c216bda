"""The normalised-cut embedding (section 2.2) of weighted points, from the Nyström blocks of any similarity."""

import numpy as np

from ifsce.pipeline.arrays import Doubles1, Doubles2, Ints1, Singles2
from ifsce.pipeline.linalg import eigen, orthonormalize, product

# Blocks are float32, so eigenvalues of A below this share of the largest are rounding error.
_NULL = 1e-6


def embed(a: Singles2, b: Singles2, order: Ints1, weights: Doubles1, k: int) -> Doubles2:
    """(n, up to k): the top eigenvectors of D^-1/2 S D^-1/2, with rows of unit length (eq. 5).

    `a` is S among m landmarks, and `b` is (m, n - m), from them to the rest. `order` lists the points,
    landmarks first. A point of weight w counts as w equal points. With no rest, the result is exact.
    """
    weights = weights[order]
    if b.size:
        vectors = _approximate(a.astype(float), np.hstack([a, b], dtype=float), weights, k)
    else:
        scale = _normalizer((a * weights).sum(axis=1), weights)
        vectors = eigen(a * scale * scale[:, None])[1][:k]
    rows = np.empty(vectors.shape[::-1])
    rows[order] = (vectors / np.maximum(np.sqrt((vectors * vectors).sum(axis=0)), 1e-150)).T
    return rows


def _normalizer(degrees: Doubles1, weights: Doubles1) -> Doubles1:
    return np.sqrt(weights / np.maximum(degrees, 1e-30))


def _approximate(a: Doubles2, c: Doubles2, weights: Doubles1, k: int) -> Doubles2:
    """The top eigenvectors, as rows, for S = C' A^+ C with C = [A B].

    S may be indefinite, where the one-shot formula of Fowlkes et al. has no square root to take. So factor
    the normalised C' = QR, and diagonalise R A^+ R'.
    """
    values, vectors = eigen(a)
    # The most negative eigenvalue shows how far A is from definite, and so how little its small ones mean.
    sound = np.abs(values) > max(_NULL * values[0], -_DOUBT * values[-1])
    inverse = product(vectors[sound].T / values[sound], vectors[sound])

    degrees = product(product((c * weights).sum(axis=1)[None], inverse), c)[0]
    # An approximate degree can fall to zero or below, but the true one includes the landmarks' part.
    degrees = np.maximum(degrees, product(weights[None, : len(a)], c)[0])
    c *= _normalizer(degrees, weights)
    r, q = orthonormalize(c)
    return product(eigen(product(product(r.T, inverse), r))[1][:k], q)


_DOUBT = 0.0
