"""The images in a source: their names, their channels, and their pixels."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.settings import RunSettings
from ifsce.storage.inputs.sources import Plane, Scene, Source, Window

Values = tuple[NDArray[Any], NDArray[np.bool_] | None]
"""(rows, columns, channels), and which (rows, columns) count, or None if all do."""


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
