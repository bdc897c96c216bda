"""Fitting the network to a few strokes, so that it holds for other images.

Strokes are few, and cover rare classes as well as common ones. So each batch is seen under another light and
magnification, and part of it is drawn from anywhere in the marked images, with the classes that the network
is by then sure of. That teaches it what else the images hold, and how common each class is.
"""

from typing import NamedTuple

import numpy as np

from ifsce.pipeline.compiled.arrays import Ints1, Ints2, Out, Singles1, Singles2
from ifsce.pipeline.compiled.blas import one_thread
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.taught.features import KINDS
from ifsce.pipeline.taught.network import Network

HIDDEN = 32
_BATCH, _ROUNDS, _STEPS = 256, 6, 110  # steps in each round
_ROUNDS_ON_STROKES = 2
_RATE, _DECAY = 0.01, 0.5
_GUESSED, _SURE = 0.4, 0.8  # the share of a batch, and the probability that a guess needs
# Standard deviations: of a channel's offset and of each feature's noise, in their own; and of the gain.
_OFFSET, _NOISE, _GAIN = 0.3, 0.5, 0.15
_ZOOM = 0.6  # the most, in levels
_PRIOR = 0.25  # the power of the classes' shares in the final odds
_FLAT = 1e-3  # a feature that varies less tells nothing
_NEVER = -1e4


class Pixels(NamedTuple):
    features: Singles2
    """(pixels, features)."""
    labels: Ints1
    """From 0, or -1 where unmarked."""


def train(marked: Pixels, anywhere: Pixels, k: int, *, is_color: bool, seed: int) -> Network:
    """`anywhere` is an even sample of the marked images. A class with no marked pixel is never given."""
    present, labels = np.unique(marked.labels, return_inverse=True)
    known = np.where(np.isin(anywhere.labels, present), present.searchsorted(anywhere.labels), -1)
    rng = np.random.default_rng(seed)
    with one_thread():
        views = _Views(marked.features, anywhere.features, is_color, rng)
        learner = _Learner(marked.features.shape[1], len(present), rng)
        others, evenly = views.standard(anywhere.features), 1 / np.bincount(labels)[labels]
        for turn in range(_ROUNDS):
            picks = rng.choice(len(labels), (_STEPS, _BATCH), p=evenly / evenly.sum())
            targets = labels[picks]
            if turn >= _ROUNDS_ON_STROKES:
                guesses, weights = _guesses(learner.average.scores(others), known)
                if weights.any():
                    more = rng.choice(len(known), (_STEPS, int(_GUESSED * _BATCH)), p=weights / weights.sum())
                    picks[:, : more.shape[1]], targets[:, : more.shape[1]] = len(labels) + more, guesses[more]
            for some, wanted in zip(picks, targets, strict=True):
                learner.step(views.jittered(some), wanted)
        inner, inner_bias, *last = learner.average
        last[1] += _PRIOR * _log_shares(learner.average.scores(others))
        outer, outer_bias = np.zeros((k, HIDDEN), np.float32), np.full(k, _NEVER, np.float32)
        outer[present], outer_bias[present] = last
        inner = inner * views.scale
        return Network(inner, inner_bias - inner @ views.mean, outer, outer_bias)


def _softmax(scores: Singles2) -> Singles2:
    odds = np.exp(scores - scores.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def _log_shares(scores: Singles2) -> Singles1:
    """(k,). Pixels are counted, since summed probabilities would let a rare class dwindle to nothing."""
    logs = np.zeros(len(scores), np.float32)
    for _ in range(2):
        counts = np.bincount((scores + logs[:, None] / 2).argmax(axis=0), minlength=len(scores))
        logs = np.log(counts / counts.sum() + 0.002, dtype=np.float32)
    return logs


def _guesses(scores: Singles2, known: Ints1) -> tuple[Ints1, Singles1]:
    """Each pixel's class, and how often to draw it: a class comes up as the root of its share."""
    chances = _softmax(scores + _log_shares(scores)[:, None])
    labels = np.where(known < 0, chances.argmax(axis=0), known)
    is_sure = (known >= 0) | (chances.max(axis=0) > _SURE)
    return labels, is_sure / np.sqrt(np.bincount(labels)[labels] + 20)


class _Learner:
    """AdamW on the cross-entropy. The running average of its weights is steadier than the last ones."""

    def __init__(self, features: int, k: int, rng: np.random.Generator) -> None:
        shapes = (HIDDEN, features), (HIDDEN,), (k, HIDDEN), (k,)
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self._state = np.zeros((5, ends[-1]), np.float32)
        self._now, self._slope, self.average = (
            Network(*map(np.reshape, np.split(flat, ends[:-1]), shapes)) for flat in self._state[:3]
        )
        self._now.inner[:] = rng.normal(0, 0.5 / features**0.5, shapes[0])
        self._now.outer[:] = rng.normal(0, 1 / HIDDEN**0.5, shapes[2])
        self._steps, self._ones = 0, np.ones(_BATCH, np.float32)

    def step(self, batch: Singles2, labels: Ints1) -> None:
        now, slope = self._now, self._slope
        hidden = np.maximum(now.inner @ batch.T + now.inner_bias[:, None], 0)
        errors = _softmax(now.outer @ hidden + now.outer_bias[:, None])
        errors[labels, np.arange(_BATCH)] -= 1
        blame = (now.outer.T @ errors) * (hidden > 0)
        for found, left, right in zip(
            slope, (blame, blame, errors, errors), (batch, self._ones, hidden.T, self._ones), strict=True
        ):
            np.matmul(left, right, out=found)
        rate = _RATE * min(1, 2 * (1 - self._steps / (_ROUNDS * _STEPS)))
        self._steps += 1
        _descend(self._state, rate * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps), rate * _DECAY)


@rare_kernel
def _descend(state: Out[Singles2], rate: float, decay: float) -> None:
    weights, slopes, average, mean, square = state[0], state[1], state[2], state[3], state[4]
    for i in range(len(weights)):
        # The small terms keep a dead unit's numbers from becoming denormal, which is slow.
        mean[i] += 0.1 * (slopes[i] + 1e-15 - mean[i])
        square[i] += 0.01 * (slopes[i] * slopes[i] + 1e-12 - square[i])
        weights[i] -= decay * weights[i] + rate * mean[i] / np.sqrt(square[i])
        average[i] += 0.05 * (weights[i] - average[i])


class _Views:
    """Pixels as they might be in another image. Light and magnification act on the features themselves."""

    def __init__(self, marked: Singles2, others: Singles2, is_color: bool, rng: np.random.Generator) -> None:
        self._features, self._rng = np.concatenate([marked, others]), rng
        self.mean, spread = marked.mean(axis=0), marked.std(axis=0)
        self.scale = (spread > _FLAT) / np.maximum(spread, _FLAT)
        count = marked.shape[1] // len(KINDS)
        channel = np.tile(np.arange(count), len(KINDS))
        names = np.repeat([kind.name for kind in KINDS], count)
        is_value = names == "value"
        # The other features are square roots, but for one ratio.
        gain = _GAIN * np.where(is_value, 1, 0.5) * (names != "coherence")
        # Contrast turns about the mean brightness, so that it does not add to the offset.
        pivot = self.mean * is_value * ((channel == 0) | (not is_color))
        self._terms = np.array([self.mean, self.scale, gain, pivot], np.float32)
        self._neighbours = np.array([_on_level(step, count) for step in (-1, 1)], np.int64)
        pool = 16 * _BATCH
        offsets = rng.standard_normal((pool, count), np.float32) * spread[:count] * np.float32(_OFFSET)
        noise = rng.standard_normal((pool, len(channel)), np.float32) * np.float32(_NOISE) * (self.scale > 0)
        self._shifts = np.ascontiguousarray(noise + offsets[:, channel] * is_value * self.scale)
        self._changes = np.array([rng.uniform(-_ZOOM, _ZOOM, pool), rng.normal(size=pool)], np.float32)
        self._batch = np.empty((_BATCH, len(channel)), np.float32)

    def standard(self, features: Singles2) -> Singles2:
        return np.asarray((features - self.mean) * self.scale)

    def jittered(self, picks: Ints1) -> Singles2:
        """Standardised. The next call reuses the array."""
        start = int(self._rng.integers(len(self._shifts) - _BATCH))
        known = self._features, self._terms, self._neighbours, self._changes, self._shifts
        _jitter(*known, picks, start, self._batch)
        return self._batch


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
