"""AVIF. Pillow reads the metadata; imagecodecs decodes, because it keeps 10 and 12 bits."""

import warnings
from io import BytesIO
from threading import Lock

from ifsce.storage.inputs.decoding.orientation import exif_orientation
from ifsce.storage.inputs.decoding.raster import Header, Raster, animated, grey_or_rgb

# Two threads in `catch_warnings` at once could leave its filter in place.
_FILTERS = Lock()


def read_header(data: bytes) -> Header:
    from PIL.AvifImagePlugin import AvifImageFile

    with _FILTERS, warnings.catch_warnings():
        # Pillow warns about faults in EXIF tags that do not matter here.
        warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")
        image = AvifImageFile(BytesIO(data))
    if image.n_frames > 1:
        raise animated("AVIF")
    # AVIF turns a picture by boxes of its own, which Pillow restates as EXIF.
    orientation = exif_orientation(image.info.get("exif", b""))
    profile = image.info.get("icc_profile")
    # Neither library reports the depth. The third byte of the AV1 configuration box has flags for it.
    flags = data[data.index(b"av1C") + 6]
    bits, is_grey = 12 if flags & 0x20 else 10 if flags & 0x40 else 8, image.mode == "L"
    dtype = "uint8" if bits == 8 else "float32"
    return Header(
        image.height,
        image.width,
        lambda: _load(data, profile, orientation, bits),
        is_grey,
        dtype,
        orientation,
    )


def _load(data: bytes, profile: bytes | None, orientation: int, bits: int) -> Raster:
    import imagecodecs

    samples = imagecodecs.avif_decode(data, 0, numthreads=1)
    bits = 8 if samples.itemsize == 1 else max(bits, 10)
    return Raster(samples, grey_or_rgb(samples), profile, orientation, 2**bits - 1, lossy=True)
