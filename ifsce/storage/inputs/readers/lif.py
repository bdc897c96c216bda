"""Leica LIF, through liffile. Each image of the project is a scene, and so is each tile of a tile scan."""

from xml.etree.ElementTree import Element

from ifsce.storage.inputs.decoding.raster import Raster
from ifsce.storage.inputs.sources.axes import Axes
from ifsce.storage.inputs.sources.instruments import bands_of, scene_of
from ifsce.storage.inputs.sources.lengths import in_metres
from ifsce.storage.inputs.sources.scene import Plane, Scene, Window, check_counts
from ifsce.storage.inputs.sources.source import Opening, Source

NAME, SIGNATURE = "Leica LIF", rb"\x70\0\0\0.{4}\x2a"

_DIMENSION = "Data/Image/ImageDescription/Dimensions/DimensionDescription[@DimID='%d']"
_WAVELENGTHS = {"λ": "E", "Λ": "E"}


class Reader(Source):
    def _describe(self, opening: Opening) -> list[Scene]:
        from liffile import LifFile, LifImage

        file = opening.closing.enter_context(LifFile(opening.file))
        self._fields: list[tuple[LifImage, dict[str, int], list[str], Axes]] = []
        scenes: list[Scene] = []
        for image in file.images:
            # The others are line scans, spectra and lists of photons.
            if (
                not isinstance(image, LifImage)
                or len(frame := image.frames.frame_sizes) - ("S" in frame) != 2
            ):
                continue
            outer = {axis: size for axis, size in image.sizes.items() if axis not in (*frame, "M")}
            axes = Axes([_WAVELENGTHS.get(axis, axis) for axis in outer], list(outer.values()))
            (rows, columns, *_), samples = frame.values(), frame.get("S", 1)
            size = _pixel_size(image.xml_element) if list(frame)[:2] == ["Y", "X"] else None
            scene = scene_of([(rows, columns)], axes, samples, image.dtype, (), pixel_size=size)
            check_counts(len(scenes) + (tiles := image.sizes.get("M", 1)), 1)
            self._fields += [
                (image, {"M": at} if tiles > 1 else {}, list(outer), axes) for at in range(tiles)
            ]
            scenes += [scene] * tiles
        return scenes

    def _raster(self, plane: Plane, level: int, window: Window) -> Raster:
        image, tile, letters, axes = self._fields[plane.scene]
        places = (axes.index(plane.t, plane.z, channel) for channel in range(axes.channels))
        frames = [image.frame(out=None, **tile, **dict(zip(letters, place, strict=True))) for place in places]
        return bands_of(frames, self.scenes[plane.scene])


def _pixel_size(image: Element) -> tuple[float, float] | None:
    """A dimension's length runs from the centre of its first pixel to that of its last."""
    down, across = (image.findall(_DIMENSION % number)[0].attrib for number in (2, 1))
    steps = (abs(float(each["Length"])) / (int(each["NumberOfElements"]) - 1) for each in (down, across))
    return in_metres(next(steps), next(steps), across["Unit"])
