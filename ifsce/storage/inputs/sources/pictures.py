"""Formats such as JPEG and PNG, which hold one picture that is decoded whole."""

import os
from collections.abc import Callable
from contextlib import suppress

from ifsce.errors import ImageError
from ifsce.storage.inputs.decoding.failures import explained
from ifsce.storage.inputs.decoding.orientation import turned_shape
from ifsce.storage.inputs.decoding.raster import Header, Raster
from ifsce.storage.inputs.sources.scene import GREY, RGB, Plane, Scene, Window, check_size
from ifsce.storage.inputs.sources.source import Opening, Source

# A file of this size is worth a look at its header before the rest is read.
_LARGE_FILE = 2**28
_HEAD = 2**17


class PictureSource(Source):
    def __init__(self, opening: Opening, read_header: Callable[[bytes], Header]) -> None:
        self._read_header = read_header
        super().__init__(opening)

    def _describe(self, opening: Opening) -> list[Scene]:
        file = opening.file
        if file.seek(0, os.SEEK_END) >= _LARGE_FILE:
            file.seek(0)
            self._screen(file.read(_HEAD))
        file.seek(0)
        self.data = file.read()
        self.header = header = self._read_header(self.data)
        shape = turned_shape(header.rows, header.columns, header.orientation)
        names = GREY if header.is_grey else RGB
        return [Scene((shape,), names, header.dtype, is_photo=header.dtype != "uint16")]

    def _screen(self, head: bytes) -> None:
        header = None
        with suppress(ImageError), explained(self.name):  # the head may be too short
            header = self._read_header(head)
        if header:
            check_size(header.rows, header.columns, self.max_pixels)

    def _raster(self, plane: Plane, level: int, window: Window) -> Raster:
        return self.header.load()
