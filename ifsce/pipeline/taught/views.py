"""Marked pixels as they might be in another image. Light and magnification act on the features themselves."""

import numpy as np

from ifsce.pipeline.compiled.arrays import Ints1, Ints2, Out, Singles1, Singles2
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.taught.features import KINDS, Pixels

BATCH = 256
# Standard deviations: of a channel's offset and of each feature's noise, in their own; and of the gain.
_OFFSET, _NOISE, _GAIN = 0.3, 0.5, 0.15
_ZOOM = 0.6  # the most, in levels
_OWN_COLOR = 3
_FLAT = 1e-3  # a feature that varies less tells nothing


class Views:
    """Pixels are numbered through `marked`, and then through `others`."""

    def __init__(self, marked: Pixels, others: Singles2, is_color: bool, rng: np.random.Generator) -> None:
        self._features, self._rng = np.concatenate([marked.features, others]), rng
        self.mean, spread = marked.features.mean(axis=0), marked.features.std(axis=0)
        self.scale = _emphasis(marked, spread) * (spread > _FLAT) / np.maximum(spread, _FLAT)
        count = len(spread) // len(KINDS)
        channel = np.tile(np.arange(count), len(KINDS))
        names = np.repeat([kind.name for kind in KINDS], count)
        is_value = names == "value"
        # The other features are square roots, but for one ratio.
        gain = _GAIN * np.where(is_value, 1, 0.5) * (names != "coherence")
        # Contrast turns about the mean brightness, so that it does not add to the offset.
        pivot = self.mean * is_value * ((channel == 0) | (not is_color))
        self._terms = np.array([self.mean, self.scale, gain, pivot], np.float32)
        self._neighbours = np.array([_on_level(step, count) for step in (-1, 1)], np.int64)
        pool = 16 * BATCH
        offsets = rng.standard_normal((pool, count), np.float32) * spread[:count] * np.float32(_OFFSET)
        noise = rng.standard_normal((pool, len(channel)), np.float32) * np.float32(_NOISE) * (self.scale > 0)
        self._shifts = np.ascontiguousarray(noise + offsets[:, channel] * is_value * self.scale)
        self._changes = np.array([rng.uniform(-_ZOOM, _ZOOM, pool), rng.normal(size=pool)], np.float32)
        self._batch = np.empty((BATCH, len(channel)), np.float32)

    def standard(self, features: Singles2) -> Singles2:
        return np.asarray((features - self.mean) * self.scale)

    def jittered(self, picks: Ints1) -> Singles2:
        """Standardised. The next call reuses the array."""
        start = int(self._rng.integers(len(self._shifts) - BATCH))
        known = self._features, self._terms, self._neighbours, self._changes, self._shifts
        _jitter(*known, picks, start, self._batch)
        return self._batch


def _emphasis(marked: Pixels, spread: Singles1) -> Singles1:
    """(features,), about 1. A feature that parts some two classes by itself stands higher above the noise.

    So does a pixel's own colour, which alone can say just where a border lies.
    """
    classes = [marked.features[marked.labels == label] for label in range(marked.labels.max() + 1)]
    means, variances = (np.array([moment(each, axis=0) for each in classes]) for moment in (np.mean, np.var))
    gaps = np.abs(means[:, None] - means) / np.sqrt(
        variances[:, None] + variances + 0.05 * spread**2 + _FLAT**2
    )
    powers = gaps.max(axis=(0, 1)) + 0.3
    is_own = np.repeat([kind.name == "value" and kind.level < 2 for kind in KINDS], len(spread) // len(KINDS))
    return np.asarray(np.sqrt(powers / powers.mean()) * np.where(is_own, _OWN_COLOR, 1), np.float32)


def _on_level(step: int, count: int) -> list[int]:
    """For each feature, the same one so many levels up, or else itself."""
    moved = [kind._replace(level=kind.level + step) for kind in KINDS]
    kinds = [KINDS.index(kind) if kind in KINDS else own for own, kind in enumerate(moved)]
    return [kind * count + channel for kind in kinds for channel in range(count)]


@rare_kernel
def _jitter(
    features: Singles2,
    terms: Singles2,
    neighbours: Ints2,
    changes: Singles2,
    shifts: Singles2,
    picks: Ints1,
    start: int,
    batch: Out[Singles2],
) -> None:
    mean, scale, gain, pivot = terms[0], terms[1], terms[2], terms[3]
    for row in range(len(picks)):
        own, out, shift = features[picks[row]], batch[row], shifts[start + row]
        zoom, light = changes[0, start + row], changes[1, start + row]
        towards = neighbours[int(zoom > 0)]
        for i in range(len(own)):
            out[i] = own[np.uint64(towards[i])]
        for i in range(len(own)):
            value = own[i] + abs(zoom) * (out[i] - own[i])
            out[i] = (value + light * gain[i] * (value - pivot[i]) - mean[i]) * scale[i] + shift[i]
