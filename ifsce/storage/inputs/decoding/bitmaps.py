"""GIF, BMP and Netpbm, through Pillow.

Its format classes are used directly, since `Image.open` would apply Pillow's pixel limit in place of ours.
"""

from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np

from ifsce.storage.inputs.decoding.raster import Header, Raster, animated, cut_short, grey_or_rgb

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile


def read_gif_header(data: bytes) -> Header:
    from PIL.GifImagePlugin import GifImageFile

    class Still(GifImageFile):
        # Pillow applies its limit when it prepares to dispose of a frame, which a still never needs.
        disposal_method = property(lambda self: 0, lambda self, method: None)

    image = Still(BytesIO(data))
    if image.is_animated:
        raise animated("GIF")
    return _header(image)


def read_bmp_header(data: bytes) -> Header:
    from PIL.BmpImagePlugin import BmpImageFile

    image = BmpImageFile(BytesIO(data))
    return _header(image)


def read_netpbm_header(data: bytes) -> Header:
    from PIL.PpmImagePlugin import PpmImageFile

    image = PpmImageFile(BytesIO(data))
    white = 1 if data[:2] in (b"P1", b"P4") else int(data[: image.tile[0].offset].split()[-1])
    if white < 256:
        return _header(image)
    is_grey, dtype = data[:2] in (b"P2", b"P5"), "uint16" if white == 65535 else "float32"
    return Header(image.height, image.width, lambda: _load_deep(data, image, white), is_grey, dtype)


def _load_deep(data: bytes, image: ImageFile, white: int) -> Raster:
    """Pillow would rescale deep samples, and cut colour ones to 8 bits."""
    start = image.tile[0].offset
    shape = (image.height, image.width, len(image.getbands()))
    count = shape[0] * shape[1] * shape[2]
    if data[:2] in (b"P2", b"P3"):
        values = np.array(data[start:].split()[:count], np.uint16)
    else:
        values = np.frombuffer(data, ">u2", min(count, (len(data) - start) // 2), start).astype(np.uint16)
    if values.size < count:
        raise cut_short("Netpbm")
    samples = values.reshape(shape)
    return Raster(samples, grey_or_rgb(samples), white=None if white == 65535 else white)


def _header(image: ImageFile) -> Header:
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return Header(image.height, image.width, lambda: _load(image, mode), mode == "L")


def _load(image: ImageFile, mode: str) -> Raster:
    samples = np.array(image if image.mode == mode else image.convert(mode))
    return Raster(samples, grey_or_rgb(samples))
