"""Fitting the network to a few strokes, so that it holds for other images.

Strokes are few, and cover rare classes as well as common ones. So each batch is seen under another light and
magnification, and part of it is drawn from anywhere in the marked images, with the classes that the network
is by then sure of. That teaches it what else the images hold, and how common each class is.
"""

import numpy as np

from ifsce.pipeline.compiled.arrays import Ints1, Out, Singles2
from ifsce.pipeline.compiled.blas import one_thread
from ifsce.pipeline.compiled.kernels import rare_kernel
from ifsce.pipeline.taught.features import Pixels
from ifsce.pipeline.taught.guesses import color_scores, guesses, log_shares, softmax
from ifsce.pipeline.taught.network import Network
from ifsce.pipeline.taught.views import BATCH, Views

HIDDEN = 32
STEPS = 110  # in each round
_ROUNDS = 6
_ROUNDS_ON_STROKES = 2
_RATE, _DECAY = 0.01, 0.5
_GUESSED = 0.4  # of a batch
_PRIOR = 0.4  # the power of the classes' shares in the final odds
_NEVER = -1e4


def train(marked: Pixels, anywhere: Pixels, k: int, *, is_color: bool, seed: int, steps: int) -> Network:
    """`anywhere` is an even sample of the marked images. A class with no marked pixel is never given."""
    present, labels = np.unique(marked.labels, return_inverse=True)
    known = np.where(np.isin(anywhere.labels, present), present.searchsorted(anywhere.labels), -1)
    rng, marked = np.random.default_rng(seed), marked._replace(labels=labels)
    with one_thread():
        by_color = color_scores(marked, anywhere.features)
        views = Views(marked, anywhere.features, is_color, rng)
        learner = _Learner(marked.features.shape[1], len(present), _ROUNDS * steps, rng)
        others, evenly = views.standard(anywhere.features), 1 / np.bincount(labels)[labels]
        for turn in range(_ROUNDS):
            picks = rng.choice(len(labels), (steps, BATCH), p=evenly / evenly.sum())
            targets = labels[picks]
            if turn >= _ROUNDS_ON_STROKES:
                guessed, weights = guesses(learner.average.scores(others) + by_color, known)
                if weights.any():
                    more = rng.choice(len(known), (steps, int(_GUESSED * BATCH)), p=weights / weights.sum())
                    picks[:, : more.shape[1]], targets[:, : more.shape[1]] = len(labels) + more, guessed[more]
            for some, wanted in zip(picks, targets, strict=True):
                learner.step(views.jittered(some), wanted)
        inner, inner_bias, *last = learner.average
        last[1] += _PRIOR * log_shares(learner.average.scores(others))
        outer, outer_bias = np.zeros((k, HIDDEN), np.float32), np.full(k, _NEVER, np.float32)
        outer[present], outer_bias[present] = last
        inner = (inner * views.scale).astype(np.float32)
        return Network(inner, inner_bias - inner @ views.mean, outer, outer_bias)


class _Learner:
    """AdamW on the cross-entropy. The running average of its weights is steadier than the last ones."""

    def __init__(self, features: int, k: int, steps: int, rng: np.random.Generator) -> None:
        shapes = (HIDDEN, features), (HIDDEN,), (k, HIDDEN), (k,)
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self._state = np.zeros((5, ends[-1]), np.float32)
        self._now, self._slope, self.average = (
            Network(*map(np.reshape, np.split(flat, ends[:-1]), shapes, strict=True))
            for flat in self._state[:3]
        )
        self._now.inner[:] = rng.normal(0, 0.5 / features**0.5, shapes[0])
        self._now.outer[:] = rng.normal(0, 1 / HIDDEN**0.5, shapes[2])
        self._steps, self._last, self._ones = 0, steps, np.ones(BATCH, np.float32)

    def step(self, batch: Singles2, labels: Ints1) -> None:
        now, slope = self._now, self._slope
        hidden = np.maximum(now.inner @ batch.T + now.inner_bias[:, None], 0)
        errors = softmax(now.outer @ hidden + now.outer_bias[:, None])
        errors[labels, np.arange(BATCH)] -= 1
        blame = (now.outer.T @ errors) * (hidden > 0)
        for found, left, right in zip(
            slope, (blame, blame, errors, errors), (batch, self._ones, hidden.T, self._ones), strict=True
        ):
            np.matmul(left, right, out=found)
        rate = _RATE * min(1, 2 * (1 - self._steps / self._last))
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
