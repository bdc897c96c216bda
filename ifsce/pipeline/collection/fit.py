"""Fitting a palette: the images, each segmented alone, are an ensemble that votes on one table of colours."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ifsce.pipeline.classes import LUMA
from ifsce.pipeline.clustering.kmeans import group_means
from ifsce.pipeline.collection.consensus import Ballot, Consensus, balanced
from ifsce.pipeline.collection.empty_frames import emptiness
from ifsce.pipeline.collection.fit_lighting import fit_lighting, light_changes
from ifsce.pipeline.collection.kinds.table import Table
from ifsce.pipeline.collection.lighting import corrected
from ifsce.pipeline.collection.members import Member, drawn, pooled
from ifsce.pipeline.collection.palette import Palette
from ifsce.pipeline.collection.swatches import FARTHEST, summarised
from ifsce.pipeline.compiled.arrays import Bytes2, Doubles2
from ifsce.pipeline.pixels.picture import Picture
from ifsce.pipeline.pixels.scale import Scale
from ifsce.pipeline.result import Result
from ifsce.settings import Settings

_TOLERATED = 0.03  # a fixed table that confuses less is right under any light that the images have
_REACH = {"lab": 10.0, "rgb": 25.0}  # at least; nearly all of an unseen image lies within half a width
_BLUR = 3.0  # which averages the members' borders, and reaches to the next image's colours
_CURED = 3.0  # times less confusion
_ROUNDS = 2
_SAMPLED, _FINE_BOXES = 2**16, 512


class _Trial(NamedTuple):
    rgb: Bytes2
    """The pool's pixels, as they vote."""
    ballot: Ballot
    consensus: Consensus


def usable(members: Sequence[Member]) -> list[Member]:
    """Those that are not black, burnt out or blank, going by the classes of the better lit."""
    lit = [each for each in members if not each.tones.is_blank] or members
    means = [group_means(each.plain.rgb.astype(float), each.weights, each.labels)[0] for each in lit]
    darkest = np.quantile([each.max(axis=1).min() for each in means], 0.75)
    brightest = np.quantile([each.max() for each in means], 0.75)
    return [each for each in members if not emptiness(each.tones, darkest, brightest)]


def fit(members: Sequence[Member], settings: Settings, **others: Any) -> Palette:
    """The classes from dark to light. `others` are further fields of the palette."""
    space, pool = settings.space or "lab", pooled(members)
    k = settings.k or min(int(np.median([each.k for each in members])), settings.max_k)
    falloff = settings.light or (
        "follow" if np.mean([each.has_falloff for each in members]) >= 0.5 else "fixed"
    )
    colors = [each.even if falloff == "follow" else each.plain for each in members]
    taken, scattered = (
        np.concatenate([each.rgb for each in colors]),
        np.array([each.scattered for each in colors]),
    )

    def under(lights: Doubles2) -> _Trial:
        rgb = np.concatenate([corrected(each.rgb, light) for each, light in zip(colors, lights, strict=True)])
        return _Trial(rgb, ballot := Ballot(rgb, pool, space), ballot.consensus(k, settings.seed))

    trial, lighting = under(np.zeros((len(members), 6))), None
    follows = settings.light == "follow"
    if follows or (settings.light is None and trial.consensus.confusion > _TOLERATED):
        # Before any light is known, the images are moved to one mean colour. Then each one's light is found
        # as it will be under the palette, with no help from its own classes.
        followed = under(np.pad(scattered.mean(axis=1) - scattered.mean(axis=(0, 1)), [(0, 0), (0, 3)]))
        for _ in range(_ROUNDS):
            lighting = fit_lighting(taken, pool, followed.consensus.matches)
            followed = under(lighting.lights_of(scattered))
        # On a black ground, exposure moves only the objects. Then the evidence is that following cures all.
        cures = trial.consensus.confusion > _CURED * max(followed.consensus.confusion, _TOLERATED)
        if follows := follows or cures or light_changes(taken, pool, followed.consensus.matches):
            trial = followed

    found = trial.ballot.grown(trial.consensus, settings.k or settings.max_k, settings.seed)
    labels, weights = balanced(pool, found)
    shown = group_means(np.concatenate([each.shown for each in members]).astype(float), weights, labels)[0]
    order = np.argsort(shown.round() @ LUMA, kind="stable")
    swatches = summarised(space, trial.rgb, weights, order.argsort()[labels], blur=_BLUR)
    if not follows:  # a fixed palette has one too, in case the light is to be followed later
        lighting = fit_lighting(taken, pool, found.matches) if falloff == "fixed" else None
    return Palette.for_model(
        Table.of(swatches, max(_REACH[space], swatches.width)),
        shown[order].round(),
        light="follow" if follows else falloff,
        falloff=falloff,
        lighting=lighting,
        **others,
    )


def palette_from(picture: Picture, result: Result, scale: Scale | None = None) -> Palette:
    """A table that extends a result, of at least one class, to all colours, and calls none unexplained."""
    places, labels, weights = drawn(result.labels, _SAMPLED)
    swatches = summarised(
        "lab", picture.rgb.reshape(-1, 3)[places], weights, labels, blur=1, most=_FINE_BOXES
    )
    colors = result.colors[result.pixels > 0]
    return Palette.for_model(Table.of(swatches, FARTHEST), colors, scale=scale or picture.scale)
