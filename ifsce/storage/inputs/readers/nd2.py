"""Nikon ND2, through the nd2 package. Each stage position is a scene."""

from ifsce.storage.inputs.decoding.raster import Raster
from ifsce.storage.inputs.sources.axes import Axes
from ifsce.storage.inputs.sources.instruments import bands_of, scene_of
from ifsce.storage.inputs.sources.lengths import in_metres
from ifsce.storage.inputs.sources.scene import Plane, Scene, Window, check_counts
from ifsce.storage.inputs.sources.source import Opening, Source

NAME, SIGNATURE = "Nikon ND2", rb"\xda\xce\xbe\x0a"

_OF_A_FRAME = ("C", "Y", "X", "S")


class Reader(Source):
    def _describe(self, opening: Opening) -> list[Scene]:
        from nd2 import ND2File

        self._file = file = opening.closing.enter_context(ND2File(opening.file))  # type: ignore[arg-type]
        sizes = file.sizes
        self._loops = {axis: size for axis, size in sizes.items() if axis not in _OF_A_FRAME}
        within = {axis: size for axis, size in self._loops.items() if axis != "P"} | {"C": sizes.get("C", 1)}
        self._letters, self._axes = list(within), Axes(list(within), list(within.values()))
        channels = file.metadata.channels or []
        size = None
        if channels and all((volume := channels[0].volume).axesCalibrated[:2]):
            size = in_metres(volume.axesCalibration[1], volume.axesCalibration[0], "um")
        shape, names = (sizes.get("Y", 1), sizes.get("X", 1)), [each.channel.name for each in channels]
        check_counts(positions := sizes.get("P", 1), 1)
        return [
            scene_of([shape], self._axes, sizes.get("S", 1), file.dtype, names, pixel_size=size)
        ] * positions

    def _raster(self, plane: Plane, level: int, window: Window) -> Raster:
        place = dict(zip(self._letters, self._axes.index(plane.t, plane.z, 0), strict=True)) | {
            "P": plane.scene
        }
        number = 0
        for axis, size in self._loops.items():
            number = number * size + place[axis]
        frame = self._file.read_frame(number).reshape(self._axes.channels, window.rows, window.columns, -1)
        # A colour camera's samples are stored as blue, green and red, and the package keeps that order.
        return bands_of(list(frame[..., ::-1]), self.scenes[plane.scene])
