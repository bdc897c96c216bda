"""The images in a source: their names, their channels, and their pixels, projected or sampled."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.settings import RunSettings
from ifsce.storage.inputs.sources import Plane, Scene, Source, Window

Values = tuple[NDArray[Any], NDArray[np.bool_] | None]
"""(rows, columns, channels), and which (rows, columns) count, or None if all do."""

# A mosaic has about so many patches. They are many, so as to meet a rare class, and large enough to show
# which colours lie side by side.
_PATCHES, _PATCH_SIDE = 576, 96


def planes_of(source: Source, projected: bool) -> Iterator[tuple[str, list[Any] | None]]:
    """Each image's end of a path, such as `/s1/t03z12`, and its `Item.plane`."""
    for number, scene in enumerate(source.scenes):
        depths = 1 if projected else scene.depths
        for t, z in np.ndindex(scene.times, depths):
            parts = (
                _numbered("s", number + 1, len(source.scenes) + 1, 1) * (len(source.scenes) > 1),
                (
                    _numbered("t", t, scene.times, 2) * (scene.times > 1)
                    + _numbered("z", z, depths, 2) * (depths > 1)
                ),
            )
            end = "".join(f"/{part}" for part in parts if part)
            yield end, [number, t, z if depths == scene.depths else None] if end or scene.depths > 1 else None


def _numbered(letter: str, number: int, stop: int, digits: int) -> str:
    return f"{letter}{number:0{max(digits, len(str(stop - 1)))}}"


def chosen_channels(scene: Scene, wanted: Sequence[int | str] | None) -> list[int]:
    """From 0. They are wanted by number from 1, or by name in any case."""
    names = [name.strip().casefold() for name in scene.channels]
    chosen = []
    for each in wanted or range(1, len(names) + 1):
        if isinstance(each, int) and each <= len(names):
            chosen.append(each - 1)
        elif names.count(str(each).casefold()) == 1:
            chosen.append(names.index(str(each).casefold()))
        else:
            listed = ", ".join(f"{number} ({name})" for number, name in enumerate(scene.channels[:16], 1))
            fault = "several channels named" if str(each).casefold() in names else "no channel"
            raise ImageError(f"The image has {fault} {each}; its channels are {listed}.")
    return chosen


def plane_values(
    source: Source, plane: list[Any] | None, settings: RunSettings, channels: list[int], window: Window | None
) -> Values:
    """A projection reads one slice at a time. Its pixels count where they do in every slice."""
    scene, t, z = plane or (0, 0, 0)

    def read(depth: int) -> Values:
        values, valid = source.read(Plane(scene, t, depth), settings.level, window)
        return values if channels == list(range(values.shape[2])) else values.take(channels, axis=2), valid

    if z is not None:
        return read(z)
    first, keep = read(0)
    depths, is_mean = source.scenes[scene].depths, settings.planes == "mean"
    total = first.astype(float if is_mean else first.dtype)
    for values, valid in map(read, range(1, depths)):
        (np.add if is_mean else np.maximum)(total, values, out=total)
        keep = valid if keep is None else keep if valid is None else keep & valid
    if is_mean:
        total /= depths
    return (total if first.dtype.kind == "f" else total.round()).astype(first.dtype, copy=False), keep


def mosaic(size: tuple[int, int], read: Callable[[Window], Values]) -> Values:
    """Patches of a huge image, side by side, to which its classes are fitted.

    There is one from each cell of an even grid. Its place in the cell varies, or else the rows of a crop
    could fall in with the grid. All of that depends on the image's size alone.
    """
    sides = np.minimum(size, _PATCH_SIDE)
    down = int(np.clip(round(math.sqrt(_PATCHES * size[0] / size[1])), 1, size[0] // sides[0]))
    cells = np.array([down, np.clip(_PATCHES // down, 1, size[1] // sides[1])])
    values, keep = np.empty(0), np.ones(cells * sides, bool)
    for number, cell in enumerate(np.ndindex(*cells)):
        start, stop = (np.array(size) * (np.array(cell) + end) // cells for end in (0, 1))
        # Multiples of two irrational numbers spread evenly, and never repeat.
        corner = start + (
            (stop - start - sides + 1) * (number * np.array([0.7548777, 0.5698403]) % 1)
        ).astype(int)
        patch, valid = read(Window(*corner.tolist(), *sides.tolist()))
        if not number:
            values = np.empty((*keep.shape, patch.shape[2]), patch.dtype)
        place = Window(*(sides * cell).tolist(), *sides.tolist()).slices
        values[place], keep[place] = patch, True if valid is None else valid
    return values, None if keep.all() else keep
