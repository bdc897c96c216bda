"""What a header says about an image, as plain data, and the limits that it is held to."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from ifsce.errors import ImageError
from ifsce.settings import RunSettings

# Each is several times what the largest instruments write.
MAX_WINDOWED_PIXELS = 2**38
MAX_PLANES = 1_000_000  # in one file
MAX_CHANNELS = 2048

GREY, RGB = ("grey",), ("red", "green", "blue")


class Plane(NamedTuple):
    scene: int = 0
    t: int = 0
    z: int = 0


class Window(NamedTuple):
    top: int
    left: int
    rows: int
    columns: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.rows), slice(self.left, self.left + self.columns)


class Georeference(NamedTuple):
    """With `transform` (a, b, c, d, e, f), x = a column + b row + c and y = d column + e row + f.

    Rows and columns count from the top left corner of the first pixel, as in rasterio.
    """

    crs: str  # such as "EPSG:32615"; empty where the file names no code
    transform: tuple[float, ...]
    keys: str = ""  # the file's own GeoTIFF keys as JSON, which define a CRS that has no code too


@dataclass(frozen=True)
class Scene:
    """One field of view: `times` x `depths` planes of the same size."""

    levels: tuple[tuple[int, int], ...]  # the upright rows and columns, from full size down
    channels: tuple[str, ...]  # their names, less alpha; a number from 1 where the file has none
    dtype: str
    times: int = 1
    depths: int = 1
    is_photo: bool = False  # grey or sRGB whose white is known: uint8, or float32 in 0..1
    block: tuple[int, int] | None = None  # the rows and columns that are decoded together, if not all
    pixel_size: tuple[float, float] | None = None  # down and across, in metres
    georeference: Georeference | None = None

    @property
    def rows(self) -> int:
        return self.levels[0][0]

    @property
    def columns(self) -> int:
        return self.levels[0][1]

    @property
    def is_windowed(self) -> bool:
        """Whether a window can be read without decoding the rest."""
        return self.block is not None

    def pixel_size_at(self, level: int) -> tuple[float, float] | None:
        down, across = self._reduction(level)
        return self.pixel_size and (self.pixel_size[0] * down, self.pixel_size[1] * across)

    def georeference_at(self, level: int) -> Georeference | None:
        if self.georeference is None:
            return None
        down, across = self._reduction(level)
        a, b, c, d, e, f = self.georeference.transform
        return self.georeference._replace(transform=(a * across, b * down, c, d * across, e * down, f))

    def _reduction(self, level: int) -> tuple[float, float]:
        return self.rows / self.levels[level][0], self.columns / self.levels[level][1]


def channel_names(count: int, names: Sequence[str | None] = ()) -> tuple[str, ...]:
    check_counts(1, count)
    return tuple(name or str(at + 1) for at, name in zip_longest(range(count), names[:count]))


def check_counts(planes: int, channels: int) -> None:
    for number, limit, noun in (planes, MAX_PLANES, "planes"), (channels, MAX_CHANNELS, "channels"):
        if number > limit:
            raise ImageError(f"The file claims {number:,} {noun}, over the limit of {limit:,}.")


def check_size(rows: int, columns: int, max_pixels: int, *, is_windowed: bool = False) -> None:
    """`max_pixels` guards memory, so it binds a file that is read by window only if it has been lowered."""
    if rows <= 0 or columns <= 0:
        raise ImageError("The file is damaged: its header gives it no pixels.")
    is_free = is_windowed and max_pixels >= RunSettings.max_pixels
    if rows * columns > (limit := MAX_WINDOWED_PIXELS if is_free else max_pixels):
        raise ImageError(
            f"The image has {rows * columns:,} pixels ({columns} x {rows}), over the limit of {limit:,}"
            + ("." if is_free else "; raise max_pixels to read it.")
        )
