"""`images.csv`, `areas.csv` and `fractions.csv`, which the catalog alone gives, and data frames."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ifsce.errors import UsageError
from ifsce.settings import units
from ifsce.settings.name_patterns import NamePattern
from ifsce.storage.outputs.csv_files import Block, guarded, rounded, to_csv
from ifsce.storage.store.catalog import Catalog, Item

if TYPE_CHECKING:
    from pandas import DataFrame

Table = Iterator[list[Any]]  # the header, then the rows

NOT_MEASURED = "Not measured."
_IMAGES = ("path", "status", "reason", "width", "height", "k", "confidence", "mxb", "mpbm")
_AREAS = (
    "path",
    "class",
    "name",
    "pixels",
    "fraction",
    "color",
    "fraction_low",
    "fraction_high",
    "area",
    "unit",
)
_CLASS_SCORES = ("truth", "iou", "area_error")
COLUMNS = (*_IMAGES, "unexplained", "mask", "t", "z", *_AREAS, "objects", *_CLASS_SCORES)
"""All that `images.csv` and `areas.csv` may have, but for an image's scores and the name columns."""

_TEXTS = ("path", "status", "reason", "name", "color", "mask", "unit")
_COUNTS = ("height", "k", "class", "pixels", "t", "z", "objects", "object", "truth")


class NameColumns:
    """Those that the setting `names` takes from each path. They come last in every table."""

    def __init__(self, catalog: Catalog) -> None:
        given = catalog.settings.get("names")
        self._pattern = NamePattern(given) if given else None
        self.header = self._pattern.columns if self._pattern else []

    def of(self, item: Item) -> tuple[str, ...]:
        return (
            self._pattern.values(item.file_path, item.path.removeprefix(item.file_path))
            if self._pattern
            else ()
        )


def files(catalog: Catalog, scores: Sequence[str] = ()) -> dict[str, bytes]:
    """By name. `scores` names the columns that a run with truth adds."""
    made = {"images.csv": images(catalog, scores), "areas.csv": areas(catalog)}
    if catalog.names:
        made["fractions.csv"] = fractions(catalog)
    texts = ["path", "name", *NameColumns(catalog).header]
    return {name: to_csv(_guarded(table, texts)) for name, table in made.items()}


def images(catalog: Catalog, scores: Sequence[str]) -> Table:
    """`k` counts the classes that have pixels."""
    shared = ["unexplained"] if catalog.palette else []
    planes = ["t", "z"] if any(item.plane for item in catalog.items) else []
    names = NameColumns(catalog)
    yield [*_IMAGES, *shared, *scores, "mask", *planes, *names.header]
    for item in catalog.items:
        if outcome := item.outcome:
            k = len(outcome.pixels) - outcome.pixels.count(0) if item.has_result else None
            figures = (
                outcome.confidence,
                *map(outcome.validity.get, ("mxb", "mpbm")),
                *[outcome.unexplained] * len(shared),
                *map(outcome.scores.get, scores),
            )
            reason = outcome.reason
            if unmeasured := (outcome.measures or {}).get("reason"):
                reason = f"{reason} {NOT_MEASURED} {unmeasured}".lstrip()
            yield [
                *(item.path, outcome.status, reason, outcome.width, outcome.height, k),
                *(None if figure is None else float(f"{figure:.6g}") for figure in figures),
                item.mask_path if item.has_result else "",
                *(item.plane[1:] if item.plane else [None, None])[: len(planes)],
                *names.of(item),
            ]


def areas(catalog: Catalog) -> Table:
    settings, ignored, names = catalog.settings, catalog.ignored, NameColumns(catalog)
    objects = ["objects"] if settings.get("objects") else []
    scores = _CLASS_SCORES if settings.get("truth") else ()
    given = None if (size := settings.get("pixel_size", "auto")) == "auto" else units.pixel_size(size)
    yield [*_AREAS, *objects, *scores, *names.header]
    for item in catalog.items:
        if not (outcome := item.outcome):
            continue
        kept, named, measures = sum(outcome.pixels), names.of(item), outcome.measures or {}
        sizes, unit = _sizes(item, given, settings.get("level", 0))
        counted = measures["drawn"][0] if "drawn" in measures else ()
        scored: Any = outcome.scores.get("classes", ())
        matched = {label: rest for label, *rest in scored}
        classes = zip(outcome.pixels, outcome.colors, outcome.bounds, sizes, strict=True)
        for label, (pixels, color, (low, high), area) in enumerate(classes, 1):
            if label not in ignored:
                share = pixels / kept  # the bounds are rounded, and must stay on either side of it
                yield [
                    *(item.path, label, catalog.name(label), pixels, share, color),
                    *(min(low, share), max(high, share), area, unit),
                    *[measures["counts"][label - 1] if label in counted else None] * len(objects),
                    *matched.get(label, [None] * 3)[: len(scores)],
                    *named,
                ]


def _sizes(item: Item, given: units.PixelSize | None, level: int) -> tuple[Sequence[float | None], str]:
    """Each class's area, and the unit. There are none where a worker was needed, and could not tell."""
    assert item.outcome
    pixels, measures = item.outcome.pixels, item.outcome.measures or {}
    if "areas" not in measures and (level if given else item.georeference):
        return [None] * len(pixels), ""
    width, height, unit = given or units.stated_size(item.pixel_size, is_map=False)
    if (unit := measures.get("unit", unit)) == units.PIXEL:
        return pixels, unit
    return list(map(rounded, measures.get("areas") or (each * width * height for each in pixels))), unit


def fractions(catalog: Catalog) -> Table:
    """For shared classes. An image with no counted pixel keeps its row, with empty cells."""
    names = NameColumns(catalog)
    labels = [label for label in range(1, len(catalog.names) + 1) if label not in catalog.ignored]
    taken = {"path", *names.header}
    classes = (f"{name} (class)" if name in taken else name for name in map(catalog.name, labels))
    yield ["path", *classes, *names.header]
    for item in catalog.items:
        if item.outcome:
            kept = sum(pixels := item.outcome.pixels)
            yield [
                item.path,
                *(pixels[label - 1] / kept if kept else None for label in labels),
                *names.of(item),
            ]


def _guarded(table: Table, texts: Collection[str]) -> Table:
    yield list(map(guarded, header := next(table)))
    columns = [(column, name) for column, name in enumerate(header) if name in texts]
    for row in table:
        for column, name in columns:
            if isinstance(row[column], str):  # a class may be called `name`
                row[column] = guarded(row[column], name)
        yield row


def frame(table: Table, catalog: Catalog) -> DataFrame:
    """Each column has one type, whatever the rows hold. Arrow's strings would refuse some file names."""
    import pandas as pd

    header, *rows = table
    types = _types(header, NameColumns(catalog).header, ["width"])
    return pd.DataFrame(rows, columns=header, dtype=object).astype(types)


def fractions_frame(catalog: Catalog) -> DataFrame:
    """Its columns are named by the user, so their names say nothing of their types."""
    import pandas as pd

    if not catalog.names:
        raise UsageError(
            "Fractions side by side need shared classes; set classes to collection, or see areas."
        )
    header, *rows = fractions(catalog)
    texts = {"path", *NameColumns(catalog).header}
    types = {name: "string[python]" if name in texts else float for name in header}
    return pd.DataFrame(rows, columns=header, dtype=object).astype(types)


def frame_of_blocks(header: Sequence[str], blocks: Iterable[Block], texts: Collection[str]) -> DataFrame:
    import numpy as np
    import pandas as pd

    parts: dict[str, list[Any]] = {name: [] for name in header}
    for block in blocks:
        for name, values in parts.items():
            is_one = isinstance(block[name], str)
            values.append(
                np.array([block[name]], object).repeat(len(block["class"])) if is_one else block[name]
            )
    joined = {name: np.concatenate(values or [np.empty(0)]) for name, values in parts.items()}
    columns = {name: pd.Series(values, dtype=values.dtype) for name, values in joined.items()}
    types = _types(header, texts, ())
    return pd.DataFrame(columns).astype(types | {name: bool for name in header if name == "on_edge"})


def _types(header: Sequence[str], texts: Collection[str], counts: Collection[str]) -> dict[str, Any]:
    kinds = dict.fromkeys((*_COUNTS, *counts), "Int64") | dict.fromkeys((*_TEXTS, *texts), "string[python]")
    return {name: kinds.get(name, float) for name in header}
