"""What the samples of a TIFF's pages mean: colours to convert, or values to keep; and which is alpha."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from tifffile import TiffPage

from ifsce.errors import ImageError
from ifsce.storage.inputs.decoding.orientation import ORIENTATION_TAG
from ifsce.storage.inputs.decoding.raster import CHANNELS, Pixels, Raster, Space, unreadable
from ifsce.storage.inputs.decoding.ycbcr import from_ycbcr
from ifsce.storage.inputs.sources.gdal_tags import has_data, is_false_color
from ifsce.storage.inputs.sources.tiff_windows import JPEG

# Values of the PhotometricInterpretation, ExtraSamples and Compression tags.
_RGB, _PALETTE, _YCBCR, _CIELAB = 2, 3, 6, 8
_SPACES: dict[int, Space] = {
    0: "inverted grey",
    1: "grey",
    _RGB: "rgb",
    _PALETTE: "grey",
    5: "cmyk",
    _YCBCR: "rgb",
    _CIELAB: "lab",
    9: "lab",
}
_PREMULTIPLIED, _STRAIGHT = 1, 2
_APERIO_YCBCR = 33003  # JPEG 2000 that holds YCbCr, whatever the other tags say
_PHOTOSHOP_TAG = 34377
_PLANAR = 2  # a value of the PlanarConfiguration tag

Sampler = Callable[[], Pixels]


class Meaning(NamedTuple):
    """Of a plane's samples: the first `channels` that are not alpha are read."""

    space: Space
    channels: int
    alpha: int | None  # its place among the samples
    is_display: bool  # whether the profile, palette and inversion apply
    white: int | None
    dtype: str  # of the values that are handed over
    is_rgb: bool  # whether the first three channels are declared as colours

    @property
    def is_photo(self) -> bool:
        return self.space != "bands" and self.dtype != "uint16"

    @property
    def kept(self) -> list[int]:
        """The places of the channels, and then that of alpha."""
        channels = [at for at in range(self.channels + 1) if at != self.alpha][: self.channels]
        return channels if self.alpha is None else [*channels, self.alpha]

    def taken(self, samples: Pixels) -> Pixels:
        """Those that are `kept`, with no copy if they are in order."""
        kept = self.kept
        return (
            samples[..., : len(kept)]
            if kept[-1] == len(kept) - 1 == max(kept)
            else samples.take(kept, axis=2)
        )


def meaning_of(page: TiffPage, pages: int, is_display: bool, glimpse: Sampler, typical: Sampler) -> Meaning:
    """A plane has `pages` pages like this one, as its channels. A `glimpse` is cheaper than `typical`."""
    if page.photometric not in _SPACES:
        raise unreadable(f"a TIFF in the colour model {getattr(page.photometric, 'name', page.photometric)}")
    dtype = np.dtype(np.uint8 if page.dtype == bool else page.dtype)
    space, total = _SPACES[page.photometric], page.samplesperpixel
    if total < CHANNELS[space]:
        raise ImageError(f"The TIFF file is damaged: it has too few channels for {space.upper()}.")
    if pages > 1:
        return Meaning("bands", pages * total, None, False, None, dtype.name, False)
    if space == "inverted grey" and not is_display:
        space = "grey"
    alpha = _alpha_of(page, space, is_display, glimpse, typical)
    count, is_rgb = total - (alpha is not None), CHANNELS[space] > 1
    has_palette = page.photometric == _PALETTE and is_display
    # The further bands of a print or a Photoshop file are spot colours and saved selections.
    if count > CHANNELS[space] and (space in ("cmyk", "lab") or has_palette or _PHOTOSHOP_TAG in page.tags):
        count, alpha = CHANNELS[space], alpha if any(page.extrasamples) else None
    if space == "grey" and count == 3:  # GDAL and microscopes write plain RGB as grey with further bands
        space = "rgb"
    if space == "rgb" and is_false_color(page):
        return Meaning("bands", count, alpha, False, None, dtype.name, False)
    if space == "lab":
        if dtype.kind not in "iu" or dtype.itemsize > 2:
            raise unreadable(f"a Lab TIFF of {dtype} values")
        name = "uint8" if dtype.itemsize == 1 else "float32"
        return Meaning(space, count, alpha, True, 256**dtype.itemsize - 1, name, True)
    if count != CHANNELS[space] or dtype.kind != "u" or dtype.itemsize > 2:
        return Meaning("bands", count, alpha, False, None, dtype.name, space == "rgb" and is_rgb)
    # tifffile itself widens packed samples of unequal depths, such as RGB565.
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8 * dtype.itemsize
    name = "uint8" if bits <= 8 or has_palette else "uint16" if bits == 16 else "float32"
    white = 2**bits - 1 if bits < 16 else None
    return Meaning(space, count, alpha, is_display, white, name, has_palette or CHANNELS[space] > 1)


def _alpha_of(
    page: TiffPage, space: Space, is_display: bool, glimpse: Sampler, typical: Sampler
) -> int | None:
    total, flags = page.samplesperpixel, page.extrasamples
    if total == CHANNELS[space]:
        return None
    # GDAL flags the fourth of any four 8-bit bands as alpha, and tifffile that of any four planes.
    is_array = page.planarconfig == _PLANAR and (page.is_shaped or page.is_ome)
    if total == 4 and flags == (_STRAIGHT,) and (page.is_geotiff or is_array):
        return None if all(_is_measured(read()[..., 3]) for read in (glimpse, typical)) else 3
    if any(flags):
        return max(CHANNELS[space], total - len(flags) + [*map(bool, flags)].index(True))
    if not flags and (page.photometric >= _RGB or (total in (2, 4) and is_display)):
        return total - 1
    return 3 if total == 4 and page.dtype == np.uint8 and _is_stencil(typical()[..., 3]) else None


def _is_measured(band: Pixels) -> bool:
    """Where alpha is not 0, most of it has its largest value."""
    shown = band[band > 0]
    return bool(shown.size and (shown == shown.max()).mean() < 0.5)


def _is_stencil(band: Pixels) -> bool:
    """GIS programs often write alpha with no flag. No measurement has just the values 0 and 255."""
    return bool(band.any() and ((band == 0) | (band == 255)).all())


def orientation_of(page: TiffPage) -> int:
    return int(page.tags.valueof(ORIENTATION_TAG, 1))


def raster_of(samples: Pixels, page: TiffPage, meaning: Meaning) -> Raster:
    samples = meaning.taken(samples)
    valid = has_data(samples[..., : meaning.channels], page)
    if meaning.space == "bands" and meaning.alpha is not None:
        # Such alpha has no stated scale, and serves only to mark the pixels that have no data.
        samples, shows = samples[..., :-1], samples[..., -1] > 0
        valid = shows if valid is None else valid & shows
    if meaning.space == "lab":
        samples = _icc_lab(samples, signed=page.photometric == _CIELAB)
    is_decoded_as_rgb = page.compression in JPEG and page.planarconfig == 1
    if (page.photometric == _YCBCR and not is_decoded_as_rgb) or page.compression == _APERIO_YCBCR:
        samples = from_ycbcr(samples, page)
    has_palette = meaning.is_display and page.photometric == _PALETTE
    return Raster(
        samples,
        meaning.space,
        page.iccprofile if meaning.is_display else None,
        orientation_of(page),
        meaning.white,
        _PREMULTIPLIED in page.extrasamples,
        page.compression in JPEG,
        _palette(page) if has_palette else None,
        valid,
        is_boolean=page.is_shaped and page.bitspersample == 1,
    )


def with_mask(raster: Raster, shows: Pixels) -> Raster:
    """A transparency mask, which is a page of its own, becomes alpha where there is room for that."""
    if raster.samples.shape[2] != CHANNELS.get(raster.space):
        return raster._replace(valid=shows if raster.valid is None else raster.valid & shows)
    opaque = raster.samples.dtype.type(raster.white or np.iinfo(raster.samples.dtype).max)
    return raster._replace(samples=np.dstack([raster.samples, shows * opaque]))


def _palette(page: TiffPage) -> Pixels:
    table: Any = page.colormap
    # Entries have 16 bits, though some programs write 8-bit values into them.
    colors: Pixels = (table >> 8 if table.max() > 255 else table).astype(np.uint8).T
    return colors


def _icc_lab(samples: Pixels, *, signed: bool) -> Pixels:
    samples = samples.view(f"u{samples.itemsize}")
    if signed:
        samples[..., 1:3] ^= 1 << (8 * samples.itemsize - 1)
    if samples.itemsize == 2:
        # TIFF counts a and b in steps of 1/256, and ICC in steps of 1/257.
        chroma = samples[..., 1:3]
        np.minimum(chroma, 0xFF00, out=chroma)
        chroma += chroma >> 8
    return samples
