"""Bringing `masks/` in line with a new catalog, before anything is painted."""

import re
from collections.abc import Iterable
from functools import partial

from ifsce.flows.plan import StoreIndex, TileIndexes, cut
from ifsce.flows.workers.pool import Pool, Work
from ifsce.storage.backends.disk import is_partial
from ifsce.storage.backends.folders import Folder
from ifsce.storage.outputs import documents, mask_files, masks, replaced
from ifsce.storage.store.catalog import Catalog
from ifsce.storage.store.commits import Store

_PER_JOB = 2000
_AS_WE_NAME = re.compile(r"\.\w+(/(s\d+/?)?(t\d+)?(z\d+)?)?\.(png|tif)\Z")


class Sweep:
    """Making it carries over the outcomes that still hold, refuses a file in the way, and changes nothing."""

    def __init__(self, out: Folder, old: Catalog, new: Catalog, index: StoreIndex) -> None:
        present = {entry.path: entry.stamp for entry in out.walk(masks.FOLDER)}
        claimed = {item.mask_path: item for item in old.items if item.id}
        same_method = (old.prefixes, old.grouping, old.colors) == (new.prefixes, new.grouping, new.colors)
        unrecorded = []
        tilings = {item.id: item.tiling for item in old.items if item.tiling and same_method}
        tiles = TileIndexes(Store(out))
        for item in new.items:
            item.tiling = tilings.get(item.id)
            if not item.id or (stamp := present.get(path := item.mask_path)) is None:
                continue
            if (before := claimed.get(path)) is None:
                unrecorded.append(path)
                claimed[path] = item
            elif same_method and before.id == item.id:
                del claimed[path]
                painted = before.outcome is not None and before.outcome.mask_stamp == stamp
                scored = item.truth_stamp is not None and item.truth_stamp == before.truth_stamp
                if (
                    painted
                    and scored
                    and (tiles.is_complete(item) if item.is_tiled else index.is_complete(item.id))
                ):
                    item.outcome = before.outcome
        are_ours = out.each(lambda path: mask_files.is_untouched(out, path), unrecorded)
        for path, is_ours in zip(unrecorded, are_ours, strict=True):
            if not is_ours:
                raise documents.in_the_way(out, path)
        self._out = out
        self._strangers = set() if old.prefixes else present.keys() - unrecorded
        self._tables_hold = same_method and old.names == new.names
        self._partials = list(filter(is_partial, present))
        self._stale = [path for path in claimed if path in present]

    def clear(self, pool: Pool) -> None:
        """Remove every mask of ours that this run would not paint.

        So the masks in OUT never come from two settings, wherever a run is stopped.
        """
        out = self._out
        _retire(out, self._strangers)
        if not self._tables_hold:
            documents.remove_documents(out, documents.of_last_run(out))
        # A frozen worker may be about to rename one of these. Without it, it checks its claim again.
        out.remove(self._partials)
        work = Work[str, None](
            "sweep",
            lambda paths: partial(mask_files.remove_masks, out, paths),
            lambda path: out.remove([path]),
        )
        pieces = list(cut(self._stale, [1 / _PER_JOB] * len(self._stale)))
        list(pool.map(work, pieces, slight=len(pieces) == 1))


def _retire(out: Folder, strangers: Iterable[str]) -> None:
    """With the catalog gone, the mask of an input that has gone too could be a user's copy. So it is kept."""

    def retire(path: str) -> None:
        if masks.is_untouched(mask := out.read_if_present(path) or b""):
            replaced.set_aside(out, path, mask)
            out.remove([path])

    out.each(retire, filter(_AS_WE_NAME.search, strangers))
