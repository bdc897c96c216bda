"""Files whose pixels are labels and not colours: reference segmentations, masks, zones and examples."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, reduce
from io import BytesIO
from itertools import product
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.settings import RunSettings
from ifsce.storage.backends.folders import Folder
from ifsce.storage.inputs import matlab
from ifsce.storage.inputs.decoding import png
from ifsce.storage.inputs.decoding.failures import explained
from ifsce.storage.inputs.decoding.orientation import upright
from ifsce.storage.inputs.decoding.raster import CHANNELS, Pixels, Raster
from ifsce.storage.inputs.decoding.srgb import with_full_alpha
from ifsce.storage.inputs.sources import Plane, Source, Window, open_source
from ifsce.storage.inputs.sources.pictures import PictureSource

_FAINT = 64
_PNG_COLOR_TYPE = 25  # its place in the file
_ROWS_JUDGED, _MANY_COLORS = 64, 256
_SURVEY_PIXELS = 2**24


class _Samples(NamedTuple):
    color: Pixels  # upright (rows, columns, 1 or 3), with no profile applied
    hidden: NDArray[np.bool_] | None  # the pixels under half alpha, if the file has alpha
    lacking: NDArray[np.bool_] | None  # those that the file marks as having no data
    lossy: bool

    def crop(self, window: Window) -> _Samples:
        color, hidden, lacking = (None if each is None else each[window.slices] for each in self[:3])
        assert color is not None
        return _Samples(color, hidden, lacking, self.lossy)

    @property
    def brightest(self) -> Pixels:
        return np.asarray(reduce(np.maximum, np.moveaxis(self.color, 2, 0)))


class LabelFile:
    """One upright plane of labels. A window gives just what it would as a part of the whole."""

    def __init__(self, source: Source) -> None:
        source.check_single()
        self._source, self.scene = source, source.scenes[0]
        self.shape = self.scene.levels[0]
        self._whole: _Samples | None = None

    def labels(self, window: Window | None = None, level: int = 0) -> Pixels:
        """(rows, columns) whole numbers: indices, a grey image's values, or a coloured one's 0xRRGGBB.

        Where a file without a palette is transparent, or has a nodata value other than 0, they are -1.
        """
        color, hidden, lacking, lossy = self._samples(window, level)
        if lossy:
            name = self._source.name
            raise ImageError(f"The file is a lossy {name}, which blurs labels; save the original as a PNG.")
        if color.dtype.kind == "f":
            color = np.rint(color * 65535 if self._has_fractions else color).astype(np.int32)
        values = color[..., 0]
        if color.shape[2] > 1 and self.is_colored:
            values = values.astype(np.int32 if color.itemsize == 1 else np.int64)
            for channel in 1, 2:
                values <<= 8 if color.itemsize == 1 else 16
                values |= color[..., channel]
            if _is_photograph(values):
                raise ImageError(
                    "The file looks like a photograph; keep the labels in a folder of their own."
                )
        for unknown in hidden, lacking:
            if unknown is not None and unknown.any():
                values = np.where(unknown, np.int32(-1), values)
        return values

    def keep(self, window: Window | None = None, level: int = 0) -> NDArray[np.bool_]:
        """Where the file is not zero or, if it has transparency, where it is opaque."""
        samples = self._samples(window, level)
        if samples.hidden is not None and self._has_hidden:
            return ~samples.hidden
        kept = np.asarray(samples.brightest > (self._black if samples.lossy else 0))
        return kept if samples.lacking is None else kept & ~samples.lacking

    @cached_property
    def _has_hidden(self) -> bool:
        return self._anywhere(lambda part: part.hidden is not None and part.hidden.any())

    @cached_property
    def is_colored(self) -> bool:
        """Whether the labels are colours, and not indices or greys."""
        return self._anywhere(
            lambda part: any(
                (other != part.color[..., 0]).any() for other in np.moveaxis(part.color, 2, 0)[1:]
            )
        )

    @cached_property
    def _has_fractions(self) -> bool:
        return self._anywhere(lambda part: (part.color != part.color.round()).any())

    @cached_property
    def _black(self) -> float:
        """Compression leaves black a little above zero."""
        if 0 < (white := max(part.color.max() for part in self._parts())) < _FAINT:
            raise ImageError(
                "The file is lossy, and too dark to tell what it keeps; save the original as a PNG."
            )
        return float(white // 2)

    def _anywhere(self, test: Callable[[_Samples], object]) -> bool:
        return any(map(test, self._parts()))

    def _parts(self) -> Iterator[_Samples]:
        if self._whole is not None:
            yield self._whole
            return
        rows, columns = self.shape
        width = min(columns, max(2**12, self.scene.block[1] if self.scene.block else 0))
        height = max(1, _SURVEY_PIXELS // width)
        for top, left in product(range(0, rows, height), range(0, columns, width)):
            yield self._samples(Window(top, left, min(height, rows - top), min(width, columns - left)), 0)

    def _samples(self, window: Window | None, level: int) -> _Samples:
        if level or (window is not None and self.scene.is_windowed):
            return self._meaning(self._source.raster(Plane(), level, window))
        if self._whole is None:
            with explained(self._source.name):
                self._whole = self._meaning(_indices(self._source) or self._source.raster())
        return self._whole if window is None else self._whole.crop(Window(*window))

    def _meaning(self, raster: Raster) -> _Samples:
        if raster.space != "bands":
            raster = with_full_alpha(raster)
        samples = upright(np.ascontiguousarray(np.atleast_3d(raster.samples)), raster.orientation)
        hidden = lacking = None
        if raster.space == "bands":
            color = samples[..., : 3 if samples.shape[2] >= 3 else 1]
        else:
            channels, white = CHANNELS[raster.space], raster.white or np.iinfo(samples.dtype).max
            color = samples[..., :channels]
            if samples.shape[2] > channels and raster.palette is None:
                hidden = samples[..., channels] <= white // 2
            if raster.space in ("inverted grey", "cmyk") and not raster.is_boolean:
                color = white - color
            if raster.space == "cmyk":
                color = np.minimum(color[..., :3], color[..., 3:])
        if raster.valid is not None and raster.palette is None:
            lacking = ~upright(raster.valid[..., None], raster.orientation)[..., 0] & (color[..., 0] != 0)
        if color.dtype.kind == "f":
            unknown = ~np.isfinite(color).all(axis=2)
            lacking = np.asarray(unknown if lacking is None else lacking | unknown)
            color = np.where(lacking[..., None], 0, color)
        return _Samples(color, hidden, lacking, raster.lossy)


@contextmanager
def open_labels(
    folder: Folder | None, path: str, max_pixels: int = RunSettings.max_pixels, data: bytes | None = None
) -> Iterator[LabelFile]:
    """An image file of labels, opened as `open_source` does. A large TIFF is read only in part."""
    with open_source(folder, path, max_pixels, data) as source:
        yield LabelFile(source)


def decode_labels(data: bytes, *, max_pixels: int) -> list[Pixels]:
    """The `labels` of a whole file, one array per annotator. It may be a MATLAB file."""
    if data.startswith(matlab.SIGNATURE):
        return matlab.label_arrays(data)
    with open_labels(None, "", max_pixels, data) as file:
        return [file.labels()]


def decode_mask(data: bytes, *, max_pixels: int) -> NDArray[np.bool_]:
    """What a whole file says to `keep`. It may be a MATLAB file."""
    if data.startswith(matlab.SIGNATURE):
        first, *others = matlab.label_arrays(data)
        if others:
            raise ImageError("The file holds several masks; save the one that you want as a PNG.")
        return np.asarray(first != 0)
    with open_labels(None, "", max_pixels, data) as file:
        return file.keep()


def _is_photograph(colors: Pixels) -> bool:
    """It has many colours, and most neighbours differ. No segmentation has both."""
    rows = colors[:: max(1, len(colors) // _ROWS_JUDGED)]
    return 2 * int(np.count_nonzero(np.diff(rows))) > rows.size and len(np.unique(rows)) > _MANY_COLORS


def _indices(source: Source) -> Raster | None:
    """The stored numbers of an indexed picture, whose decoder would give colours."""
    if not isinstance(source, PictureSource) or (name := source.name) not in ("PNG", "GIF", "BMP"):
        return None
    if name == "PNG":
        if source.data[_PNG_COLOR_TYPE] != 3:
            return None
        png.check(source.data)
    image = resolve_name(f"PIL.{name.title()}ImagePlugin:{name.title()}ImageFile")(BytesIO(source.data))
    if image.mode != "P":
        return None
    return Raster(np.asarray(image), "grey", orientation=source.header.orientation)
