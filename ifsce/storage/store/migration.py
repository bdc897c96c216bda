"""From store format 1 to format 2.

No checkpoint is rewritten, and reading migrates nothing. A run changes the root last of all, in one write,
and an old catalog stays readable until that run saves its own. So a kill at any point leaves a sound store.
"""

from typing import Any

from ifsce.storage.store.commits import FORMAT, ROOT, Store, format_of, root_file
from ifsce.storage.store.inventory import Inventory


def migrate(store: Store) -> None:
    """OUT must be locked."""
    if format_of(store.folder.read(ROOT)) != FORMAT:
        store.declare_groups({lot.prefix for lot in Inventory(store).lots})
        store.folder.replace(ROOT, root_file(FORMAT))


def upgraded_head(head: dict[str, Any]) -> dict[str, Any]:
    """A catalog's head, in the present form. A column that its pages lack has its default."""
    if "shelves" in head:
        head |= {"prefixes": head.pop("shelves"), "format": 1}
    return head
