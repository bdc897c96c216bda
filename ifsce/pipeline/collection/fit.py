"""Fitting a palette: the images, each segmented alone, are an ensemble that votes on one table of colours."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ifsce.pipeline.classes import LUMA
from ifsce.pipeline.clustering.kmeans import group_means
from ifsce.pipeline.collection.consensus import Ballot, Consensus, balanced
from ifsce.pipeline.collection.empty_frames import emptiness
from ifsce.pipeline.collection.fit_lighting import fit_lighting
from ifsce.pipeline.collection.kinds.table import Table
from ifsce.pipeline.collection.lighting import Lighting, corrected
from ifsce.pipeline.collection.members import Colors, Member, drawn, pooled
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.collection.swatches import FARTHEST, summarised
from ifsce.pipeline.compiled.arrays import Bytes2
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.scale import Scale
from ifsce.pipeline.result import Result
from ifsce.settings import Settings

# Following the light must end this much confusion, and more for each share of the parts that it regroups:
# images that hold different classes can pass for the same classes under different lights.
_CLEAR, _REGROUPING = 0.004, 0.08
_REACH = {"lab": 8.0, "rgb": 20.0}  # beyond the swatches' width
_BLUR = 3.0  # which averages the members' borders, and reaches to the next image's colours
_SAMPLED, _FINE_BOXES = 2**16, 512


class _Trial(NamedTuple):
    rgb: Bytes2
    ballot: Ballot
    consensus: Consensus
    lighting: Lighting


def usable(members: Sequence[Member]) -> list[Member]:
    """Those that are not black, burnt out or blank, going by the classes of the better lit."""
    lit = [each for each in members if not each.tones.is_blank] or members
    means = [group_means(each.plain.rgb.astype(float), each.weights, each.labels)[0] for each in lit]
    darkest = np.quantile([each.max(axis=1).min() for each in means], 0.75)
    brightest = np.quantile([each.max() for each in means], 0.75)
    return [each for each in members if not emptiness(each.tones, darkest, brightest)]


def fit(members: Sequence[Member], settings: Settings, **others: Any) -> Palette:
    """The classes from dark to light. `others` are further fields of the palette."""
    space, seed = settings.space or "lab", settings.seed
    k = settings.k or min(int(np.median([each.k for each in members])), settings.max_k)
    is_uneven = np.mean([each.has_falloff for each in members]) >= 0.5
    falloff = settings.light or ("follow" if is_uneven else "auto")

    def grown(trial: _Trial) -> _Trial:
        most = settings.k or settings.max_k
        return trial._replace(consensus=trial.ballot.grown(trial.consensus, most, seed))

    trial, follows = grown(_as_lit(members, k, space, seed)), False
    if settings.light == "follow" or (settings.light is None and trial.consensus.confusion > _CLEAR):
        colors = [each.even if falloff == "follow" or each.has_falloff else each.plain for each in members]
        followed = _followed(members, colors, k, space, seed)
        if follows := settings.light == "follow" or _is_clearly_better(followed.consensus, trial.consensus):
            trial = grown(followed)

    labels, weights = balanced(pooled(members), trial.consensus)
    shown = group_means(np.concatenate([each.shown for each in members]).astype(float), weights, labels)[0]
    order = np.argsort(shown.round() @ LUMA, kind="stable")
    swatches = summarised(space, trial.rgb, weights, order.argsort()[labels], blur=_BLUR)
    return Palette.for_model(
        Table.of(swatches, _REACH[space] + swatches.width),
        shown[order].round(),
        light="follow" if follows else "fixed",
        falloff=falloff if follows else "fixed",
        lighting=trial.lighting,
        **others,
    )


def _is_clearly_better(followed: Consensus, fixed: Consensus) -> bool:
    shared = np.zeros((fixed.matches.max() + 1, followed.matches.max() + 1))
    np.add.at(shared, (fixed.matches, followed.matches), 1)
    regrouped = 1 - shared.max(axis=1).sum() / shared.sum()
    return bool(fixed.confusion - followed.confusion > _CLEAR + _REGROUPING * regrouped)


def _as_lit(members: Sequence[Member], k: int, space: str, seed: int) -> _Trial:
    pool, rgb = pooled(members), np.concatenate([each.plain.rgb for each in members])
    found = (ballot := Ballot(rgb, pool, space)).consensus(k, seed)
    return _Trial(rgb, ballot, found, fit_lighting(rgb, pool, found.matches))


def _followed(members: Sequence[Member], colors: Sequence[Colors], k: int, space: str, seed: int) -> _Trial:
    """Each image's light is found as it will be under the palette, with no help from its own classes.

    The first matching is made with all the images moved to one mean colour.
    """
    pool, taken = pooled(members), np.concatenate([each.rgb for each in colors])
    scattered = np.array([each.scattered for each in colors])
    lights = np.pad(scattered.mean(axis=1) - scattered.mean(axis=(0, 1)), [(0, 0), (0, 3)])
    for turn in range(3):
        rgb = np.concatenate([corrected(each.rgb, light) for each, light in zip(colors, lights, strict=True)])
        found = (ballot := Ballot(rgb, pool, space)).consensus(k, seed)
        if turn < 2:
            lighting = fit_lighting(taken, pool, found.matches)
            lights = lighting.lights_of(scattered)
    return _Trial(rgb, ballot, found, lighting)


def palette_from(picture: Picture, result: Result, scale: Scale | None = None) -> Palette:
    """A table that extends a result, of at least one class, to all colours, and calls none unexplained."""
    places, labels, weights = drawn(result.labels, _SAMPLED)
    swatches = summarised(
        "lab", picture.rgb.reshape(-1, 3)[places], weights, labels, blur=1, most=_FINE_BOXES
    )
    colors = result.colors[result.pixels > 0]
    return Palette.for_model(Table.of(swatches, FARTHEST), colors, scale=scale or picture.scale)
