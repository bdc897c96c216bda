"""`ifsce clean`: freeing what no run will read."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ifsce.storage.backends.folders import Entry, Folder
from ifsce.storage.outputs import documents
from ifsce.storage.store import previews
from ifsce.storage.store.catalog import Catalog
from ifsce.storage.store.commits import Commit, Store, group_files
from ifsce.storage.store.heartbeat import Heartbeat, exclusive
from ifsce.storage.store.inventory import Inventory, Lot
from ifsce.storage.store.tiles import owner_of

OTHER_SETTINGS = "checkpoints of other settings"
GONE_IMAGES = "checkpoints of images that have changed or gone"
ABANDONED = "abandoned attempts"
PARTIALS = "partial files"

Waste = list[tuple[str, list[Entry]]]  # files, by kind


@dataclass
class Freed:
    files: Counter[str] = field(default_factory=Counter)  # by kind
    sizes: Counter[str] = field(default_factory=Counter)  # in bytes
    caution: str = ""  # what was kept because the catalog may not list all that is in use


class _Use:
    """What the latest run is known to use. None stands for everything."""

    def __init__(self, checkpoints: Store) -> None:
        catalog, beat = Catalog.load(checkpoints), Heartbeat.load(checkpoints)
        self.prefixes = catalog.all_prefixes or None
        self.images: set[str] | None = None
        self.caution = ""
        self.previews = {previews.preview_path(item) for item in catalog.items if item.tiling}
        if self.prefixes is None:
            self.caution = "There is no readable catalog, so every checkpoint was kept."
        elif catalog.settings.get("sample"):
            self.caution = "The latest run was a sample, so every checkpoint of its settings was kept."
        elif beat is None or beat.step != "finished":
            self.caution = "The latest run did not finish, so every checkpoint of its settings was kept."
        else:
            self.images = {item.id for item in catalog.items}

    def reason_to_free(self, prefix: str, commit: Commit | None) -> str | None:
        if self.prefixes is not None and prefix not in self.prefixes:
            return OTHER_SETTINGS
        if (
            commit
            and self.images is not None
            and self.images.isdisjoint(owner_of(row.image) for row in commit.rows)
        ):
            return GONE_IMAGES
        return None


def clean(out: Folder, waiting: Callable[[], None]) -> Freed:
    """It takes its turn like a run. So only the tasks of a killed run can be writing beside it."""
    checkpoints = Store.open(out)
    with exclusive(checkpoints, waiting):
        inventory, use = Inventory(checkpoints), _Use(checkpoints)
        strays = documents.partials(out)
        out.remove(entry.path for entry in strays)
        checkpoints.folder.remove(entry.path for entry in inventory.partials)
        by_lot = checkpoints.folder.each(partial(_clean_lot, checkpoints, use), inventory.lots)
        stored = {lot.prefix for lot in inventory.lots}
        unused = group_files(stored).keys() - group_files(use.prefixes or stored)
        groups = list(filter(None, checkpoints.folder.entries(sorted(unused))))
        outdated = [
            entry
            for entry in (inventory.records if use.images is not None else ())
            if entry.path.startswith(previews.FOLDER) and entry.path not in use.previews
        ]
        checkpoints.folder.remove(entry.path for entry in groups + outdated)
    freed = Freed(caution=use.caution)
    for waste in (*by_lot, [(OTHER_SETTINGS, groups + outdated), (PARTIALS, strays + inventory.partials)]):
        for kind, entries in waste:
            freed.files[kind] += len(entries)
            freed.sizes[kind] += sum(entry.size for entry in entries)
    return freed


def _clean_lot(checkpoints: Store, use: _Use, lot: Lot) -> Waste:
    commit = checkpoints.marker(lot.prefix, lot.batch)
    if kind := use.reason_to_free(lot.prefix, commit):
        marker = [lot.marker] if lot.marker else []
        # The marker goes first, so that a `clean` that is stopped leaves an attempt, not a damaged commit.
        checkpoints.folder.remove(entry.path for entry in marker)
        attempts, waste = lot.attempts, [(kind, marker)]
    elif lot.marker and not commit:
        return []  # it is damaged, which is for `ifsce verify` to tell
    else:
        kind, waste = ABANDONED, []
        attempts = {
            name: files for name, files in lot.attempts.items() if not commit or name != commit.attempt
        }
    if files := [entry for entries in attempts.values() for entry in entries]:
        checkpoints.folder.remove(entry.path for entry in files)
        # A task of a killed run may have committed one of them meanwhile; see `Store.commit`.
        late = checkpoints.marker(lot.prefix, lot.batch)
        if late and late.attempt in attempts and not checkpoints.is_whole(late):
            checkpoints.revoke(late)
    return [*waste, (kind, files)]
