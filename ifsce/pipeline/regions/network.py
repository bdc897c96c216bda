"""The small perceptrons that judge borders."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled import simd
from ifsce.pipeline.compiled.arrays import Singles1, Singles2
from ifsce.pipeline.compiled.kernels import helper, kernel

WEIGHTS = Path(__file__).with_name("weights.json")
CLIP = 4.0
"""Standardised features stop here, so that a drawing is judged like the most extreme of photographs."""
_SUREST = 16.0


class Network(NamedTuple):
    """Two hidden layers of rectified units. Each layer has a row per input, and then its bias."""

    scaling: Singles2
    """(features, 2): the mean and the standard deviation of the binary logarithm."""
    first: Singles2
    second: Singles2
    output: Singles2
    """One column, which gives the binary logarithm of the odds."""

    def odds(self, features: Singles2) -> Singles1:
        """(n,): the odds that a person would draw each border, for positive features (features, n)."""
        rows = np.ascontiguousarray(features.T, np.float32)
        return _evaluate(rows, *self).reshape(-1)[: len(rows)]


class Networks(NamedTuple):
    strength: Network
    """Judges the borders of superpixels, once, for `diffuse`."""
    fine: Network
    coarse: tuple[Network, ...]
    """A committee, fitted from different starts."""


@cache
def fitted() -> Networks:
    """The networks that `training/regions.py` fitted."""
    saved = json.loads(WEIGHTS.read_text())

    def network(name: str) -> Network:
        inputs = np.array(list(saved[name]["features"].values()), np.float32)
        first = np.vstack([inputs[:, 2:], np.array(saved[name]["bias"], np.float32)])
        later = (np.array(saved[name][layer], np.float32) for layer in ("second", "output"))
        return Network(inputs[:, :2].copy(), first, *later)

    committee = tuple(network(name) for name in saved if name.startswith("coarse"))
    return Networks(network("strength"), network("fine"), committee)


@helper
def _clipped(value: simd.Lanes, limit: float) -> simd.Lanes:
    return simd.lesser(simd.greater(value, simd.spread(-limit)), simd.spread(limit))


@kernel
def _evaluate(
    rows: Singles2, scaling: Singles2, first: Singles2, second: Singles2, output: Singles2
) -> Singles2:
    """Each lane takes one row of features. The hidden layers have an even number of units."""
    values = np.empty((2, max(len(first), len(second)), simd.WIDTH), np.float32)
    odds = np.empty(((len(rows) + simd.WIDTH - 1) // simd.WIDTH, simd.WIDTH), np.float32)
    for block in range(len(odds)):
        for lane in range(simd.WIDTH):
            row = np.uint64(min(block * simd.WIDTH + lane, len(rows) - 1))
            for each in range(rows.shape[1]):
                values[0, each, lane] = rows[row, each]
        for each in range(rows.shape[1]):
            standard = (simd.log2(simd.load(values, (0, each))) - scaling[each, 0]) / scaling[each, 1]
            simd.store(values, (0, each), _clipped(standard, CLIP))
        for depth in range(2):
            layer = second if depth else first
            for unit in range(0, layer.shape[1], 2):
                one, other = simd.spread(layer[-1, unit]), simd.spread(layer[-1, unit + 1])
                for each in range(len(layer) - 1):
                    value = simd.load(values, (depth, each))
                    one, other = one + value * layer[each, unit], other + value * layer[each, unit + 1]
                simd.store(values, (1 - depth, unit), simd.greater(one, simd.spread(0.0)))
                simd.store(values, (1 - depth, unit + 1), simd.greater(other, simd.spread(0.0)))
        total = simd.spread(output[-1, 0])
        for each in range(len(output) - 1):
            total += simd.load(values, (0, each)) * output[each, 0]
        simd.store(odds, (block,), simd.exp2(_clipped(total, _SUREST)))
    return odds
