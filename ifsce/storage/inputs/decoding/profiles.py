"""ICC profiles, applied by Little CMS."""

from functools import cache, lru_cache
from typing import Literal

import numpy as np

from ifsce.storage.inputs.decoding.raster import CHANNELS, Pixels, Space

# Bytes 16 to 20 of a profile name the space that it describes.
_SIGNATURES = {"grey": b"GRAY", "inverted grey": b"GRAY", "rgb": b"RGB ", "cmyk": b"CMYK"}
_SRGB_POINTS = (0.3127, 0.3290, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)


def effective(profile: bytes | None, space: Space) -> bytes | None:
    """The profile to convert from, or None where there is nothing to do.

    Like viewers, this passes over a profile that is broken or describes another space.
    """
    if space == "lab":
        return _built_in("lab4")
    if not isinstance(profile, bytes) or profile[16:20] != _SIGNATURES[space]:
        return None
    return profile if _changes_colors(profile, CHANNELS[space]) else None


@lru_cache(maxsize=16)
def of_primaries(points: tuple[float, ...], gamma: float | None) -> bytes | None:
    """A profile for the x and y of white, red, green and blue, and a gamma, by default 2.2.

    None for sRGB's own points, whatever the gamma: programs write one by habit, and decoders pass over it.
    """
    if np.allclose(points, _SRGB_POINTS, rtol=0, atol=0.01):
        return None
    import imagecodecs

    white, *primaries = ((x, y, 1.0) for x, y in zip(points[::2], points[1::2], strict=True))
    try:
        return imagecodecs.cms_profile(
            "rgb", whitepoint=white, primaries=np.ravel(primaries).tolist(), gamma=gamma or 2.2
        )
    except imagecodecs.CmsError:
        return None


def transform(color: Pixels, profile: bytes) -> Pixels:
    """(rows, columns, channels) colours that span their type, to sRGB of the same type."""
    import imagecodecs

    space = profile[16:20].decode().strip().lower()
    # The table that Little CMS would precompute for Lab is too coarse near the edge of sRGB.
    flags = imagecodecs.CMS.FLAGS.NOOPTIMIZE if space == "lab" else 0
    return imagecodecs.cms_transform(
        color[..., 0] if space == "gray" else color,
        profile,
        _built_in("srgb"),
        colorspace=space,
        planar=False,
        outcolorspace="rgb",
        intent=imagecodecs.CMS.INTENT.PERCEPTUAL,
        flags=flags,
    )


@cache
def _built_in(name: Literal["lab4", "srgb"]) -> bytes:
    import imagecodecs

    return imagecodecs.cms_profile(name)


@lru_cache(maxsize=16)
def _changes_colors(profile: bytes, channels: int) -> bool:
    """Judged by what the profile does, since sRGB comes under many names, and names can be wrong."""
    import imagecodecs

    levels = np.array([0, 4, 12, 32, 64, 128, 192, 255], np.uint8)
    probe = np.stack(np.meshgrid(*[levels] * channels), axis=-1).reshape(1, -1, channels)
    try:
        converted = transform(probe, profile)
    except imagecodecs.CmsError:
        return False
    return channels == 4 or bool(np.abs(converted.astype(int) - probe).max() > 1)
