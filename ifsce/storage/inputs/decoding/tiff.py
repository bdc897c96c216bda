"""TIFF, through tifffile: which directory is the picture, and what its samples mean."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from ifsce.errors import ImageError
from ifsce.storage.inputs.decoding.orientation import ORIENTATION_TAG
from ifsce.storage.inputs.decoding.raster import (
    CHANNELS,
    Header,
    Pixels,
    Raster,
    Space,
    cut_short,
    unreadable,
)
from ifsce.storage.inputs.decoding.ycbcr import from_ycbcr

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

# Values of the PhotometricInterpretation, ExtraSamples and Compression tags.
_PALETTE, _YCBCR, _CIELAB, _SENSOR = 3, 6, 8, (32803, 34892)
_SPACES: dict[int, Space] = {
    0: "inverted grey",
    1: "grey",
    2: "rgb",
    _PALETTE: "grey",
    5: "cmyk",
    _YCBCR: "rgb",
    _CIELAB: "lab",
    9: "lab",
}
_NOT_ALPHA, _PREMULTIPLIED = 0, 1
_JPEG = (6, 7, 33007, 34892)

_READ_BUFFER = 2**24
_ROUNDING = 1e-3  # how far arithmetic may have pushed floats outside 0..1


def read_header(data: bytes) -> Header:
    rows, columns, deep = inspect(BytesIO(data))
    return Header(rows, columns, lambda: _load(data), deep)


def inspect(stream: BinaryIO) -> tuple[int, int, bool]:
    """The `rows`, `columns` and `deep` of a header. This reads no pixels, and closes the stream."""
    with _opened(stream) as file:
        page, _ = _picture(file)
        _layout(page)
        return page.imagelength, page.imagewidth, page.bitspersample != 8


def _load(data: bytes) -> Raster:
    with _opened(BytesIO(data)) as file:
        return _raster(*_picture(file), len(data))


@contextmanager
def _opened(stream: BinaryIO) -> Iterator["TiffFile"]:
    """tifffile's objects form cycles, which would keep the file's bytes alive if the stream stayed open."""
    from tifffile import TiffFile

    stream.seek(0)
    # The flags stop tifffile from indexing every page of these stacks as it opens them.
    with stream, TiffFile(stream, is_lsm=False, is_ndpi=False, is_scanimage=False) as file:
        yield file


def _picture(file: "TiffFile") -> tuple["TiffPage", "TiffPage | None"]:
    """The one full-size page, and its transparency mask if it has one."""
    picture = mask = None
    for entry in file.pages:
        page = entry.aspage()
        if _is_raw(page):
            raise unreadable("a camera raw image")
        if page.is_reduced:
            continue
        if page.is_mask:
            mask = page
        elif picture is None and not _is_stack(file, page):
            picture = page
        else:
            kind = "ImageJ TIFF" if file.is_imagej else "OME-TIFF" if file.is_ome else "TIFF"
            raise ImageError(
                f"The {kind} file holds several pages (slices, frames or separate channels); "
                "save each picture as its own grey or RGB file."
            )
    # tifffile stops without an error at a link to a page that is not there.
    if not file.pages or (link := file.pages.next_page_offset) is None:
        raise cut_short("TIFF")
    handle = file.filehandle
    handle.seek(link)
    if struct.unpack(file.tiff.offsetformat, handle.read(file.tiff.offsetsize))[0] >= handle.size:
        raise cut_short("TIFF")
    if picture is None:
        raise unreadable("a camera raw image or another TIFF that shows only a preview")
    return picture, mask


def _is_raw(page: "TiffPage") -> bool:
    """Raw files lead with a preview, and keep the sensor's data in a directory below it."""
    below = page.pages if page.subifds else None
    return page.is_dng or any(part.aspage().photometric in _SENSOR for part in (page, *(below or ())))


def _is_stack(file: "TiffFile", page: "TiffPage") -> bool:
    """Large stacks are written with a single directory, and only their description says so."""
    if page.is_imagej and (file.imagej_metadata or {}).get("images", 1) > 1:
        return True
    return page.imagedepth > 1 or (page.is_shaped and '"truncated": true' in page.description)


def _layout(page: "TiffPage") -> tuple[Space, int]:
    """The colour space, and how many channels to keep."""
    count = page.samplesperpixel
    if count > 4:
        raise ImageError(f"The TIFF file has {count} channels, and more than 4 cannot be read.")
    if page.photometric not in _SPACES:
        raise unreadable(f"a TIFF in the colour model {getattr(page.photometric, 'name', page.photometric)}")
    space = _SPACES[page.photometric]
    if page.photometric == 1 and count >= 3:
        # GDAL and microscopes write plain RGB as grey with further bands.
        space = "rgb"
    has_alpha = count > CHANNELS[space] and page.extrasamples[-1:] != (_NOT_ALPHA,)
    kept = CHANNELS[space] + has_alpha
    # A viewer shows declared colours without their spare band, but among bare bands none is spare.
    if count < kept or (count > kept and page.photometric < 2):
        raise ImageError(f"The TIFF file has {count} channels that are not grey, RGB or CMYK with alpha.")
    return space, kept


def _raster(page: "TiffPage", mask: "TiffPage | None", size: int) -> Raster:
    space, channels = _layout(page)
    samples = _samples(page, size)[..., :channels]
    white = None
    if page.photometric == _PALETTE:
        samples, space = _through_palette(samples, page), "rgb"
    elif space == "lab":
        samples = _icc_lab(samples, signed=page.photometric == _CIELAB)
        white = np.iinfo(samples.dtype).max
    elif samples.dtype.kind in "bu" and samples.itemsize <= 2:
        samples = samples.view(np.uint8) if samples.dtype.kind == "b" else samples
        # tifffile itself widens packed samples of unequal depths, such as RGB565.
        if isinstance(page.bitspersample, int) and page.bitspersample < 16:
            white = 2**page.bitspersample - 1
    else:
        samples, white = _as_uint16(samples)

    if page.photometric == _YCBCR and (page.compression not in _JPEG or page.planarconfig != 1):
        samples = from_ycbcr(samples, page)
    if mask is not None and samples.shape[2] == CHANNELS[space]:
        opaque = white or np.iinfo(samples.dtype).max
        samples = np.dstack([samples, (_samples(mask, size) != 0) * samples.dtype.type(opaque)])
    orientation = int(page.tags.valueof(ORIENTATION_TAG, 1))
    premultiplied = page.extrasamples[-1:] == (_PREMULTIPLIED,)
    return Raster(
        samples, space, page.iccprofile, orientation, white, premultiplied, page.compression in _JPEG
    )


def _samples(page: "TiffPage", size: int) -> Pixels:
    """(rows, columns, channels), whether the file is planar or not."""
    from tifffile import TIFF

    if any(start + count > size for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)):
        raise cut_short("TIFF")
    if page.compression not in TIFF.DECOMPRESSORS:
        raise unreadable(f"a TIFF with the compression {getattr(page.compression, 'name', page.compression)}")
    if page.is_subsampled and page.compression not in _JPEG:
        raise unreadable("a TIFF with subsampled YCbCr outside JPEG")
    planes = page.asarray(squeeze=False, maxworkers=1, buffersize=_READ_BUFFER)[:, 0]
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)


def _through_palette(samples: Pixels, page: "TiffPage") -> Pixels:
    table: Any = page.colormap
    # Entries have 16 bits, though some programs write 8-bit values into them.
    colors = (table >> 8 if table.max() > 255 else table).astype(np.uint8).T
    indices = samples.view(np.uint8) if samples.dtype.kind == "b" else samples
    rgb: Pixels = colors[indices[..., 0]]
    if samples.shape[2] == 1:
        return rgb
    return np.dstack([rgb, (indices[..., 1] * (255 / (2**page.bitspersample - 1))).round().astype(np.uint8)])


def _icc_lab(samples: Pixels, *, signed: bool) -> Pixels:
    if samples.dtype.kind not in "iu" or samples.itemsize > 2:
        raise unreadable(f"a Lab TIFF of {samples.dtype} values")
    samples = samples.view(f"u{samples.itemsize}")
    if signed:
        samples[..., 1:3] ^= 1 << (8 * samples.itemsize - 1)
    if samples.itemsize == 2:
        # TIFF counts a and b in steps of 1/256, and ICC in steps of 1/257.
        chroma = samples[..., 1:3]
        np.minimum(chroma, 0xFF00, out=chroma)
        chroma += chroma >> 8
    return samples


def _as_uint16(samples: Pixels) -> tuple[Pixels, int | None]:
    """Floats, signed and wide integers, and their white. Nothing is stretched to an image's own range."""
    kind = samples.dtype.kind
    if kind not in "iuf":
        raise unreadable(f"a TIFF of {samples.dtype} values")
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite([low, high]).all():
        raise ImageError("The TIFF file holds NaN or infinite values; replace them with numbers.")
    fractions = kind == "f" and low >= -_ROUNDING and high <= 1 + _ROUNDING
    if fractions or (low >= 0 and high <= 65535):
        result = np.empty(samples.shape, np.uint16)
        for row, target in zip(samples, result, strict=True):
            target[...] = np.rint(row.astype(np.float64).clip(0, 1) * 65535) if fractions else row
        if fractions or kind != "f" or np.array_equal(result, samples):
            return result, 65535 if fractions else None
    raise ImageError(
        f"The TIFF file holds {samples.dtype} values from {low:g} to {high:g}, which have no known scale; "
        "save floats from 0 to 1, or whole numbers from 0 to 65535."
    )
