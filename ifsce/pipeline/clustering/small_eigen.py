"""The eigenvectors of a small symmetric matrix, inside kernels (Golub and Van Loan's symmetric QR algorithm).

At a dozen rows, calling LAPACK and holding its threads takes several times as long as the arithmetic.
"""

import math

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles2
from ifsce.pipeline.compiled.kernels import helper

_NEGLIGIBLE = 1e-15
# Two steps for each row are usual.
_STEPS_PER_ROW = 30


@helper
def diagonalize(matrix: Doubles2) -> Doubles2:
    """The eigenvectors, as rows, of a matrix whose norm is about 1. Their values are left on its diagonal."""
    n = len(matrix)
    vectors = _tridiagonalize(matrix)
    last = n - 1
    for _ in range(_STEPS_PER_ROW * n):
        while last > 0 and abs(matrix[last - 1, last]) < _NEGLIGIBLE:
            last -= 1
        if last <= 0:
            break
        first = last - 1
        while first > 0 and abs(matrix[first - 1, first]) >= _NEGLIGIBLE:
            first -= 1
        _qr_step(matrix, vectors, first, last)
    return vectors


@helper
def _tridiagonalize(matrix: Doubles2) -> Doubles2:
    """Return the basis, as rows. Only the diagonal and the entries just above it are left valid."""
    n = len(matrix)
    basis, normal, image = np.zeros((n, n)), np.empty(n), np.empty(n)
    for i in range(n):
        basis[i, i] = 1.0
    for row in range(n - 2):
        start, squares = row + 1, 0.0
        for i in range(start, n):
            normal[i] = matrix[row, i]
            squares += normal[i] * normal[i]
        if squares < _NEGLIGIBLE * _NEGLIGIBLE:
            continue
        # Householder's reflection I - scale x normal normal' leaves one entry of the rest of the row.
        length = math.copysign(math.sqrt(squares), normal[start])
        matrix[row, start] = -length
        normal[start] += length
        scale, along = 1 / (length * normal[start]), 0.0
        for i in range(start, n):
            total = 0.0
            for j in range(start, n):
                total += matrix[i, j] * normal[j]
            image[i] = scale * total
            along += scale * image[i] * normal[i]
        for i in range(start, n):
            for j in range(start, n):
                matrix[i, j] -= normal[i] * image[j] + image[i] * normal[j] - along * (normal[i] * normal[j])
        for column in range(n):
            total = 0.0
            for i in range(start, n):
                total += normal[i] * basis[i, column]
            for i in range(start, n):
                basis[i, column] -= scale * total * normal[i]
    return basis


@helper
def _qr_step(matrix: Doubles2, vectors: Doubles2, first: int, last: int) -> None:
    """With Wilkinson's shift, on these rows of a tridiagonal matrix: rotations chase a bulge off its end."""
    half = (matrix[last - 1, last - 1] - matrix[last, last]) / 2
    square = matrix[last - 1, last] * matrix[last - 1, last]
    shift = matrix[last, last] - square / (half + math.copysign(math.sqrt(half * half + square), half))
    pivot, bulge = matrix[first, first] - shift, matrix[first, first + 1]
    for row in range(first, last):
        below, length = row + 1, math.sqrt(pivot * pivot + bulge * bulge)
        cos, sin = (pivot / length, bulge / length) if length else (1.0, 0.0)
        if row > first:
            matrix[row - 1, row] = length
        side = matrix[row, below]
        turned = sin * (matrix[below, below] - matrix[row, row]) + 2 * cos * side
        matrix[row, row] += sin * turned
        matrix[below, below] -= sin * turned
        matrix[row, below] = pivot = cos * turned - side
        if below < last:
            bulge = sin * matrix[below, below + 1]
            matrix[below, below + 1] *= cos
        for column in range(len(vectors)):
            one, other = vectors[row, column], vectors[below, column]
            vectors[row, column], vectors[below, column] = cos * one + sin * other, cos * other - sin * one
