"""The files in a store that ifsce has written, known by their names. Any other is left out."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from ifsce.errors import StoreError
from ifsce.storage.backends.disk import is_partial
from ifsce.storage.backends.folders import Entry
from ifsce.storage.store.commits import ROOT, Store

_PREFIX = r"([^/]+/[0-9a-f]{16})"
_MARKER = re.compile(rf"{_PREFIX}/done/([0-9a-f]{{16}})\.json")
_DATA = re.compile(rf"{_PREFIX}/data/([0-9a-f]{{16}})-([0-9a-f]{{8}})/(zarr\.json|\w+/zarr\.json|\w+/c\.0)")


@dataclass
class Lot:
    """What there is of one batch."""

    prefix: str
    batch: str
    marker: Entry | None = None
    attempts: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))


class Inventory:
    def __init__(self, store: Store) -> None:
        lots: dict[tuple[str, str], Lot] = {}
        self.partials: list[Entry] = []
        self.records: list[Entry] = []  # the JSON files in `runs/`
        for entry in sorted(store.folder.walk()):
            if entry.problem and store.folder.is_folder(entry.path):
                raise StoreError(
                    f"{store.folder.locate(entry.path)} cannot be listed; check its permissions."
                )
            if is_partial(entry.path):
                self.partials.append(entry)
            elif entry.path.startswith("runs/"):
                self.records += (
                    [entry] if entry.path.endswith(".json") and entry.path != f"runs/{ROOT}" else []
                )
            elif name := _MARKER.fullmatch(entry.path) or _DATA.fullmatch(entry.path):
                lot = lots.setdefault((name[1], name[2]), Lot(name[1], name[2]))
                if name.re is _MARKER:
                    lot.marker = entry
                else:
                    lot.attempts[name[3]].append(entry)
        self.lots = list(lots.values())
