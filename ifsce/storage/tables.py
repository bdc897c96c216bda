"""`images.csv` and `areas.csv`."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ifsce.storage.catalog import Item, Outcome

Table = Iterator[Sequence[Any]]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", " ")


def tables(items: Sequence[Item], scores: Sequence[str] = ()) -> dict[str, bytes]:
    """The files, by name. `scores` names the columns that a run with truth adds."""
    done = [(_as_text(item.path), item.outcome) for item in items if item.outcome]
    return {"images.csv": to_csv(_images(done, scores)), "areas.csv": to_csv(_areas(done))}


def _as_text(path: str) -> str:
    """The same path, in a form that no spreadsheet takes for a formula."""
    return f"./{path}" if path.startswith(_FORMULA_STARTS) else path


def _images(done: Sequence[tuple[str, Outcome]], scores: Sequence[str]) -> Table:
    yield "path", "status", "reason", "width", "height", "k", "confidence", "mxb", "mpbm", *scores
    for path, outcome in done:
        k = None if outcome.status == "failed" else len(outcome.pixels)
        figures = (
            outcome.confidence,
            *map(outcome.validity.get, ("mxb", "mpbm")),
            *map(outcome.scores.get, scores),
        )
        rounded = (None if figure is None else f"{figure:.6g}" for figure in figures)
        yield path, outcome.status, outcome.reason, outcome.width, outcome.height, k, *rounded


def _areas(done: Sequence[tuple[str, Outcome]]) -> Table:
    yield "path", "class", "name", "pixels", "fraction", "color"
    for path, outcome in done:
        kept = sum(outcome.pixels)
        for label, (pixels, color) in enumerate(zip(outcome.pixels, outcome.colors, strict=True), 1):
            yield path, label, f"class {label}", pixels, pixels / kept, color


def to_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    # A file name need not be valid UTF-8, but the table must be.
    return text.getvalue().encode(errors="backslashreplace")
