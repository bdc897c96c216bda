"""The classes of unmarked pixels, as far as a fit under way can tell."""

import numpy as np

from ifsce.pipeline.compiled.arrays import Doubles1, Ints1, Singles1, Singles2
from ifsce.pipeline.taught.features import KINDS, Pixels

_SURE = 0.8  # the probability that a guess needs
_DEGREES = 10  # of freedom: tails so heavy that a colour far from every class speaks for none
_COLOR_WEIGHT = 0.5


def softmax(scores: Singles2) -> Singles2:
    odds = np.exp(scores - scores.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def log_shares(scores: Singles2) -> Singles1:
    """(k,). Pixels are counted, since summed probabilities would let a rare class dwindle to nothing."""
    logs = np.zeros(len(scores), np.float32)
    for _ in range(2):
        counts = np.bincount((scores + logs[:, None] / 2).argmax(axis=0), minlength=len(scores))
        logs = np.log(counts / counts.sum() + 0.002, dtype=np.float32)
    return logs


def guesses(scores: Singles2, known: Ints1) -> tuple[Ints1, Doubles1]:
    """Each pixel's class, and how often to draw it: a class comes up as the root of its share."""
    chances = softmax(scores + log_shares(scores)[:, None])
    labels = np.where(known < 0, chances.argmax(axis=0), known)
    is_sure = (known >= 0) | (chances.max(axis=0) > _SURE)
    return labels, is_sure / np.sqrt(np.bincount(labels)[labels] + 20)


def color_scores(marked: Pixels, others: Singles2) -> Singles2:
    """(k, others): tempered log likelihoods of a pixel's own colour, with a Student's t for each class.

    Strokes lie within large shapes, so the network alone would give specks and thin lines to their
    surroundings, and then learn that. Where colour is plain evidence, these scores overrule it.
    """
    count, scores = others.shape[1] // len(KINDS), []
    for label in range(marked.labels.max() + 1):
        colors = marked.features[marked.labels == label, :count]
        spread = np.cov(colors.T, bias=True) + np.eye(count)
        offsets = others[:, :count] - colors.mean(axis=0)
        squares = (offsets @ np.linalg.inv(spread) * offsets).sum(axis=1)
        scores.append(np.linalg.slogdet(spread)[1] + (_DEGREES + count) * np.log1p(squares / _DEGREES))
    return np.asarray(-_COLOR_WEIGHT / 2 * np.array(scores), np.float32)
