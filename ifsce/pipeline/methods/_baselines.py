"""The stages from which INJW and the baselines are composed. All start from the default's histogram."""

from collections.abc import Callable, Sequence
from typing import Any

from ifsce.pipeline.baselines.fits import interval_fits
from ifsce.pipeline.baselines.gaussian import gaussian_blocks
from ifsce.pipeline.baselines.partitions import consensus
from ifsce.pipeline.baselines.pixels import fit_pixels, pixel_classes
from ifsce.pipeline.baselines.points import points
from ifsce.pipeline.methods._shared import checked_k
from ifsce.pipeline.methods.ifsce import histogram_stage
from ifsce.pipeline.stages import Method, Stage
from ifsce.settings import Settings


def space_of(settings: Settings) -> str:
    """As in the papers, RGB unless another is given."""
    return settings.space or "rgb"


def points_stage(settings: Settings, *, any_k: bool = False) -> Stage:
    """With `any_k`, the method settles k itself, so one record serves every k."""
    k = checked_k(settings)
    if any_k:
        # Bins are the exception: they must have room for k.
        k = (k or settings.max_k) if settings.threshold else 1
    options = {
        "k": k,
        "max_k": None if k else settings.max_k,
        "seed": None if k else settings.seed,
        "space": space_of(settings),
        "binned": settings.threshold is not None,
    }
    return Stage("points", points, (histogram_stage(settings),), options)


def interval_stage(settings: Settings) -> Stage:
    options = {"fuzzifiers": settings.fuzzifiers, "best_pairs": settings.best_pairs, "seed": settings.seed}
    return Stage("memberships", interval_fits, (points_stage(settings),), options)


def gaussian_stage(settings: Settings, scales: Sequence[float]) -> Stage:
    """Sampled blocks, for each of these multiples of sigma."""
    options = {"sigma": settings.sigma, "landmarks": settings.landmarks, "seed": settings.seed}
    return Stage("nystrom", gaussian_blocks, (points_stage(settings),), options | {"scales": scales})


def on_pixels(settings: Settings, *, m: float) -> Method:
    """c-means with the fuzzifier m, on the pixels."""
    options = {"m": m, "space": space_of(settings), "seed": settings.seed}
    points = points_stage(settings)
    (picture,) = points.parents[0].parents
    fit = Stage("memberships", fit_pixels, (picture, points), options)
    return Method(units=fit, final=Stage("classes", pixel_classes, (fit,), {}))


def on_points(settings: Settings, divide: Callable[..., Any], source: Stage, **options: Any) -> Method:
    """The consensus of the partitions that `divide` makes from `source`: the points, or their child."""
    points = source if source.name == "points" else source.parents[0]
    (histogram,) = points.parents
    members = Stage("members", divide, tuple(dict.fromkeys([histogram, points, source])), options)
    final = Stage("classes", consensus, (histogram, points, members), {"seed": settings.seed})
    return Method(units=histogram, final=final)
