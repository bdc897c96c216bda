"""What each format hands over."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from ifsce.errors import ImageError

Pixels = NDArray[Any]
Space = Literal["grey", "inverted grey", "rgb", "cmyk", "lab", "bands"]
CHANNELS: dict[Space, int] = {"grey": 1, "inverted grey": 1, "rgb": 3, "cmyk": 4, "lab": 3}


class Raster(NamedTuple):
    """Samples as the file holds them, and what they mean.

    `samples` is uint8 or uint16, writable, of shape (rows, columns) or (rows, columns, channels). A channel
    beyond those of `space` is alpha. CMYK counts ink, and Lab has the ICC encoding, with unsigned a and b.
    "bands" are measurements and not colours: any number of channels, of any type, with no alpha.
    """

    samples: Pixels
    space: Space
    profile: bytes | None = None
    orientation: int = 1
    white: int | None = None  # where the file states it; 16 bits alone do not, as they often hold fewer
    premultiplied: bool = False
    lossy: bool = False  # whether compression may have changed the values
    palette: Pixels | None = None  # (n, 3) uint8 colours, of which the first channel holds indices
    valid: Pixels | None = None  # (rows, columns), False where the file has no data
    typical: Pixels | None = None  # for a window: the file's samples that show how many of 16 bits are used
    is_boolean: bool = False  # saved from an array of booleans, in which True is 1 however it is shown


class Header(NamedTuple):
    """The stored size, known before any pixel is decoded, and the call that decodes them."""

    rows: int
    columns: int
    load: Callable[[], Raster]
    is_grey: bool
    dtype: str = "uint8"  # of the sRGB pixels: uint16 for 16 bits, and float32 where a deep white is stated
    orientation: int = 1


def grey_or_rgb(samples: Pixels) -> Space:
    return "grey" if samples.ndim == 2 or samples.shape[2] < 3 else "rgb"


def cut_short(name: str) -> ImageError:
    return ImageError(f"The {name} file is cut short.")


def animated(name: str) -> ImageError:
    return ImageError(f"The {name} file is an animation of several frames; save each frame as its own file.")


def unreadable(kind: str) -> ImageError:
    return ImageError(f"The file is {kind}, which cannot be read; export it as TIFF, PNG or JPEG.")
