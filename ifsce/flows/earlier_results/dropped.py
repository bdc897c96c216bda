"""The earlier results that a run would drop, and whether they are too many to drop unasked."""

from collections import Counter
from collections.abc import Collection
from operator import attrgetter
from posixpath import dirname, join
from typing import NamedTuple

from ifsce.storage.store.catalog import Catalog, Item


class Dropped(NamedTuple):
    items: list[Item]  # of the old catalog
    alarm: str  # empty, or a clause that says why this looks like a mistake


def dropped_results(
    old: Catalog, root: str, new: Collection[Item], *, spared: Collection[str] = (), same_planes: bool = True
) -> Dropped:
    """A result stays if its image is still a usable input, even changed, or if its content has moved.

    `spared` are files whose results do not count. Unless they have the `same_planes`, a file's images stay
    while the file does.
    """
    name = attrgetter("path" if same_planes else "file_path")
    earlier = [item for item in old.items if item.id and (item.has_result or not item.outcome)]
    present = {join(root, name(item)): item for item in new}
    images = {join(old.root, name(item)): item for item in earlier}
    missing = [item for location, item in images.items() if not ((now := present.get(location)) and now.id)]
    if not missing:
        return Dropped([], "")
    arrived = Counter(item.content or item.id for location, item in present.items() if location not in images)
    gone = set()
    for item in missing:
        arrived[item.content or item.id] -= 1
        if arrived[item.content or item.id] < 0 and item.file_path not in spared:
            gone.add(name(item))
    items = [item for item in earlier if name(item) in gone]
    if len(items) == 1 and join(old.root, *gone) in present:  # one bad image fails alone
        return Dropped(items, "")
    held, lost = (Counter(dirname(item.file_path) for item in some) for some in (earlier, items))
    if emptied := [folder for folder in lost if lost[folder] == held[folder]]:
        others = f" and {len(emptied) - 1:,} more" if len(emptied) > 1 else ""
        return Dropped(items, f"every image of {join(old.root, emptied[0]).rstrip('/')}{others}")
    return Dropped(items, "over half of them" if 2 * len(items) > len(earlier) else "")
