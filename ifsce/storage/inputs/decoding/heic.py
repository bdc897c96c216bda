"""HEIC, through libheif. Depth maps, gain maps and further shots beside the main picture are passed over."""

import numpy as np
import pi_heif  # type: ignore[import-untyped]

from ifsce.storage.inputs.decoding.raster import Header, Raster, grey_or_rgb


def read_header(data: bytes) -> Header:
    """libheif turns the picture by the file's own boxes, which its EXIF only repeats."""
    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    (columns, rows), bits = file.size, file.info["bit_depth"]

    def load() -> Raster:
        samples = np.array(file)
        return Raster(
            samples,
            grey_or_rgb(samples),
            file.info.get("icc_profile"),
            white=2**bits - 1,
            premultiplied=file.premultiplied_alpha,
            lossy=True,
        )

    return Header(rows, columns, load, not file.mode.startswith("RGB"), "uint8" if bits <= 8 else "float32")
