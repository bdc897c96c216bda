"""From a file's own samples to sRGB with straight alpha."""

from collections.abc import Callable

import numpy as np

from ifsce.settings.depth import opaque_value, used_bits
from ifsce.storage.inputs.decoding import profiles
from ifsce.storage.inputs.decoding.raster import CHANNELS, Pixels, Raster

_BAND_PIXELS = 2**21


def to_srgb(raster: Raster, channels: int = 3) -> Pixels:
    """C-contiguous (rows, columns, channels) pixels, not yet turned, with alpha after them if any shows.

    `channels` is 3, or 1 for a grey raster. The raster's samples may be overwritten, and plain ones are
    returned without a copy. Deep samples whose white is stated become fractions, so that a dark picture is
    not taken for one of fewer bits.
    """
    raster = with_full_alpha(_without_palette(raster))
    pixels = _converted(raster, channels)
    if raster.white is None or pixels.itemsize == 1:
        return pixels
    whites = np.array([raster.white] * channels + [65535], np.float32)[: pixels.shape[2]]
    fractions: Pixels = pixels / whites
    return np.minimum(fractions, 1, out=fractions)


def with_full_alpha(raster: Raster) -> Raster:
    """Alpha that uses fewer than its 16 bits is widened in place, so that opaque is 65535."""
    samples, channels = np.atleast_3d(raster.samples), CHANNELS[raster.space]
    if raster.white is None and samples.itemsize == 2 and samples.shape[2] > channels:
        alpha, typical = samples[..., channels], samples if raster.typical is None else raster.typical
        if (
            typical.shape[2] > channels
            and (opaque := opaque_value(typical[..., :channels], typical[..., channels])) < 65535
        ):
            alpha[...] = _rescale(alpha, opaque, 65535)
    return raster


def _without_palette(raster: Raster) -> Raster:
    if raster.palette is None:
        return raster
    rgb = raster.palette[raster.samples[..., 0]]
    if raster.samples.shape[2] > 1:
        alpha = raster.samples[..., 1] * (255 / (raster.white or 65535))
        rgb = np.dstack([rgb, alpha.round().astype(np.uint8)])
    return raster._replace(samples=rgb, space="rgb", white=None, palette=None)


def _used_top(samples: Pixels, channels: int) -> int:
    """White in the fewest bits that hold the 16-bit colours that show."""
    color, visible = samples[..., :channels], None
    if samples.shape[2] > channels:
        visible = samples[..., channels] > opaque_value(color, samples[..., channels]) // 2
    return int(2 ** used_bits(color, visible) - 1)


def _converted(raster: Raster, wanted: int) -> Pixels:
    samples = np.atleast_3d(raster.samples)
    full = 256**samples.itemsize - 1
    top = raster.white or full
    if top < 255:
        samples, top = _rescale(samples, top, 255), 255

    channels = CHANNELS[raster.space]
    color, alpha = samples[..., :channels], None
    if samples.shape[2] > channels and samples[..., channels].min() < top:
        alpha = _rescale(samples[..., channels], top, full)
        if raster.premultiplied:
            _divide_by_alpha(color, alpha, top)

    profile = profiles.effective(raster.profile, raster.space)
    shape = (*samples.shape[:2], wanted + (alpha is not None))
    if raster.space == ("rgb" if wanted == 3 else "grey") and profile is None and samples.shape == shape:
        if alpha is not None and top != full:
            samples[..., wanted] = alpha
        return np.ascontiguousarray(samples)

    needs_white = raster.space == "inverted grey" or (profile and raster.space in ("grey", "rgb"))
    if needs_white and top == 65535 and raster.white is None:
        top = _used_top(samples if raster.typical is None else raster.typical, channels)
    convert = _converter(raster, profile, top, full)
    in_place = samples.shape == shape and samples.flags.c_contiguous
    result = samples if in_place else np.empty(shape, samples.dtype)
    for band in _bands(samples):
        converted = convert(color[band])
        if converted.shape[2] == shape[2] == wanted:
            result[band] = converted
            continue
        # One channel at a time gives NumPy a long inner loop.
        for channel in range(wanted):
            result[band, :, channel] = converted[..., channel % converted.shape[2]]
    if alpha is not None:
        result[..., wanted] = alpha
    return result


def _converter(raster: Raster, profile: bytes | None, top: int, full: int) -> Callable[[Pixels], Pixels]:
    """A function from colours in 0..top to sRGB, or to sRGB grey, in the same range."""

    def convert(color: Pixels) -> Pixels:
        if raster.space == "inverted grey":
            color = top - np.minimum(color, top)
        if profile is not None:
            return _rescale(profiles.transform(_rescale(color, top, full), profile), full, top)
        if raster.space == "cmyk":
            paper = top - color.astype(np.uint32)
            return ((paper[..., :3] * paper[..., 3:] + top // 2) // top).astype(color.dtype)
        return color

    if profile is not None and CHANNELS[raster.space] == 1:
        levels = np.arange(full + 1, dtype=raster.samples.dtype)
        table = convert(levels.reshape(1, -1, 1))[0, :, 1]
        return lambda color: table[color]
    return convert


def _bands(image: Pixels) -> list[slice]:
    """Runs of rows, small enough that temporary arrays add little to the peak memory."""
    step = max(1, _BAND_PIXELS // image.shape[1])
    return [slice(row, row + step) for row in range(0, len(image), step)]


def _rescale(values: Pixels, old: int, new: int) -> Pixels:
    if old == new:
        return values
    levels = np.minimum(np.arange(np.iinfo(values.dtype).max + 1), old)
    scaled: Pixels = ((levels * new + old // 2) // old).astype(values.dtype)[values]
    return scaled


def _divide_by_alpha(color: Pixels, alpha: Pixels, top: int) -> None:
    full = np.iinfo(alpha.dtype).max
    for band in _bands(color):
        cover = np.maximum(alpha[band, :, None], 1).astype(np.uint32)
        color[band] = np.minimum((color[band] * np.uint32(full) + cover // 2) // cover, top)
