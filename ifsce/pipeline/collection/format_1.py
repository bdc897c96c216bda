"""Reading the first format of `palette.json`, in which a class was one or two centres."""

from typing import Any

import numpy as np

from ifsce.pipeline.collection.fields import as_given, fields, list_of
from ifsce.pipeline.collection.kinds.table import Table
from ifsce.pipeline.collection.swatches import FARTHEST, Swatches
from ifsce.settings import MOST_SHARED_CLASSES, values

_POINT = list_of(values.number(-FARTHEST, FARTHEST), 3, 3)
_DISTANCE = values.number(0, FARTHEST)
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
    listed, space, _, drift, reach, *_ = fields(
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
    return kept | {"classes": entries, "light": "fixed", "model": table.content()}


def _centers(entry: Any, number: int) -> tuple[tuple[float, ...], ...]:
    others = dict.fromkeys(("name", "color", "spreads", "ignore", "note"), as_given)
    parsers = {"centers": list_of(_POINT, 1, 2)} | others
    centers: tuple[tuple[float, ...], ...] = fields(entry, parsers, f"class {number}", others)[0]
    return centers
