"""The settings that decide what is measured in the labels. None of them changes a label."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ifsce.errors import UsageError
from ifsce.settings import units, values
from ifsce.settings.declaration import setting
from ifsce.settings.name_patterns import NamePattern

_MOST_CELLS = 100_000
_GRID = re.compile(r"grid ?[:= ]? ?(\d{1,6}) ?[x*,\N{MULTIPLICATION SIGN}] ?(\d{1,6})", re.IGNORECASE)


def grid_of(zones: str) -> tuple[int, int] | None:
    """The rows and columns of `grid:4x5`; None for a file or a folder."""
    found = _GRID.fullmatch(zones.strip())
    return (int(found[1]), int(found[2])) if found else None


def is_grid(zones: str) -> bool:
    """Whether it is meant as one, even if it is mistyped."""
    return bool(grid_of(zones)) or zones.strip().lower().startswith("grid:")


def _zones(value: Any) -> str:
    text = values.location(value)
    if (grid := grid_of(text)) and 0 < grid[0] * grid[1] <= _MOST_CELLS:
        return f"grid:{grid[0]}x{grid[1]}"
    if is_grid(text):
        raise ValueError(f"a grid of rows x columns such as grid:4x5, with 1 to {_MOST_CELLS:,} cells")
    return text


def _pixel_size(value: Any) -> str | None:
    return None if str(value).strip().lower() == "auto" else str(units.pixel_size(value))


def _classes(value: Any) -> tuple[str, ...]:
    given = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    classes = tuple(dict.fromkeys(str(each).strip() for each in given))
    if not (classes and all(classes)) or isinstance(value, bool):
        raise ValueError("classes by name or number, such as leaf or 2,3")
    return classes


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("text")
    return value.strip()


def _pattern(value: Any) -> str:
    NamePattern(text := _text(value).strip("'\""))  # Windows' cmd leaves single quotes on
    return text


@dataclass(frozen=True, kw_only=True)
class MeasureSettings:
    pixel_size: str | None = setting(
        None,
        _pixel_size,
        "auto|SIZE",
        "the side of a pixel, such as 0.5um, 2mm or 300dpi (default: auto, the file's own calibration)",
    )
    zones: str | None = setting(
        None,
        _zones,
        "grid:4x5|FILE|DIR",
        "measure each zone: of a grid, a label image or GeoJSON, or of such a file for each image",
    )
    zone_field: str | None = setting(None, _text, "NAME", "the property that names each GeoJSON feature")
    objects: tuple[str, ...] | None = setting(
        None, _classes, "CLASS,...", "measure each connected piece of these classes, by name or number"
    )
    min_area: str | None = setting(
        None, lambda value: str(units.area(value)), "30|2mm2", "leave out smaller objects"
    )
    split: bool = setting(False, values.switch, "", "part objects that touch")
    names: str | None = setting(
        None, _pattern, "PATTERN", "take columns from each path, as in '{genotype}_{date}'"
    )

    @property
    def given_size(self) -> units.PixelSize | None:
        return units.pixel_size(self.pixel_size) if self.pixel_size else None

    @property
    def least_area(self) -> units.Area | None:
        return units.area(self.min_area) if self.min_area else None

    @property
    def zone_files(self) -> str | None:
        """The file or the folder of zones, unless they are a grid."""
        return self.zones if self.zones and not grid_of(self.zones) else None

    def check_measures(self) -> None:
        """Refuse a setting that would do nothing."""
        if not self.objects and (self.split or self.min_area):
            given = "split" if self.split else "min_area"
            raise UsageError(f"{given} is for objects; set objects to the classes to measure.")
        if self.zone_field and not self.zone_files:
            raise UsageError("zone_field names the features of a GeoJSON file; give that file as zones.")
