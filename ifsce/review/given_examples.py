"""Bringing what has changed in a run's `--examples` folder into the brush's copy of it."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.flows.classes.teach_edits import FIRST_NAMES
from ifsce.review.examples import Examples
from ifsce.review.snapshot import Snapshot
from ifsce.review.strokes import Corner, Marks, Strokes
from ifsce.storage.inputs.examples import earlier_labels


def followed(own: Examples, then: Examples, now: Examples) -> Examples:
    """`then` and `now` are the given folder. Its changes count wherever the brush has left a pixel alone.

    A class that the copy lacks is added once it has a new stroke.
    """
    earlier = earlier_labels(then.names, now.names, _overlap(then, now))
    old_links = np.array([0, *own.links])
    links = [0, *old_links[earlier].tolist()]
    names = ["" if name in FIRST_NAMES else name for name in now.names]
    if not then.names:  # the two folders have no common past
        links[1:] = earlier_labels(own.names, names, _overlap(own, now))
    for label, (name, old) in enumerate(zip(names, earlier, strict=True), 1):
        if not links[label]:
            links[label] = own.label_of(name)
        elif name and old and not own.label_of(name) and own.names[links[label] - 1] == then.names[old - 1]:
            own = own.renamed(links[label], name)
    # The label that each class had, or one that none had.
    former = np.array([0, *(old or -1 for old in earlier)])
    for row, corner, new, (was, mine) in _tiles(now, then, own):
        is_taken = (former[new] != was) & (mine == old_links[was])
        for label in np.unique(new[is_taken]).tolist():
            if label and not links[label]:
                own = own.added(names[label - 1])
                links[label] = len(own.names)
            where = Strokes(now.strokes[row].shape, {corner: (is_taken & (new == label)).view(np.uint8)})
            own = own.painted(row, where, links[label])
    return replace(own, links=tuple(links[1:]))


def _tiles(lead: Examples, *others: Examples) -> Iterator[tuple[int, Corner, Marks, list[Marks]]]:
    """Each one's marks, in the images that `lead` has a file for."""
    for row, strokes in lead.strokes.items():
        tiles = [each.strokes.get(row, Strokes(strokes.shape)).tiles for each in others]
        for corner in sorted(set(strokes.tiles).union(*tiles)):
            blank = np.zeros(strokes.patch(corner).shape, np.uint8)
            yield row, corner, strokes.tiles.get(corner, blank), [each.get(corner, blank) for each in tiles]


def _overlap(then: Examples, now: Examples) -> NDArray[Any]:
    """(classes then, classes now): the pixels that both have marked."""
    counts = np.zeros((len(then.names), len(now.names)))
    for _, _, new, (was,) in _tiles(now, then):
        both = (new > 0) & (was > 0)
        np.add.at(counts, (was[both] - 1, new[both] - 1), 1)
    return counts


def content_of(given: Examples, run: Snapshot) -> dict[str, Any]:
    """For JSON. Images go by their paths, since another run has other rows."""
    images = {
        run.items[row].path: [
            list(strokes.shape),
            [
                [*at, b64encode(zlib.compress(marks.tobytes())).decode()]
                for at, marks in strokes.tiles.items()
            ],
        ]
        for row, strokes in given.strokes.items()
    }
    return {"names": list(given.names), "images": images}


def examples_of(content: dict[str, Any], run: Snapshot) -> Examples:
    found = {}
    for row, item in enumerate(run.items):
        shape, tiles = content["images"].get(item.path, ((), []))
        if tuple(shape) == (blank := Strokes(run.shape(row))).shape:
            flat = {(y, x): np.frombuffer(zlib.decompress(b64decode(text)), np.uint8) for y, x, text in tiles}
            found[row] = replace(blank, tiles={at: flat[at].reshape(blank.patch(at).shape) for at in flat})
    return Examples(tuple(content["names"]), found)
