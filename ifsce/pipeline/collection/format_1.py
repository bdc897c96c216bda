"""Reading the first format of `palette.json`, in which a class was one or two centres."""

from typing import Any

import numpy as np

from ifsce.pipeline.collection.fields import as_given, fields, list_of
from ifsce.pipeline.collection.kinds.table import Table, from_space
from ifsce.pipeline.collection.lighting import Lighting
from ifsce.pipeline.collection.swatches import FARTHEST, Swatches
from ifsce.pipeline.compiled.arrays import Doubles2
from ifsce.settings import MOST_SHARED_CLASSES, values

_POINT = list_of(values.number(-FARTHEST, FARTHEST), 3, 3)
_DISTANCE = values.number(0, FARTHEST)
# Near grey: a distance in each space as levels, and its gains as those of red, green and blue.
_LEVELS = {"rgb": 1.0, "lab": 2.5}
_GAINS = {"rgb": np.eye(3), "lab": np.array([[4.2, -2.1, -0.7], [-1.3, 2.6, 0.1], [0.1, -0.3, 1.6]])}
_KEPT = "ifsce_palette", "bit_depth", "fit", "note"


def upgraded(content: dict[str, Any]) -> dict[str, Any]:
    """The same classes in the present format. Each centre is a swatch, so a colour goes to the nearest.

    The model's classes are in the order of their least centres, as are the records of a format 1 store.
    """
    parsers: dict[str, values.Parser] = {
        "classes": list_of(as_given, 1, MOST_SHARED_CLASSES),
        "space": values.one_of("rgb", "lab"),
        "light": list_of(_POINT, 3, 3),
        "drift": _DISTANCE,
        "reach": _DISTANCE,
    }
    listed, space, light, drift, reach, *_ = fields(
        content, parsers | dict.fromkeys(_KEPT, as_given), "the file", {"note": None}
    )
    centers = [_centers(entry, number) for number, entry in enumerate(listed, 1)]
    ranked = sorted(centers, key=min)
    points = [point for own in ranked for point in own]
    if len(set(points)) < len(points):
        raise ValueError("two classes have the same center; remove one")
    owners = np.repeat(np.arange(len(ranked)), [len(own) for own in ranked])
    table = Table.of(Swatches(space, np.array(points), np.ones(len(points)), owners, max(drift, 0.01)), reach)
    entries = [
        {key: entry[key] for key in entry if key not in ("centers", "spreads")}
        | {"id": ranked.index(own) + 1}
        for entry, own in zip(listed, centers, strict=True)
    ]
    kept = {key: content[key] for key in _KEPT if key in content}
    lighting = _lighting(from_space(np.array(points), space), np.array(light), reach / 2.5, drift, space)
    follow = {"light": "follow", "falloff": "fixed", "lighting": lighting.content()}
    return kept | follow | {"classes": entries, "model": table.content()}


def _lighting(means: Doubles2, gains: Doubles2, spread: float, drift: float, space: str) -> Lighting:
    """About the freedom that these gains and the drift gave. `gains` is a square root of their covariance."""
    lights, shares = np.vstack([128 * _GAINS[space] @ gains] * 2), np.full(len(means), 1 / len(means))
    covariances = np.tile((_LEVELS[space] * spread) ** 2 * np.eye(3), (len(means), 1, 1))
    return Lighting.of(
        shares, means, covariances, lights @ lights.T + (_LEVELS[space] * drift) ** 2 * np.eye(6)
    )


def _centers(entry: Any, number: int) -> tuple[tuple[float, ...], ...]:
    others = dict.fromkeys(("name", "color", "spreads", "ignore", "note"), as_given)
    parsers = {"centers": list_of(_POINT, 1, 2)} | others
    centers: tuple[tuple[float, ...], ...] = fields(entry, parsers, f"class {number}", others)[0]
    return centers
