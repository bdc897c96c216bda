"""The catalog as columns, which the page takes in without making an object for each image."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.metrics import NAMES as SCORES
from ifsce.pipeline.pixels.color import from_hex
from ifsce.storage.store.catalog import Catalog, Outcome

# Regions come in hundreds. An image's pictures have them all, and the page itself only the largest.
_MOST_CLASSES = 16
_KEY_DIGITS = 4  # of an id. With its path, they tell an image from its namesake in another collection


def column(values: Sequence[float | None] | NDArray[Any], kind: str) -> str:
    """Little-endian numbers in base64. As a float, None becomes NaN."""
    return b64encode(np.asarray(values, f"<{kind}").tobytes()).decode()


def columns(catalog: Catalog) -> dict[str, Any]:
    """A value in each column for every image that has a result, and a row for each that failed."""
    done = [item for item in catalog.items if item.has_result]
    outcomes = [item.outcome for item in done if item.outcome]
    return {
        "paths": [item.path for item in done],
        "keys": "".join(item.id[:_KEY_DIGITS].ljust(_KEY_DIGITS) for item in done),
        "files": {row: item.file for row, item in enumerate(done) if item.file},
        "tiffs": [row for row, item in enumerate(done) if not item.mask_path.endswith(".png")],
        "width": column([outcome.width for outcome in outcomes], "u4"),
        "height": column([outcome.height for outcome in outcomes], "u4"),
        "flags": {row: outcome.reason for row, outcome in enumerate(outcomes) if outcome.reason},
        "measures": _measures(outcomes),
        "classes": _classes(outcomes, len(catalog.names) or _MOST_CLASSES),
        "failures": [
            (item.path, item.outcome.reason) for item in catalog.items if item.outcome and not item.has_result
        ],
    }


def _measures(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """Those that any image has."""
    found: dict[str, list[Any]] = {
        "confidence": [outcome.confidence for outcome in outcomes],
        "unexplained": [outcome.unexplained for outcome in outcomes],
    }

    def add(names: Sequence[str], figures: Sequence[Mapping[str, float | None]]) -> None:
        if any(figures):
            found.update((name, [each.get(name) for each in figures]) for name in names)

    add(("mxb", "mpbm"), [outcome.validity for outcome in outcomes])
    add(SCORES, [outcome.scores for outcome in outcomes])
    return {
        name: column(values, "f4")
        for name, values in found.items()
        if any(value is not None for value in values)
    }


def _classes(outcomes: Sequence[Outcome], most: int) -> dict[str, Any]:
    """Each image's `most` largest classes, end to end, and the count and area of all of them."""
    counts = np.array([len(outcome.pixels) for outcome in outcomes], np.int64)
    pixels = np.fromiter(chain.from_iterable(outcome.pixels for outcome in outcomes), np.int64)
    colors = from_hex(chain.from_iterable(outcome.colors for outcome in outcomes))
    rows = np.repeat(np.arange(len(outcomes)), counts)
    positions = np.arange(len(pixels)) - (counts.cumsum() - counts)[rows]
    listed = positions < most
    if not listed.all():
        listed[np.lexsort((-pixels, rows))] = positions < most
    classes = {
        "most": most,
        "count": column(counts, "u4"),
        "area": column(np.bincount(rows, pixels, len(outcomes)), "u4"),
        "label": column(positions[listed] + 1, "u2"),
        "pixels": column(pixels[listed], "u4"),
        "color": column(colors[listed], "u1"),
    }
    if any(outcome.bounds for outcome in outcomes):
        pairs = chain.from_iterable(each.bounds or [[np.nan] * 2] * len(each.pixels) for each in outcomes)
        bounds = np.fromiter(chain.from_iterable(pairs), np.float32)
        classes["bounds"] = column(bounds.reshape(-1, 2)[listed], "f4")
    return classes
