"""Fitting a smooth field to a grid of patches, from the differences between pairs of them."""

from functools import cache

import numpy as np

from ifsce.pipeline.compiled import simd
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2, Ints2
from ifsce.pipeline.compiled.kernels import helper, kernel

GRID = 16
# In cells. Near pairs seldom straddle an edge, and so they start the fit. Far ones make it exact.
_REACHES = (1, 3, 8)
_ROUNDS = 2
TERMS = 6


@cache
def terms(side: int) -> Doubles2:
    """(side * side, TERMS), on a square grid over the frame."""
    y, x = np.indices((side, side)).reshape(2, -1) * (2 / (side - 1)) - 1
    return np.stack([x, y, x * x, y * y, x * y, (x * x + y * y) ** 2], axis=1)


@cache
def near_pairs() -> Ints2:
    """(pairs, 3): two cells in one row or column, and the number of their reach, by which they are sorted."""
    cells, found = np.arange(GRID**2).reshape(GRID, GRID), []
    for number, reach in enumerate(_REACHES):
        for grid in cells, cells.T:
            found += [(one, other, number) for one, other in np.nditer([grid[:-reach], grid[reach:]])]
    return np.array(found, np.int64)


@kernel
def fitted_field(logs: Doubles2, cells: Doubles2, pairs: Ints2) -> Doubles1:
    """Reweighted least squares on the differences within pairs, with a scale that shrinks to the inliers.

    A pair's weight is 1 / (1 + (error / scale)^2)^2, and a change of hue counts as error too.
    """
    blocks, channels = (len(pairs) + simd.WIDTH - 1) // simd.WIDTH, logs.shape[1]
    # After the terms come the step in the mean logarithm, which they are to explain, and that in hue.
    steps = np.zeros((TERMS + 2, blocks, simd.WIDTH), np.float32)
    ends = np.zeros(len(_REACHES), np.int64)
    for pair in range(blocks * simd.WIDTH):
        block, lane = pair // simd.WIDTH, pair % simd.WIDTH
        if pair >= len(pairs):
            steps[TERMS + 1, block, lane] = 1e3
            continue
        one, other, total, squares = pairs[pair, 0], pairs[pair, 1], 0.0, 0.0
        for term in range(TERMS):
            steps[term, block, lane] = cells[one, term] - cells[other, term]
        for channel in range(channels):
            step = logs[one, channel] - logs[other, channel]
            total, squares = total + step, squares + step * step
        steps[TERMS, block, lane] = total / channels
        steps[TERMS + 1, block, lane] = (squares - total * total / channels) / channels
        ends[pairs[pair, 2]] = block + 1

    weights, scale, normal = np.zeros(TERMS), 0.01, np.empty((TERMS, TERMS + 1))
    says, spare = np.empty((blocks, simd.WIDTH), np.float32), np.empty((1, simd.WIDTH), np.float32)
    for step_number in range(len(_REACHES) * _ROUNDS):
        end = ends[step_number // _ROUNDS]
        if not end:
            continue
        heard = errors = simd.spread(0.0)
        for block in range(end):
            error = simd.load(steps, (TERMS, block))
            for term in range(TERMS):
                error -= simd.load(steps, (term, block)) * np.float32(weights[term])
            error = error * error + simd.load(steps, (TERMS + 1, block))
            say = 1.0 / (error * np.float32(1 / scale) + 1.0)
            simd.store(says, (block,), say * say)
            heard, errors = heard + say * say, errors + say * say * error
        for term in range(TERMS):
            for column in range(term, TERMS + 1):
                products = simd.spread(0.0)
                for block in range(end):
                    product = simd.load(steps, (term, block)) * simd.load(steps, (column, block))
                    products += product * simd.load(says, (block,))
                normal[term, column] = simd.lane_sum(products, spare)
            for column in range(term):
                normal[term, column] = normal[column, term]
        weights = _solved(normal)
        scale = max(3 * simd.lane_sum(errors, spare) / simd.lane_sum(heard, spare), 1e-6)
    return weights


@helper
def _solved(normal: Doubles2) -> Doubles1:
    """Gauss-Jordan elimination. A slight ridge holds at zero what the kept pixels leave open."""
    for term in range(TERMS):
        normal[term, term] += 1e-3
    for term in range(TERMS):
        for row in range(TERMS):
            factor = normal[row, term] / normal[term, term] if row != term else 0.0
            for column in range(TERMS + 1):
                normal[row, column] -= factor * normal[term, column]
    weights = np.empty(TERMS)
    for term in range(TERMS):
        weights[term] = normal[term, TERMS] / normal[term, term]
    return weights
