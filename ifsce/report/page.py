"""`report/index.html`: the files in `assets/` and a run's data, joined into one document."""

import json
import os
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

import numpy as np

from ifsce.pipeline.stages import Method
from ifsce.report import provenance
from ifsce.report.colors import DISTINCT
from ifsce.report.columns import column, columns
from ifsce.report.picture_files import FOLDER, PictureFiles, picture_key
from ifsce.storage.backends.folders import Folder
from ifsce.storage.store.catalog import Catalog
from ifsce.storage.store.checksums import digest

PATH = f"{FOLDER}/index.html"

# Each may use those before it. They are not modules, because a page on disk cannot import.
_SCRIPTS = (
    "dom",
    "catalog",
    "palette",
    "pictures",
    "paint",
    "patches",
    "charts",
    "marks",
    "stage",
    "layers",
    "details",
    "viewer",
    "gallery",
    "editor",
    "classes",
    "summary",
    "live",
    "applying",
    "brush",
    "teaching",
    "address",
    "main",
)


@cache
def frame() -> str:
    """The page, with `$data` where its data goes."""
    assets = files(__package__) / "assets"
    return Template((assets / "page.html").read_text("utf-8")).substitute(
        style=(assets / "page.css").read_text("utf-8"),
        script="\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        data="$data",
    )


class Page:
    """Making it does nearly all the work, so that the time left for pictures is known."""

    def __init__(
        self, out: Folder, catalog: Catalog, summary: Mapping[str, Any], method: Method | None = None
    ) -> None:
        self._images = [picture_key(item) for item in catalog.items if item.has_result]
        about = {
            "summary": summary,
            "out": out.location,
            "originals": _originals(out, catalog.root),
            "palette": _palette(out, catalog, summary),
            "distinct": DISTINCT,
            "used": provenance.settings_used(catalog, summary, method),
            "command": provenance.command(provenance.arguments(summary, out)),
        }
        self._data = literal(columns(catalog) | about)

    def render(self, picture_files: PictureFiles, served: Mapping[str, Any] | None = None) -> bytes:
        """`served` is what `ifsce review` adds."""
        places = picture_files.places()
        found = np.full((len(self._images), 2), -1)
        for row, image in enumerate(self._images):
            if image in places:
                found[row] = places[image]
        pictures = {
            "basis": picture_files.basis,
            "packs": [
                [path.removeprefix(f"{FOLDER}/") for path in pack.files] for pack in picture_files.packs
            ],
            "places": column(found, "i4"),
        }
        script = (
            f"const DATA = {self._data};\nconst ALBUM = {literal(pictures)};\nconst LIVE = {literal(served)};"
        )
        return frame().replace("$data", script, 1).encode()


def literal(data: Any) -> str:
    """ASCII that nothing in a user's text can break out of, inside a script element."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _originals(out: Folder, root: str) -> list[str]:
    """Where a browser may find the images: where they were, or else moved along with OUT."""
    if "://" in root:
        return []
    addresses = [Path(root).as_uri().rstrip("/") + "/"]
    if "://" not in out.location and Path(root).anchor == Path(out.location).anchor:
        relative = os.path.relpath(root, out.locate(FOLDER)).replace(os.sep, "/")
        addresses.append(f"{quote(os.fsencode(relative))}/")
    return addresses


def _palette(out: Folder, catalog: Catalog, summary: Mapping[str, Any]) -> dict[str, Any] | None:
    """The page puts the classes in the blank of the file's text. To parse the rest there might change it."""
    if not (catalog.names and catalog.palette):
        return None
    words = provenance.arguments(summary, out, **provenance.with_edits(out, summary))
    blank = digest(json.dumps(catalog.palette).encode())
    return {
        "names": catalog.names,
        "entries": catalog.palette["classes"],
        "text": json.dumps(catalog.palette | {"classes": blank}, indent=2) + "\n",
        "blank": blank,
        "command": provenance.command(words),
    }
