"""The dense linear algebra of the spectral step.

BLAS and LAPACK round differently with their thread count and build, and one flipped bit can move a bin to
another class. These loops add in one fixed order.
"""

import math

import numpy as np

from ifsce.pipeline.arrays import Doubles1, Doubles2
from ifsce.pipeline.kernels import helper, kernel

_EPSILON = 2.0**-52
_MAX_SHIFTS = 60
# Up to this size, the whole spectrum costs no more than a search for its top.
_SMALL = 64
_SPARE_VECTORS, _POWERS, _ROUNDS, _RESIDUAL = 3, 4, 30, 1e-8


@helper
def _dot(a: Doubles2, i: int, b: Doubles2, j: int) -> float:
    total = 0.0
    for column in range(a.shape[1]):
        total += a[i, column] * b[j, column]
    return total


@helper
def _add(target: Doubles2, i: int, factor: float, source: Doubles2, j: int) -> None:
    for column in range(target.shape[1]):
        target[i, column] += factor * source[j, column]


def product(a: Doubles2, b: Doubles2) -> Doubles2:
    """a @ b."""
    return _product(np.ascontiguousarray(a), np.ascontiguousarray(b))


@kernel
def _product(a: Doubles2, b: Doubles2) -> Doubles2:
    result = np.zeros((len(a), b.shape[1]))
    for inner in range(len(b)):
        for row in range(len(a)):
            _add(result, row, a[row, inner], b, inner)
    return result


@kernel
def orthonormalize(rows: Doubles2) -> tuple[Doubles2, Doubles2]:
    """QR by modified Gram-Schmidt: `rows` (m, n) = weights (m, rank) @ basis (rank, n). Returns both."""
    m, n = rows.shape
    weights, basis, rank = np.zeros((m, m)), np.zeros((m + 1, n)), 0
    for row in range(m):
        for column in range(n):
            basis[rank, column] = rows[row, column]
        # A second pass removes what rounding left of a nearly dependent row.
        for _ in range(2):
            for earlier in range(rank):
                overlap = _dot(basis, rank, basis, earlier)
                weights[row, earlier] += overlap
                _add(basis, rank, -overlap, basis, earlier)
        length = math.sqrt(_dot(basis, rank, basis, rank))
        if length > 1e-10 * math.sqrt(_dot(rows, row, rows, row)):
            weights[row, rank] = length
            for column in range(n):
                basis[rank, column] /= length
            rank += 1
    return weights[:, :rank], basis[:rank]


def eigen(matrix: Doubles2) -> tuple[Doubles1, Doubles2]:
    """The eigenvalues (n,) of a symmetric matrix, falling, and its eigenvectors as rows (n, n)."""
    values, vectors = _eigen(np.ascontiguousarray(matrix))
    order = (-values).argsort(kind="stable")
    return values[order], vectors.take(order, axis=0)


def leading(matrix: Doubles2, k: int) -> tuple[Doubles1, Doubles2]:
    """The first k values and vectors of `eigen`, for a matrix whose norm is about 1.

    A block of vectors and its products with the matrix span a small space, whose best vectors are the next
    block. Being a block, it finds repeated eigenvalues too. Those that crowd too closely take the full solve.
    """
    n, width = len(matrix), k + _SPARE_VECTORS
    if n > max(_SMALL, 2 * width * _POWERS):
        block = np.random.default_rng(0).standard_normal((width, n))
        for _ in range(_ROUNDS):
            powers = [block]
            while len(powers) < _POWERS:
                powers.append(product(powers[-1], matrix))
            basis = orthonormalize(np.vstack(powers))[1]
            image = product(basis, matrix)
            values, mixes = eigen(product(image, basis.T))
            block = product(mixes[:width], basis)
            if np.abs(product(mixes[:k], image) - values[:k, None] * block[:k]).max() < _RESIDUAL:
                return values[:k], block[:k]
    values, vectors = eigen(matrix)
    return values[:k], vectors[:k]


@helper
def _reflect(matrix: Doubles2, start: int, normal: Doubles1, scratch: Doubles1) -> None:
    """Multiply from the left by I - normal normal', where `normal` is zero before `start`."""
    n = len(matrix)
    for column in range(n):
        scratch[column] = 0.0
    for row in range(start, n):
        factor = normal[row]
        for column in range(n):
            scratch[column] += factor * matrix[row, column]
    for row in range(start, n):
        factor = normal[row]
        for column in range(n):
            matrix[row, column] -= factor * scratch[column]


@helper
def _tridiagonalize(matrix: Doubles2, basis: Doubles2, negligible: float) -> None:
    """Householder's reduction, in place. `basis` receives the same reflections."""
    n = len(matrix)
    normal, scratch = np.empty(n), np.empty(n)
    for step in range(n - 2):
        start, length = step + 1, 0.0
        for row in range(start, n):
            normal[row] = matrix[row, step]
            length += normal[row] ** 2
        length = math.copysign(math.sqrt(length), normal[start])
        if abs(length) <= negligible:
            continue
        normal[start] += length
        scale = 1 / math.sqrt(length * normal[start])
        for row in range(start, n):
            normal[row] *= scale
        _reflect(basis, start, normal, scratch)
        # For symmetric M, H M H = H (H M)'.
        _reflect(matrix, start, normal, scratch)
        for row in range(step, n):
            for column in range(step, row):
                matrix[row, column], matrix[column, row] = matrix[column, row], matrix[row, column]
        _reflect(matrix, start, normal, scratch)


@kernel
def _eigen(matrix: Doubles2) -> tuple[Doubles1, Doubles2]:
    """Reduce to a tridiagonal matrix, then run implicit QR steps with Wilkinson's shift from its end."""
    n, norm = len(matrix), 0.0
    work, vectors, values, beside = np.zeros((n, n)), np.zeros((n, n)), np.zeros(n), np.zeros(n)
    for row in range(n):
        _add(work, row, 1.0, matrix, row)
        norm += _dot(matrix, row, matrix, row)
        vectors[row, row] = 1.0
    negligible = _EPSILON * math.sqrt(norm)
    _tridiagonalize(work, vectors, negligible)
    for row in range(n):
        values[row] = work[row, row]
        beside[row] = work[row + 1, row] if row + 1 < n else 0.0

    for last in range(n - 1, 0, -1):
        for _ in range(_MAX_SHIFTS):
            first = last
            while first > 0 and abs(beside[first - 1]) > negligible:
                first -= 1
            if first == last:
                break
            half, corner = (values[last - 1] - values[last]) / 2, beside[last - 1] ** 2
            shift = values[last] - corner / (half + math.copysign(math.sqrt(half**2 + corner), half))
            x, bulge = values[first] - shift, beside[first]
            for row in range(first, last):
                length = math.sqrt(x * x + bulge * bulge)
                cos, sin = (x / length, bulge / length) if length > 0 else (1.0, 0.0)
                if row > first:
                    beside[row - 1] = length
                turn = sin * (values[row + 1] - values[row]) + 2 * cos * beside[row]
                values[row] += sin * turn
                values[row + 1] -= sin * turn
                x = beside[row] = cos * turn - beside[row]
                if row + 1 < last:
                    bulge = sin * beside[row + 1]
                    beside[row + 1] *= cos
                for column in range(n):
                    above, below = vectors[row, column], vectors[row + 1, column]
                    vectors[row, column] = cos * above + sin * below
                    vectors[row + 1, column] = cos * below - sin * above
    return values, vectors
