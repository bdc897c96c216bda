"""Makers of small image files: one or more for each kind of input that users have.

`SAME_PICTURE`, `READABLE`, `REFUSED` and `NOT_ONE_PICTURE` map a file name to what makes its bytes.
Makers need no arguments.
"""

import struct
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngInfo

from ifsce.settings import RunSettings
from ifsce.storage.inputs.sources import open_source

COLORS = np.array([[40, 50, 130], [200, 60, 50], [120, 200, 110]], np.uint8)  # dark to light
GREYS = np.array([30, 120, 220], np.uint8)
ADOBE_POINTS = (0.3127, 0.3290, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)  # x and y of white, red, green, blue

# What a camera stores for each EXIF orientation, given the upright picture.
STORED = {
    1: lambda image: image,
    2: np.fliplr,
    3: lambda image: np.rot90(image, 2),
    4: np.flipud,
    5: lambda image: image.swapaxes(0, 1),
    6: np.rot90,
    7: lambda image: np.rot90(image, 2).swapaxes(0, 1),
    8: lambda image: np.rot90(image, -1),
}


def stripes(rows=32, columns=48):
    """Indices 0, 1 and 2 in upright stripes. At the default size their edges lie on JPEG's blocks."""
    return np.tile(np.arange(columns) * 3 // columns, (rows, 1)).astype(np.uint8)


def patches(rows=32, columns=48):
    return COLORS[stripes(rows, columns)]


def noise(rows=64, columns=64, channels=3, dtype=np.uint8, seed=0):
    shape = (rows, columns, channels)
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def ramp(bits=16):
    """A grey ramp in uint16, 8 x 256, from 0 to the largest value of `bits` bits."""
    return np.tile(np.linspace(0, 2**bits - 1, 256).round().astype(np.uint16), (8, 1))


def saved(image, kind="PNG", **options):
    """The bytes that Pillow writes for an array or one of its own images."""
    file = BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def jpeg(image, **options):
    return saved(image, "JPEG", **{"quality": 98, "subsampling": 0, **options})


def png(image):
    """Unlike Pillow, this writes 16-bit colour."""
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(image)))


def tiff(image, **options):
    return tiff_pages((image, options))


def tiff_pages(*pages):
    """Each page is an array and its options."""
    file = BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for image, options in pages:
            writer.write(image, **{"metadata": None, **options})
    return file.getvalue()


def whole(data):
    """The one scene, its values and where they are valid."""
    with open_source(None, "", data=data) as source:
        (scene,) = source.scenes
        return scene, *source.read()


def written(values, **options):
    file = BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def microscope_tiff(image, axes, **options):
    """Pass `imagej=True` or `ome=True`."""
    file = BytesIO()
    tifffile.imwrite(file, image, metadata={"axes": axes}, **options)
    return file.getvalue()


UTM = {"crs": "EPSG:32633", "transform": (0.1, 0, 500_000, 0, -0.2, 4_100_000)}
PLACES = {
    "utm": UTM,
    "degrees": {"crs": "EPSG:4326", "transform": (1e-6, 0, 15, 0, -1e-6, 60)},
    "feet": {"crs": "EPSG:2263", "transform": (0.5, 0, 1e6, 0, -0.5, 2e5)},
    "mercator": {"crs": "EPSG:3857", "transform": (0.3, 0, 1e6, 0, -0.3, 8e6)},
    "turned": UTM | {"transform": (0.08, 0.06, 500_000, 0.06, -0.08, 4_100_000)},
    "points": UTM | {"tags": {"AREA_OR_POINT": "Point"}},
    "no-code": UTM | {"crs": "+proj=laea +lat_0=37 +lon_0=15 +x_0=5e5 +y_0=41e5 +ellps=GRS80 +units=m"},
}


def geotiff(image, crs, transform, tags=None, names=(), mask=None, driver="GTiff", **options):
    """The bytes that GDAL writes for (rows, columns, bands)."""
    from rasterio.io import MemoryFile
    from rasterio.transform import Affine

    rows, columns, bands = image.shape
    shape = {"height": rows, "width": columns, "count": bands, "dtype": image.dtype}
    with MemoryFile() as memory:
        with memory.open(
            driver=driver, crs=crs, transform=Affine(*transform[:6]), **shape, **options
        ) as file:
            file.update_tags(**tags or {})
            file.write(np.moveaxis(image, 2, 0))
            for band, name in enumerate(names, 1):
                file.set_band_description(band, name)
            if mask is not None:
                file.write_mask(mask)
        return memory.read()


def heic(image, **options):
    import pillow_heif

    file = BytesIO()
    picture = pillow_heif.from_bytes("RGB", image.shape[1::-1], image.tobytes())
    picture.save(file, quality=-1, chroma=444, **options)
    return file.getvalue()


def ome_zarr(path, stack, version=3, **options):
    """Write a (t, 2, z, y, x) array in two levels, with pixels of 0.25 by 0.5 micrometres."""
    import zarr

    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    scales = [[{"type": "scale", "scale": [1, 1, 1, 0.25 * step, 0.5 * step]}] for step in (1, 2)]
    image = {
        "axes": [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}, *space],
        "datasets": [{"path": str(at), "coordinateTransformations": each} for at, each in enumerate(scales)],
    }
    about = {"multiscales": [image], "omero": {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}}
    group = zarr.create_group(path, zarr_format=version, attributes={"ome": about} if version == 3 else about)
    for name, values in ("0", stack), ("1", stack[..., ::2, ::2]):
        group.create_array(name, data=values, chunks=(1, 1, 1, 16, 16), **options)


def oriented(image, orientation, kind="JPEG"):
    """A file that a viewer shows as `image`."""
    stored = np.ascontiguousarray(STORED[orientation](image))
    if kind == "TIFF":
        return tiff(stored, extratags=[(274, "H", 1, orientation)])
    exif = Image.Exif()
    exif[274] = orientation
    options = {"JPEG": {"quality": 98, "subsampling": 0}, "WEBP": {"lossless": True}, "AVIF": _FINE_AVIF}
    return saved(stored, kind, exif=exif, **options.get(kind, {}))


def paletted():
    image = Image.fromarray(stripes())
    image.putpalette(COLORS.tobytes())
    return image


def in_mode(mode):
    return Image.fromarray(patches()).convert(mode)


def lab_tiff():
    to_lab = ImageCms.buildTransform(
        ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB"
    )
    return saved(to_lab.apply(Image.fromarray(patches())), "TIFF")


def adobe_profile():
    return imagecodecs.cms_profile("adobergb")


def in_adobe_rgb(image):
    """sRGB values restated in Adobe RGB, as floats in 0..1, from the two standards and with no ICC engine."""
    value = image / 255
    linear = np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
    matrix = np.array([[0.71513, 0.28487, 0], [0, 1, 0], [0, 0.04116, 0.95884]])
    return (linear @ matrix.T) ** (256 / 563)


def adobe_patches(kind="PNG", **options):
    values = (in_adobe_rgb(patches()) * 255).round().astype(np.uint8)
    return saved(values, kind, icc_profile=adobe_profile(), **options)


def with_chunks(image, **chunks):
    """A PNG with further chunks, each given as bytes or as the fractions that it holds."""
    info = PngInfo()
    for kind, content in chunks.items():
        is_raw = isinstance(content, bytes)
        info.add(
            kind.encode(), content if is_raw else np.rint(np.multiply(content, 1e5)).astype(">u4").tobytes()
        )
    return saved(image, pnginfo=info)


def adobe_by_primaries():
    values = (in_adobe_rgb(patches()) * 255).round().astype(np.uint8)
    return with_chunks(values, cHRM=ADOBE_POINTS, gAMA=[256 / 563])


def half_transparent(seed=0):
    """RGBA, 32 x 48. The left half hides random colours; the right is red with an opaque black patch."""
    image = noise(32, 48, 4, seed=seed)
    image[:, :24, 3] = 0
    image[:, 24:] = (*COLORS[1], 255)
    image[8:24, 30:42, :3] = 0
    return image


def blank_tile():
    return np.random.default_rng(0).normal(245, 2, (64, 64, 3)).round().clip(0, 255).astype(np.uint8)


def red_and_green():
    """50 pixels of each."""
    return np.repeat(np.array([[[255, 0, 0]], [[0, 255, 0]]], np.uint8), 50, axis=1).reshape(10, 10, 3)


def animation(kind):
    frames = [Image.fromarray(noise(16, 16, seed=seed)) for seed in range(2)]
    return saved(frames[0], kind, save_all=True, append_images=frames[1:])


def with_preview():
    """A phone's JPEG, with a second and smaller picture after the first."""
    preview = Image.fromarray(noise(8, 12))
    return saved(patches(), "MPO", save_all=True, append_images=[preview], quality=98, subsampling=0)


def camera_raw():
    """Laid out as NEF and DNG are: a thumbnail first, and the sensor's data in a directory below it."""
    return tiff_pages((patches(), {"subfiletype": 1, "subifds": 1}), (ramp(12), {"photometric": "cfa"}))


def claiming_size(rows, columns):
    """A tiny PNG whose header claims this size."""
    data = png(patches())
    header = b"IHDR" + struct.pack(">II", columns, rows) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def large_jpeg(rows=4000, columns=6000):
    return bytes(imagecodecs.jpeg8_encode(patches(rows, columns), 90))


def first_half(data):
    return data[: len(data) // 2]


def _planes():
    return np.moveaxis(patches(), 2, 0)


_FINE_AVIF = {"quality": 100, "subsampling": "4:4:4", "speed": 10}
_PLANAR = {"photometric": "rgb", "planarconfig": "separate"}

# Each shows `patches()`, within 4 levels of 255. The 16-bit ones use their whole range.
SAME_PICTURE = {
    "rgb.png": lambda: png(patches()),
    "opaque-rgba.png": lambda: saved(in_mode("RGBA")),
    "palette.png": lambda: saved(paletted()),
    "16-bit.png": lambda: png(patches().astype(np.uint16) * 257),
    "adobe.png": adobe_patches,
    "primaries.png": adobe_by_primaries,
    "rgb.jpg": lambda: jpeg(patches()),
    "progressive.jpg": lambda: jpeg(patches(), progressive=True),
    "restarts.jpg": lambda: jpeg(patches(), restart_marker_blocks=2),
    "cmyk.jpg": lambda: jpeg(in_mode("CMYK")),
    "adobe.jpg": lambda: adobe_patches("JPEG", quality=98, subsampling=0),
    "preview.jpg": with_preview,
    "trailer.jpg": lambda: jpeg(patches()) + b"\0\0\0\x18ftypmp42" + noise().tobytes(),
    "png-named.jpg": lambda: png(patches()),
    "rgb.bmp": lambda: saved(patches(), "BMP"),
    "palette.bmp": lambda: saved(paletted(), "BMP"),
    "rgb.ppm": lambda: saved(patches(), "PPM"),
    "16-bit.ppm": lambda: b"P6 48 32 65535\n" + (patches().astype(np.uint16) * 257).astype(">u2").tobytes(),
    "palette.gif": lambda: saved(paletted(), "GIF"),
    "rgb.webp": lambda: saved(patches(), "WEBP", lossless=True),
    "adobe.webp": lambda: adobe_patches("WEBP", lossless=True),
    "rgb.avif": lambda: saved(patches(), "AVIF", **_FINE_AVIF),
    "adobe.avif": lambda: adobe_patches("AVIF", **_FINE_AVIF),
    "rgb.heic": lambda: heic(patches()),
    "adobe.heic": lambda: heic(
        (in_adobe_rgb(patches()) * 255).round().astype(np.uint8), icc_profile=adobe_profile()
    ),
    "rgb.tif": lambda: tiff(patches()),
    "tiled.tif": lambda: tiff(patches(), tile=(16, 32), compression="zlib"),
    "planar.tif": lambda: tiff(_planes(), **_PLANAR),
    "bands.tif": lambda: tiff(patches(), photometric="minisblack", planarconfig="contig"),
    "palette.tif": lambda: saved(paletted(), "TIFF"),
    "cmyk.tif": lambda: saved(in_mode("CMYK"), "TIFF"),
    "ycbcr.tif": lambda: saved(in_mode("YCbCr"), "TIFF"),
    "lab.tif": lab_tiff,
    "adobe.tif": lambda: adobe_patches("TIFF"),
    "float.tif": lambda: tiff((patches() / 255).astype(np.float32), photometric="rgb"),
    "overviews.tif": lambda: tiff_pages((patches(), {}), (patches(16, 24), {"subfiletype": 1})),
    "pyramid.tif": lambda: tiff_pages((patches(), {"subifds": 1}), (patches(16, 24), {"subfiletype": 1})),
    "imagej.tif": lambda: microscope_tiff(patches(), "YXS", imagej=True),
    "planar.ome.tif": lambda: microscope_tiff(_planes(), "SYX", ome=True, **_PLANAR),
}

# Each maker, and the (rows, columns) of what it shows.
READABLE = {
    "orientation-6.jpg": (lambda: oriented(patches(40, 20), 6), (40, 20)),
    "grey.png": (lambda: png(GREYS[stripes()]), (32, 48)),
    "grey.jpg": (lambda: jpeg(GREYS[stripes()]), (32, 48)),
    "grey-alpha.png": (lambda: png(np.dstack([GREYS[stripes()], half_transparent()[..., 3]])), (32, 48)),
    "1-bit.png": (lambda: saved(stripes() > 0), (32, 48)),
    "1-bit.tif": (lambda: saved(stripes() > 0, "TIFF", compression="group4"), (32, 48)),
    "16-bit-ramp.png": (lambda: png(ramp()), (8, 256)),
    "12-in-16-bit.tif": (lambda: tiff(ramp(12)), (8, 256)),
    "dim.tif": (lambda: tiff(ramp(5)), (8, 256)),
    "half-transparent.png": (lambda: png(half_transparent()), (32, 48)),
    "transparent.png": (lambda: png(noise(32, 48, 4) * np.uint8([1, 1, 1, 0])), (32, 48)),
    "1x1.png": (lambda: png(patches(1, 1)), (1, 1)),
    "1x50.png": (lambda: png(patches(1, 50)), (1, 50)),
    "37x53.png": (lambda: png(patches(37, 53)), (37, 53)),
    "one-color.png": (lambda: png(COLORS[stripes() * 0]), (32, 48)),
    "two-colors.png": (lambda: png(COLORS[stripes() % 2]), (32, 48)),
    "blank-tile.png": (lambda: png(blank_tile()), (64, 64)),
    "red-and-green.png": (lambda: png(red_and_green()), (10, 10)),
    "noise.png": (lambda: png(noise()), (64, 64)),
}

# Each maker, and words that the reason must hold.
REFUSED = {
    "empty.png": (lambda: b"", "empty"),
    "text.png": (lambda: b"BMI and P1 values, by plot\n", "not an image"),
    "half.jpg": (lambda: first_half(jpeg(noise())), "cut short"),
    "half-with-end.jpg": (lambda: first_half(jpeg(noise())) + b"\xff\xd9", "damaged"),
    "half.png": (lambda: first_half(png(noise())), "cut short"),
    "half.tif": (lambda: first_half(tiff(noise())), "cut short"),
    "animation.gif": (lambda: animation("GIF"), "several frames"),
    "animation.png": (lambda: animation("PNG"), "several frames"),
    "animation.webp": (lambda: animation("WEBP"), "several frames"),
    "animation.avif": (lambda: animation("AVIF"), "several frames"),
    "raw.nef": (camera_raw, "camera raw"),
    "raw.dng": (lambda: tiff(patches(), extratags=[(50706, "B", 4, (1, 4, 0, 0))]), "camera raw"),
    "raw.cr2": (lambda: b"II*\0\x10\0\0\0CR\x02\0" + bytes(64), "camera raw"),
    "phone.heic": (lambda: b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(64), "HEIC"),
    "slide.czi": (lambda: b"ZISRAWFILE" + bytes(64), "CZI"),
    "too-large.png": (lambda: claiming_size(20_000, 20_000), "max_pixels"),
}

# A run takes these, and `read_image` does not.
NOT_ONE_PICTURE = {
    "pages.tif": (lambda: tiff_pages((patches(), {}), (noise(), {})), "several pages"),
    "one-directory.tif": (
        lambda: microscope_tiff(_planes(), "ZYX", imagej=True, truncate=True),
        "several pages",
    ),
    "5-channels.tif": (lambda: tiff(noise(channels=5), photometric=1, planarconfig="contig"), "5 channels"),
    "2-bands.tif": (lambda: tiff(noise(channels=2), photometric=1, planarconfig="contig"), "2 channels"),
}


def measure(data, max_pixels=RunSettings.max_pixels):
    """The pixels that a file's header gives."""
    with open_source(None, "", max_pixels, data) as source:
        return source.scenes[0].rows * source.scenes[0].columns
