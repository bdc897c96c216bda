"""An image or its labels as zarr arrays of falling size, made chunk by chunk in little memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ifsce.storage.outputs.exports._collection import windows_of
from ifsce.storage.outputs.exports._tree import Bundle
from ifsce.storage.store.zarr_files import array_file, chunk_file

SIDE = 1024  # of a chunk, and the most of the smallest level


class Pyramid:
    """Of (channels, rows, columns) values, halved by means; or of (rows, columns) labels, by the nearest."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._leading, self._dtype = shape[:-2], dtype
        self._axes = ["c", "y", "x"][-len(shape) :]
        self._levels = [(shape[-2], shape[-1])]
        while max(last := self._levels[-1]) > SIDE:
            self._levels.append((-(-last[0] // 2), -(-last[1] // 2)))
        self._begun: dict[tuple[int, int, int], tuple[NDArray[Any], int]] = {}  # and the pixels they lack

    def add(self, top: int, left: int, values: NDArray[Any]) -> Iterator[tuple[str, bytes]]:
        """The files that a part completes. It starts on a chunk's corner, and ends on one or at the edge."""
        for part in windows_of((values.shape[-2], values.shape[-1]), SIDE, SIDE):
            row, column = (top + part.top) // SIDE, (left + part.left) // SIDE
            yield from self._chunk(0, row, column, values[(..., *part.slices)])

    def _chunk(self, level: int, row: int, column: int, values: NDArray[Any]) -> Iterator[tuple[str, bytes]]:
        # A chunk on the edge is stored whole too.
        lacking = [(0, a - b) for a, b in zip(self._chunk_shape(level), values.shape[-2:], strict=True)]
        for index in np.ndindex(self._leading):
            whole = np.pad(values[index], lacking) if np.any(lacking) else values[index]
            yield ".".join(map(str, [f"{level}/c", *index, row, column])), chunk_file(whole)
        if level + 1 == len(self._levels):
            return
        half = halved(values) if self._leading else values[::2, ::2]
        key, (rows, columns) = (level + 1, row // 2, column // 2), self._levels[level + 1]
        size = min(SIDE, rows - key[1] * SIDE), min(SIDE, columns - key[2] * SIDE)
        above, missing = self._begun.pop(key, None) or (
            np.empty(self._leading + size, self._dtype),
            size[0] * size[1],
        )
        y, x = row % 2 * SIDE // 2, column % 2 * SIDE // 2
        above[..., y : y + half.shape[-2], x : x + half.shape[-1]] = half
        if missing := missing - half.shape[-2] * half.shape[-1]:
            self._begun[key] = above, missing
        else:
            yield from self._chunk(*key, above)

    def _chunk_shape(self, level: int) -> tuple[int, ...]:
        return tuple(min(side, SIDE) for side in self._levels[level])

    def arrays(self) -> Bundle:
        """Their descriptions, which are written last, since a missing chunk is read as zeros."""
        return {
            f"{level}/zarr.json": array_file(
                np.broadcast_to(self._dtype.type(0), self._leading + shape),
                (1,) * len(self._leading) + self._chunk_shape(level),
                dimension_names=self._axes,
            )
            for level, shape in enumerate(self._levels)
        }

    def multiscale(self, name: str, pixel_size: tuple[float, float] | None) -> dict[str, Any]:
        """Its entry in `multiscales`. The pixel's size is in metres."""
        kind, leading = "mean" if self._leading else "nearest", len(self._leading)
        size, unit = [1.0, 1.0], {}
        if pixel_size:
            size, unit = [float(f"{side * 1e6:.12g}") for side in pixel_size], {"unit": "micrometer"}
        datasets = []
        for level in range(len(self._levels)):
            # Coordinates are those of pixels' centres, and a mean lies between the pixels that it is of.
            scale, shift = 2**level, (2**level - 1) / 2 * leading
            transformations = [
                {"type": "scale", "scale": [1.0] * leading + [scale * side for side in size]},
                {"type": "translation", "translation": [0.0] * leading + [shift * side for side in size]},
            ]
            datasets.append({"path": str(level), "coordinateTransformations": transformations})
        axes = [{"name": "c", "type": "channel"}] * leading + [
            {"name": a, "type": "space"} | unit for a in "yx"
        ]
        about = {"description": f"Each level halves the last, by the {kind} of 2 x 2 pixels"}
        return {"name": name, "axes": axes, "datasets": datasets, "type": kind, "metadata": about}


def halved(planes: NDArray[Any]) -> NDArray[Any]:
    """The means of 2 x 2 pixels, rounded for whole numbers. An odd last row or column counts twice."""
    _, rows, columns = planes.shape
    if rows % 2 or columns % 2:
        planes = np.pad(planes, [(0, 0), (0, rows % 2), (0, columns % 2)], "edge")
    kind, is_narrow = planes.dtype.kind, planes.dtype.kind != "f" and planes.itemsize < 8
    pairs = np.add(
        planes[:, ::2], planes[:, 1::2], dtype=f"{kind}{2 * planes.itemsize}" if is_narrow else float
    )
    sums = pairs[..., ::2] + pairs[..., 1::2]
    return np.asarray((sums + 2) >> 2 if is_narrow else sums / 4).astype(planes.dtype)
