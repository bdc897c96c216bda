"""Which file holds each image's zones."""

from collections.abc import Sequence
from posixpath import splitext

from ifsce.errors import ImageError, UsageError
from ifsce.flows.jobs.measured_image import ZoneFile
from ifsce.flows.jobs.reading import failing_alone, read_file
from ifsce.settings import RunSettings
from ifsce.storage.backends.locations import absolute, open_folder, split
from ifsce.storage.inputs import zones
from ifsce.storage.inputs.labels import open_labels
from ifsce.storage.inputs.references import LABEL_SUFFIXES, References
from ifsce.storage.inputs.sources import source_id
from ifsce.storage.store.catalog import Item


class ZoneFiles:
    """One file for all, which is checked at once, or a folder whose files pair with the images by name."""

    def __init__(self, settings: RunSettings, items: Sequence[Item], root: str) -> None:
        self.shared: ZoneFile | None = None
        self._paired: References | None = None
        if location := settings.zone_files:
            if open_folder(location).is_folder(""):
                names = {name for item in items for name in (item.file_path, _bare(item))}
                suffixes = (*LABEL_SUFFIXES, *zones.SUFFIXES)
                self._paired = References(location, "zones", sorted(names), root, suffixes=suffixes)
            else:
                self.shared = _checked(absolute(location), settings)

    def of(self, item: Item) -> ZoneFile | None:
        """A plane may have a file of its own, or else takes that of its stack."""
        if (paired := self._paired) is None:
            return self.shared
        found = paired.of(item.path) or paired.of(_bare(item)) or paired.of(item.file_path)
        if not found:
            raise ImageError("It has no file in the zones folder.")
        if len(found) > 1:
            raise ImageError(f"Its zones could be {found[0].path} or {found[1].path}; keep one of them.")
        with failing_alone(paired.folder, path := found[0].path):
            return ZoneFile(paired.folder.locate(path), source_id(paired.folder, path))


def _bare(item: Item) -> str:
    """A plane's path without its file's suffix."""
    return splitext(item.file)[0] + item.path.removeprefix(item.file) if item.file else item.path


def _checked(location: str, settings: RunSettings) -> ZoneFile:
    folder, name = split(location)
    if folder.entry(name) is None:
        raise UsageError(
            f"There are no zones at {location}; give a grid such as grid:4x5, or check the path."
        )
    try:
        if name.lower().endswith((".shp", ".gpkg", ".kml", ".kmz", ".roi", ".zip", ".qpdata")):
            raise ImageError("Export them as GeoJSON, or as an image of labels.")
        if zones.is_geojson(name):
            zones.parse_geojson(read_file(folder, name), settings.zone_field)
        elif settings.zone_field:
            raise ImageError("zone_field is for GeoJSON; a label image's zones are named by its values.")
        else:
            with open_labels(folder, name, settings.max_pixels):
                pass
    except ImageError as error:
        raise UsageError(f"The zones in {location} cannot be used. {error}") from None
    return ZoneFile(location, source_id(folder, name))
