"""The earlier results that a run would drop, and whether they are too many to drop unasked."""

from collections import Counter
from collections.abc import Collection
from posixpath import dirname, join
from typing import NamedTuple

from ifsce.storage.store.catalog import Catalog, Item


class Dropped(NamedTuple):
    items: list[Item]  # of the old catalog
    alarm: str  # empty, or a clause that says why this looks like a mistake


def dropped_results(old: Catalog, root: str, new: Collection[Item], spared: Collection[str] = ()) -> Dropped:
    """A result stays if its file is still a usable input, even changed, or if its content has moved.

    `spared` are files whose results do not count.
    """
    earlier = [item for item in old.items if item.id and (item.has_result or not item.outcome)]
    present = {join(root, item.file_path): item for item in new}
    files = {join(old.root, item.file_path): item for item in earlier}
    missing = {
        location: item for location, item in files.items() if not ((now := present.get(location)) and now.id)
    }
    if not missing:
        return Dropped([], "")
    arrived = Counter(item.content or item.id for location, item in present.items() if location not in files)
    gone = set()
    for item in missing.values():
        arrived[item.content or item.id] -= 1
        if arrived[item.content or item.id] < 0 and item.file_path not in spared:
            gone.add(item.file_path)
    items = [item for item in earlier if item.file_path in gone]
    if len(gone) == 1 and join(old.root, *gone) in present:  # one bad file fails alone
        return Dropped(items, "")
    held, lost = (Counter(dirname(item.file_path) for item in some) for some in (earlier, items))
    if emptied := [folder for folder in lost if lost[folder] == held[folder]]:
        others = f" and {len(emptied) - 1:,} more" if len(emptied) > 1 else ""
        return Dropped(items, f"every image of {join(old.root, emptied[0]).rstrip('/')}{others}")
    return Dropped(items, "over half of them" if 2 * len(items) > len(earlier) else "")
