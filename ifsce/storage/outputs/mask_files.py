"""The files in `masks/`, written and removed so that no edit of a user's is lost."""

from collections.abc import Callable

from ifsce.storage.backends.folders import Folder
from ifsce.storage.outputs import masks
from ifsce.storage.outputs.replaced import set_aside


def is_untouched(out: Folder, path: str) -> bool:
    return masks.is_untouched(out.read(path))


def _keep_if_edited(out: Folder, path: str, mask: bytes | None) -> None:
    if mask is not None and not masks.is_untouched(mask):
        set_aside(out, path, mask)


def write_mask(out: Folder, path: str, mask: bytes, guard: Callable[[], None]) -> str:
    """Return the mask's stamp. It is not synced: the next run sees a lost one, and paints it again."""
    present = out.read_if_present(path)
    if present == mask and (entry := out.entry(path)):
        return entry.stamp
    _keep_if_edited(out, path, present)
    return out.replace(path, mask, durable=False, guard=guard)


def remove_masks(out: Folder, paths: list[str]) -> None:
    out.each(lambda path: _keep_if_edited(out, path, out.read_if_present(path)), paths)
    out.remove(paths)
