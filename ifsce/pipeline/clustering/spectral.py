"""The normalised-cut embedding (section 2.2) of weighted points, from any Nyström blocks."""

import numpy as np

from ifsce.pipeline.clustering.small_eigen import diagonalize
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Doubles3, Ints1, Singles2, Singles3
from ifsce.pipeline.compiled.blas import one_thread
from ifsce.pipeline.compiled.kernels import helper, kernel, rare_kernel

# Blocks are float32, so eigenvalues of A below this share of the largest are rounding error.
_NULL = 1e-6
_DEPENDENT = 1e-10
_TINY = 1e-100
# Up to this size, the whole spectrum costs no more than a search for its top.
_SMALL = 100
# Up to this size, a kernel is quicker than LAPACK.
_FEW = 32
_SPARE_VECTORS, _POWERS, _ROUNDS, _RESIDUAL = 3, 4, 30, 1e-8


@one_thread()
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
    return _unit_rows(np.ascontiguousarray(vectors), order)


def embed_each(blocks: Singles3, order: Ints1, weights: Doubles1, k: int) -> Doubles3:
    """(count, n, k): `embed` for each [A B] of (count, m, n), with zeros for any vectors that it lacks."""
    count, m, n = blocks.shape
    if k <= m == n <= _FEW:
        return _embed_few(blocks, order, weights.take(order), k)
    rows = np.zeros((count, n, k))
    with one_thread():
        for each, block in zip(rows, blocks, strict=True):
            found = embed(block[:, :m], block[:, m:], order, weights, k)
            each[:, : found.shape[1]] = found
    return rows


def eigen(matrix: Doubles2, k: int | None = None) -> tuple[Doubles1, Doubles2]:
    """The largest k eigenvalues of a symmetric (n, n) matrix, falling, and their vectors as rows (k, n)."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:k], vectors.T[::-1][:k]


def leading(matrix: Doubles2, k: int) -> tuple[Doubles1, Doubles2]:
    """`eigen` for a matrix whose norm is about 1, in time n^2 and not n^3.

    A block of vectors and its products with the matrix span a small space, whose best vectors are the next
    block. Being a block, it finds repeated eigenvalues too. Those that crowd too closely take the full solve.
    """
    n, width = len(matrix), k + _SPARE_VECTORS
    if n > max(_SMALL, 2 * width * _POWERS):
        block = np.random.default_rng(0).standard_normal((width, n))
        for _ in range(_ROUNDS):
            powers = [block]
            while len(powers) < _POWERS:
                powers.append(powers[-1] @ matrix)
            basis = np.linalg.qr(np.vstack(powers).T).Q.T
            image = basis @ matrix
            values, mixes = eigen(image @ basis.T, width)
            block = mixes @ basis
            if np.abs(mixes[:k] @ image - values[:k, None] * block[:k]).max() < _RESIDUAL:
                return values[:k], block[:k]
    return eigen(matrix, k)


@kernel
def _embed_few(blocks: Singles3, order: Ints1, weights: Doubles1, k: int) -> Doubles3:
    """(count, n, k), from whole similarities. `weights` is in their order."""
    count, n, _ = blocks.shape
    rows, top = np.empty((count, n, k)), np.empty((k, n))
    for each in range(count):
        matrix = _normalize(blocks[each], weights)
        vectors = diagonalize(matrix)
        for axis in range(k):
            best = 0
            for row in range(n):
                best = row if matrix[row, row] > matrix[best, best] else best
            matrix[best, best] = -np.inf
            for point in range(n):
                top[axis, point] = vectors[best, point]
        _write_unit_rows(top, order, rows[each])
    return rows


@rare_kernel
def _normalized(similarity: Singles2, weights: Doubles1) -> Doubles2:
    return _normalize(similarity, weights)


@rare_kernel
def _unit_rows(vectors: Doubles2, order: Ints1) -> Doubles2:
    rows = np.empty((len(order), len(vectors)))
    _write_unit_rows(vectors, order, rows)
    return rows


@helper
def _normalize(similarity: Singles2, weights: Doubles1) -> Doubles2:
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


@helper
def _write_unit_rows(vectors: Doubles2, order: Ints1, rows: Doubles2) -> None:
    """Row `order[i]` is column i of `vectors`, at unit length. A column of zeros stays zero."""
    k, n = vectors.shape
    for point in range(n):
        length = 0.0
        for axis in range(k):
            length += vectors[axis, point] * vectors[axis, point]
        for axis in range(k):
            rows[order[point], axis] = vectors[axis, point] / max(np.sqrt(length), _TINY)


def _approximate(c: Doubles2, weights: Doubles1, k: int) -> tuple[Doubles1, Doubles2]:
    """The top eigenvalues, and their vectors as rows, for S = C' A^+ C with C = [A B].

    S may be indefinite, where the one-shot formula of Fowlkes et al. has no square root to take. So factor
    the normalised C = F V, where V has orthonormal rows, and diagonalise F' A^+ F.
    """
    values, vectors = eigen(c[:, : len(c)])
    sound = np.abs(values) > _NULL * np.abs(values).max()
    inverse = vectors[sound].T / values[sound] @ vectors[sound]

    degrees = c @ weights @ inverse @ c
    # An approximate degree can fall to zero or below, but the true one includes the landmarks' part.
    degrees = np.maximum(degrees, weights[: len(c)] @ c)
    c *= np.sqrt(weights / np.maximum(degrees, _TINY))
    # Unlike QR, the singular values show the rank, and so which directions are only rounding error.
    left, sizes, right = np.linalg.svd(c, full_matrices=False)
    rank = np.count_nonzero(sizes > _DEPENDENT * sizes[0])
    factor = left[:, :rank] * sizes[:rank]
    values, vectors = eigen(factor.T @ inverse @ factor, k)
    return values, vectors @ right[:rank]
