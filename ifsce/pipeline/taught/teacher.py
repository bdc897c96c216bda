"""From pictures and their strokes to a model. Each picture is studied once, so a new stroke costs one fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import UsageError
from ifsce.pipeline.collection.kinds.taught import Taught, bands_of
from ifsce.pipeline.collection.model import Classified
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles2, Ints1
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.taught.familiar import Familiar
from ifsce.pipeline.taught.features import KINDS, Pixels, blocks, features_at, pyramid
from ifsce.pipeline.taught.network import Network
from ifsce.pipeline.taught.training import STEPS, train

# The most pixels that are taken from one image: of each class, and from anywhere.
_OF_A_CLASS, _ANYWHERE = 1000, 3000
_FULL_IMAGES = 12  # any more share as many pixels as these would have
_FOLDS = 5


class Example(NamedTuple):
    """What a fit needs of one marked picture."""

    marked: Pixels
    anywhere: Pixels
    rgb: Bytes2
    """(marked pixels, 3), as in `Picture`."""
    shown: Bytes2
    bands: int


def study(picture: Picture, strokes: NDArray[Any], *, among: int = 1) -> Example | None:
    """`strokes` is (rows, columns): 0 or a class from 1. `among` is the number of marked pictures.

    None if no pixel that counts is marked.
    """
    rng, share = np.random.default_rng(0), min(1, _FULL_IMAGES / among)

    def some(places: Ints1, most: int) -> Ints1:
        return rng.choice(places, min(len(places), max(1, int(most * share))), replace=False)

    flat, width = (strokes * picture.keep).reshape(-1), strokes.shape[1]
    if not len(painted := np.flatnonzero(flat)):
        return None
    classes = flat[painted]
    marked = np.concatenate([some(painted[classes == each], _OF_A_CLASS) for each in np.unique(classes)])
    others = some(rng.integers(flat.size, size=16 * _ANYWHERE), 16 * _ANYWHERE)
    others = some(others[picture.keep[np.divmod(others, width)]], _ANYWHERE)
    places = np.concatenate([np.sort(marked), np.sort(others)])
    (rows, columns), labels = np.divmod(places, width), flat[places].astype(np.int64) - 1

    features = np.empty((len(places), len(KINDS) * picture.channels.shape[2]), np.float32)
    for (down, across), padded, _ in blocks(picture.channels.shape):
        inside = (
            (down.start <= rows) & (rows < down.stop) & (across.start <= columns) & (columns < across.stop)
        )
        if inside.any():
            levels = pyramid(picture.channels[padded], picture.bands is None)
            top, left = padded[0].start, padded[1].start
            features[inside] = features_at(levels, rows[inside] - top, columns[inside] - left)
    first, rest = slice(len(marked)), slice(len(marked), None)
    at = rows[first], columns[first]
    return Example(
        Pixels(features[first], labels[first]),
        Pixels(features[rest], labels[rest]),
        picture.rgb[at],
        picture.shown[at],
        bands_of(picture),
    )


def fit(examples: Sequence[Example], k: int, seed: int = 0) -> Taught:
    """A class that has no stroke is never given."""
    if not examples or len({each.bands for each in examples}) > 1:
        raise UsageError("Classes need strokes on at least one image, and on images of one kind.")
    seen = np.concatenate([part.features for each in examples for part in (each.marked, each.anywhere)])
    colors = _mean_colors([each.rgb for each in examples], examples, k)
    return Taught.of(_network(examples, k, seed), Familiar.of(seen), colors, examples[0].bands)


def shown_colors(examples: Sequence[Example], k: int) -> Doubles2:
    """(k, 3): the mean colour under each class's strokes."""
    return _mean_colors([each.shown for each in examples], examples, k)


def left_out_accuracy(images: Sequence[Sequence[Example]], k: int, seed: int = 0) -> tuple[float | None, ...]:
    """For each class, the share of its marked pixels that a fit to the other images gets right.

    Each image is a list of its parts. A class that is marked in only one image has None. These fits
    are half as long as the real one.
    """
    right, tried = np.zeros((2, k))
    folds = min(len(images), _FOLDS)
    for fold in range(folds * (folds > 1)):
        others = [part for n, image in enumerate(images) if n % folds != fold for part in image]
        features, labels = _joined([part.marked for image in images[fold::folds] for part in image])
        is_known = np.isin(labels, np.concatenate([each.marked.labels for each in others]))
        found = _network(others, k, seed, STEPS // 2).scores(features).argmax(axis=0)
        right += np.bincount(labels, found == labels, k)
        tried += np.bincount(labels, is_known, k)
    return tuple(round(float(a / b), 3) if b else None for a, b in zip(right, tried, strict=True))


def doubt(found: Classified) -> float:
    """From 0 to 1: how much strokes on this image would teach. It is 1 less the mean confidence."""
    return float(
        (1 - found.memberships.max(axis=1).astype(float)) @ found.counts / max(found.counts.sum(), 1)
    )


def _network(examples: Sequence[Example], k: int, seed: int, steps: int = STEPS) -> Network:
    marked, anywhere = _joined([each.marked for each in examples]), _joined([e.anywhere for e in examples])
    anywhere = anywhere if len(anywhere.labels) else marked
    return train(marked, anywhere, k, is_color=not examples[0].bands, seed=seed, steps=steps)


def _joined(parts: Sequence[Pixels]) -> Pixels:
    return Pixels(*map(np.concatenate, zip(*parts, strict=True)))


def _mean_colors(colors: Sequence[Bytes2], examples: Sequence[Example], k: int) -> Doubles2:
    labels, joined = np.concatenate([each.marked.labels for each in examples]), np.concatenate(colors)
    sums = np.column_stack([np.bincount(labels, channel, k) for channel in joined.T])
    return np.asarray(sums / np.maximum(np.bincount(labels, minlength=k), 1)[:, None])
