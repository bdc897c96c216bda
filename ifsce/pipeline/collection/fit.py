"""Fitting a collection's classes, once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ifsce.pipeline.classes import LUMA
from ifsce.pipeline.clustering.kmeans import group_means, kmeans, squared_distances
from ifsce.pipeline.collection.adapt import adapt
from ifsce.pipeline.collection.census import Census
from ifsce.pipeline.collection.join import joined
from ifsce.pipeline.collection.model import FARTHEST, LEAST_LIGHT, NOTICEABLE, Model, rows
from ifsce.pipeline.collection.palette import Entry, Palette, first_name
from ifsce.pipeline.collection.strays import with_reach
from ifsce.pipeline.compiled.arrays import Doubles1, Doubles2
from ifsce.pipeline.pixels.color import in_space
from ifsce.settings.values import hex_color

_RESTARTS = 8
_POWERS = (1.0, 0.5, 0.0)  # of the counts: the lower, the better a rare colour's chance of a class
_PROTOTYPES = 5
_TRIAL_IMAGES, _TRIAL_ROUNDS, _ROUNDS = 24, 3, 4
_LIGHT_PRICE = 0.1  # of moving the classes, against leaving pixels as far from them
_TOLERATED = 2.0  # times the error that the images have with classes of their own
# Two classes that seldom share an image can pass for one in two lights. Parting them cuts the cost to this.
_NEEDED = 0.55


class _Image(NamedTuple):
    rgb: Doubles2
    points: Doubles2
    weights: Doubles1


class Fit(NamedTuple):
    model: Model
    colors: Doubles2
    """(k, 3): the mean RGB at each centre."""
    error: float
    """The mean squared distance of a pixel from its class's mean in its image."""
    cost: float
    """The same from where the light alone puts the class, and a price for that light."""


def fit(census: Census, *, k: int | None, max_k: int, space: str, seed: int) -> Fit:
    specimens = [census.specimens[image] for image in sorted(census.specimens)]
    histograms = [each.histogram for each in specimens]
    sources = [(each.colors.astype(float), each.counts / each.counts.sum()) for each in histograms]
    whole, *images = (
        _Image(rgb, in_space(rgb, space), weights) for rgb, weights in (census.merged(), *sources)
    )
    images = images or [whole]
    most = max(len(image.weights) for image in (whole, *images))
    if k:
        found = _best(whole, images, min(k, most), space, seed)
        if 1 < k < most and histograms:
            finer = _best(whole, images, k + 1, space, seed)
            if model := joined(finer.model, found.model, specimens[:_TRIAL_IMAGES]):
                found = finer._replace(model=model)
    else:
        found = _fewest(whole, images, [each.k for each in specimens] or [1], min(max_k, most), space, seed)
    return found._replace(model=with_reach(found.model, histograms))


def _fewest(
    whole: _Image, images: Sequence[_Image], counts: list[int], most: int, space: str, seed: int
) -> Fit:
    """The fewest classes that explain the images about as well as their own `counts` of classes do."""
    own = np.mean(
        [
            kmeans(image.points, image.weights, count, seed=seed, restarts=_RESTARTS).inertia
            for image, count in zip(images, counts, strict=True)
        ]
    )
    fewest = min(sorted(counts)[len(counts) // 2], most)
    found, floor = _best(whole, images, fewest, space, seed), NOTICEABLE[space] ** 2 / 4
    for k in range(fewest + 1, most + 1):
        finer = _best(whole, images, k, space, seed)
        if found.error <= _TOLERATED * own + floor and finer.cost + floor > _NEEDED * found.cost:
            break
        found = finer
    return found


def palette_of(found: Fit, bit_depth: int | None, settings: tuple[tuple[str, str], ...]) -> Palette:
    """The classes from dark to light, in their mean colours."""
    model = found.model
    colors = group_means(found.colors, np.ones(len(found.colors)), np.array(model.classes))[0].round()
    entries = []
    for label, j in enumerate(np.argsort(colors @ LUMA, kind="stable"), 1):
        own = (
            part
            for *part, owner in zip(model.centers, model.spreads, model.classes, strict=True)
            if owner == j
        )
        entries.append(Entry(first_name(label), hex_color(colors[j]), *zip(*own, strict=True)))
    return Palette(tuple(entries), model.space, model.light, model.drift, model.reach, bit_depth, settings)


def _best(whole: _Image, images: Sequence[_Image], k: int, space: str, seed: int) -> Fit:
    light, noticeable = rows(np.linalg.cholesky(LEAST_LIGHT[space])), NOTICEABLE[space]
    trials = []
    for centers, spread in _starts(whole, images, k, seed):
        model = Model(
            space, rows(centers), (spread,) * k, rows(3 * np.array(light)), 2 * noticeable, tuple(range(k))
        )
        trials.append(_improved(model, whole, images[:_TRIAL_IMAGES], _TRIAL_ROUNDS))
    return _improved(min(trials, key=lambda trial: trial.cost).model, whole, images, _ROUNDS)


def _starts(whole: _Image, images: Sequence[_Image], k: int, seed: int) -> Iterator[tuple[Doubles2, float]]:
    """The merged histogram has every colour, but unlike one image it can take two lights for two classes."""
    sources = [(whole, power) for power in _POWERS] + [(image, 0.5) for image in images[:_PROTOTYPES]]
    if len(whole.weights) < k:  # the classes are closer than its grid
        sources.append((max(images, key=lambda image: len(image.weights)), 1.0))
    for source, power in sources:
        if len(source.weights) >= k:
            weights = source.weights**power
            found = kmeans(source.points, weights / weights.sum(), k, seed=seed, restarts=_RESTARTS)
            yield found.centers, found.inertia**0.5


def _improved(model: Model, whole: _Image, images: Sequence[_Image], rounds: int) -> Fit:
    for _ in range(rounds):
        found = _round(model, whole, images)
        model = found.model
    return found


def _round(model: Model, whole: _Image, images: Sequence[_Image]) -> Fit:
    """Adapt the model to each image, and estimate it again from what that shows."""
    prior, k = np.array(model.centers), len(model.centers)
    adapted = [adapt(image.points, image.weights, model) for image in images]
    # Every pair of an image and a class is one group.
    groups = np.concatenate([each.labels + k * number for number, each in enumerate(adapted)])
    rgb, points, weights = (np.concatenate(column) for column in zip(*images, strict=True))
    all_means, all_shares = np.zeros((len(images) * k, 6)), np.zeros(len(images) * k)
    found = group_means(np.hstack([points, rgb]), weights, groups)
    all_means[: len(found[1])], all_shares[: len(found[1])] = found
    errors = np.bincount(groups % k, weights * ((points - all_means[groups, :3]) ** 2).sum(axis=1), k)

    means, shares = all_means.reshape(-1, k, 6), all_shares.reshape(-1, k, 1)
    says = shares / (shares + 0.01)
    heard = np.maximum(says.sum(axis=0), 1e-12)
    expected = np.array([each.expected for each in adapted])
    residuals = means[..., :3] - expected
    centers = prior + (says * residuals).sum(axis=0) / heard + (expected - prior).mean(axis=0)
    # A class that only one dark image has can grow with the mean light in every round.
    centers = centers.clip(-FARTHEST, FARTHEST)
    gains = np.array([each.light for each in adapted]) @ np.array(model.light).T
    light = np.cov(gains.T, bias=True) + LEAST_LIGHT[model.space]
    drift = (says * residuals**2).sum() / says.sum() / 3 + NOTICEABLE[model.space] ** 2
    spreads = np.sqrt(errors / np.maximum(shares.sum(axis=0)[:, 0], 1e-12))

    nearest = squared_distances(whole.points, centers).argmin(axis=0)
    colors = np.where(says.any(axis=0), (says * means[..., 3:]).sum(axis=0) / heard, whole.rgb[nearest])
    moves = residuals**2 + _LIGHT_PRICE * (expected - prior) ** 2
    order = np.lexsort(centers.round(4).T[::-1])
    return Fit(
        Model(
            model.space,
            rows(centers[order]),
            tuple(spreads[order].round(4).tolist()),
            rows(np.linalg.cholesky(light)),
            round(float(drift) ** 0.5, 4),
            model.classes,
        ),
        colors[order],
        error=errors.sum() / len(images),
        cost=(errors.sum() + (shares * moves).sum()) / len(images),
    )
