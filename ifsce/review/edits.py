"""The user's edits to the classes, and marks, saved in OUT as they are made."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ifsce.errors import IfsceError, UsageError
from ifsce.pipeline.collection.palette import Palette
from ifsce.review.snapshot import has_live_run
from ifsce.storage.backends.folders import Folder
from ifsce.storage.outputs.documents import PALETTE

MARKS = "report/marks.json"

_EDITABLE = ("name", "color", "ignore")


class OutdatedError(IfsceError):
    """The page was made from something that has changed since."""


def present_palette(out: Folder, of_run: Palette) -> Palette:
    """The run's classes, in its order, as `palette.json` now names them."""
    file = out.read_if_present(PALETTE)
    present = of_run if file is None else Palette.decode(file, out.locate(PALETTE))
    if present.model != of_run.model or [e.id for e in present.entries] != [e.id for e in of_run.entries]:
        raise OutdatedError(
            f"{PALETTE} has other classes than these results, or another order; repeat the run."
        )
    return present


def editable(palette: Palette) -> list[dict[str, Any]]:
    ignored = {palette.names[label - 1] for label in palette.ignored}
    return [{"name": e.name, "color": e.color, "ignore": e.name in ignored} for e in palette.entries]


def save_palette(
    out: Folder, of_run: Palette, before: Sequence[Mapping[str, Any]], after: Sequence[Mapping[str, Any]]
) -> None:
    """Notes and all else stay. The file is written as a user would write it, so runs treat it as edited."""
    if has_live_run(out):
        raise UsageError(f"A run is using {PALETTE}; your edits are saved when it ends.")
    present = present_palette(out, of_run)
    if editable(present) not in (before, after):
        raise OutdatedError(f"{PALETTE} has been changed elsewhere; reload the page to see how.")
    content = present.content()
    for entry, edited in zip(content["classes"], after, strict=True):
        entry |= {key: edited[key] for key in _EDITABLE}
    out.replace(PALETTE, Palette.decode(json.dumps(content).encode(), "This edit").encode())


def renamed_objects(out: Folder, of_run: Palette, objects: Sequence[str]) -> list[str]:
    """`--objects` for the same classes. A new name or a merge would leave it with none, or with another."""
    present = present_palette(out, of_run)
    now: dict[str, str] = {}
    for old, new in zip(of_run.entries, present.entries, strict=True):
        word = str(present.names.index(new.name) + 1) if "," in new.name else new.name
        now.setdefault(str(of_run.names.index(old.name) + 1), word)
        now[old.name.casefold()] = now[str(of_run.names.index(old.name) + 1)]
    return list(dict.fromkeys(now.get(word.casefold(), word) for word in objects))


def _all_marks(out: Folder) -> dict[str, list[str]]:
    with suppress(FileNotFoundError, ValueError, TypeError):
        return dict(json.loads(out.read(MARKS)))
    return {}


def marks(out: Folder, basis: str) -> list[str]:
    """Those that were made on the results with this basis."""
    return _all_marks(out).get(basis, [])


def save_mark(out: Folder, basis: str, name: str, is_marked: bool) -> None:
    saved = _all_marks(out)
    saved[basis] = [other for other in saved.get(basis, []) if other != name] + [name] * is_marked
    out.replace(MARKS, json.dumps(saved, indent=1).encode())
