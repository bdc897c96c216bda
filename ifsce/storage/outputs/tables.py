"""`images.csv` and `areas.csv`, as files and as data frames."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ifsce.storage.store.catalog import Catalog

if TYPE_CHECKING:
    from pandas import DataFrame

Table = Iterator[list[Any]]  # the header, then the rows

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", " ")
# What goes before a user's text that a spreadsheet would take for a formula, by column.
_GUARDS = {"path": "./", "name": "'"}
_TEXTS = ("path", "status", "reason", "name", "color", "mask")
_COUNTS = ("width", "height", "k", "class", "pixels", "t", "z")


def files(catalog: Catalog, scores: Sequence[str] = ()) -> dict[str, bytes]:
    """By name. `scores` names the columns that a run with truth adds."""
    return {
        "images.csv": to_csv(_guarded(images(catalog, scores))),
        "areas.csv": to_csv(_guarded(areas(catalog))),
    }


def images(catalog: Catalog, scores: Sequence[str]) -> Table:
    """`k` counts the classes that have pixels."""
    shared = ["unexplained"] if catalog.palette else []
    planes = ["t", "z"] if any(item.plane for item in catalog.items) else []
    yield [
        "path",
        "status",
        "reason",
        "width",
        "height",
        "k",
        "confidence",
        "mxb",
        "mpbm",
        *shared,
        *scores,
        "mask",
        *planes,
    ]
    for item in catalog.items:
        if outcome := item.outcome:
            k = len(outcome.pixels) - outcome.pixels.count(0) if item.has_result else None
            figures = (
                outcome.confidence,
                *map(outcome.validity.get, ("mxb", "mpbm")),
                *[outcome.unexplained] * len(shared),
                *map(outcome.scores.get, scores),
            )
            mask = item.mask_path if item.has_result else ""
            place = (item.plane[1:] if item.plane else [None, None])[: len(planes)]
            rounded = (None if figure is None else float(f"{figure:.6g}") for figure in figures)
            yield [
                item.path,
                outcome.status,
                outcome.reason,
                outcome.width,
                outcome.height,
                k,
                *rounded,
                mask,
                *place,
            ]


def areas(catalog: Catalog) -> Table:
    yield ["path", "class", "name", "pixels", "fraction", "color", "fraction_low", "fraction_high"]
    ignored = catalog.ignored
    for item in catalog.items:
        if outcome := item.outcome:
            kept, classes = (
                sum(outcome.pixels),
                zip(outcome.pixels, outcome.colors, outcome.bounds, strict=True),
            )
            for label, (pixels, color, (low, high)) in enumerate(classes, 1):
                if label in ignored:
                    continue
                share = pixels / kept  # the bounds are rounded, and must stay on either side of it
                yield [
                    item.path,
                    label,
                    catalog.name(label),
                    pixels,
                    share,
                    color,
                    min(low, share),
                    max(high, share),
                ]


def _guarded(table: Table) -> Table:
    yield (header := next(table))
    guards = [(header.index(name), guard) for name, guard in _GUARDS.items() if name in header]
    for row in table:
        for column, guard in guards:
            if row[column].startswith(_FORMULA_STARTS):
                row[column] = guard + row[column]
        yield row


def to_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    """UTF-8. Excel needs a byte-order mark to see that; ASCII gets none, as it trips some other readers."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    # A file name need not be valid UTF-8, but the table must be.
    data = text.getvalue().encode(errors="backslashreplace")
    return data if data.isascii() else codecs.BOM_UTF8 + data


def frame(table: Table) -> "DataFrame":
    """Each column has one type, whatever the rows hold. Arrow's strings would refuse some file names."""
    import pandas as pd

    header, *rows = table
    types = {
        name: "string[python]" if name in _TEXTS else "Int64" if name in _COUNTS else float for name in header
    }
    return pd.DataFrame(rows, columns=header, dtype=object).astype(types)
