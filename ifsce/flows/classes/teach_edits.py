"""What the user did to a class in `palette.json` outlasts new strokes, and changes to `classes.txt`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.pipeline.collection.palette import Entry, Palette, first_name
from ifsce.settings import MOST_SHARED_CLASSES
from ifsce.storage.inputs.examples import earlier_labels
from ifsce.storage.store.checksums import digest

# In `Palette.fit`: the digest of what it was taught with, and the marks of the lines of `classes.txt`.
STROKES, NAMED = "strokes", "names"
FIRST_NAMES = frozenset(
    map(first_name, range(1, 2 * MOST_SHARED_CLASSES + 2))
)  # which say nothing of a class


def is_taught(palette: Palette) -> bool:
    return STROKES in dict(palette.fit)


def mark_of(name: str) -> str:
    return digest(ascii(name).encode())[:8]


def with_edits(
    entries: Sequence[Entry], keys: Sequence[str], old: Palette, overlap: NDArray[Any]
) -> list[Entry]:
    """New entries, each with the edits of the old class that it continues.

    `keys` are the names by which they may be known, or empty. `overlap` is as for `earlier_labels`.
    """
    known, then = _classes_of(old)
    now = [key and mark_of(key) for key in keys]
    # A line may also have been given the name that the palette has for its class.
    called = [mark_of(entry.name) for entry in known]
    marks = [line if line in now or name in then else name for line, name in zip(then, called, strict=True)]
    heirs = {}
    for entry, label in zip(entries, earlier_labels(marks, now, overlap), strict=True):
        if label:
            name = known[label - 1].name if then[label - 1] == mark_of(entry.name) else entry.name
            heirs[entry] = known[label - 1]._replace(name=name, id=entry.id)
    taken = {entry.color for entry in heirs.values()}
    spare = (entry.color for entry in heirs if entry.color not in taken)
    return [
        heirs.get(entry)
        or (entry._replace(color=next(spare, entry.color)) if entry.color in taken else entry)
        for entry in entries
    ]


def in_place(old: Palette, k: int) -> NDArray[Any]:
    """The overlap if no class has moved, which is unlikely once one has gone."""
    count = len(_classes_of(old)[0])
    return np.eye(count, k) * (k >= count)


def _classes_of(palette: Palette) -> tuple[list[Entry], list[str]]:
    """With their marks. Those that no strokes have taught go by their names, and so are merged."""
    if not is_taught(palette):
        merged = [
            Entry(name, color, label, label in palette.ignored)
            for label, (name, color) in enumerate(zip(palette.names, palette.colors, strict=True), 1)
        ]
        return merged, list(map(mark_of, palette.names))
    entries = sorted(palette.entries, key=lambda entry: entry.id)
    lines = dict(palette.fit).get(NAMED, "").split()
    return entries, lines if len(lines) == len(entries) else [mark_of(first_name(e.id)) for e in entries]
